"""The Export page: a form, its estimate and preview, and the export itself."""

from fastapi import Response

from outlade.errors import InputError, OutladeError
from outlade.service import datasets
from outlade.service.inline import Answer
from outlade.service.jobs import find_job
from outlade.service.kinds import export
from outlade.service.previews import make_preview
from outlade.service.requests import ExportRequest
from outlade.service.row_previews import first_rows
from outlade.service.thumbnails import preview_pictures
from outlade.web.answers import send_inline
from outlade.web.console.pages.batches import offered_templates
from outlade.web.console.pages.parameters import typed_parameters
from outlade.web.console.visits import CurrentVisit, Form, Visit, checked, console_router
from outlade.web.console.wording import FORMATS

router = console_router()

_OPTIONS = ("csv_profile", "delimiter", "timezone", "paper")


@router.get("/console/export")
async def export_page(visit: CurrentVisit) -> Response:
    visit.caller.own_tenant()
    offered = datasets.list_datasets(visit.service, visit.caller)
    visit.form = Form([("dataset", dataset.name) for dataset in offered[:1]])
    return await visit.call.slowly(_with_choices, visit, "export.html")


@router.post("/console/export/choices")
async def choices(visit: CurrentVisit) -> Response:
    """The rest of the form, for the datasets that are ticked now."""
    return await visit.call.slowly(_with_choices, visit, "parts/export_choices.html")


@router.post("/console/export/estimate")
async def estimate(visit: CurrentVisit) -> Response:
    try:
        found = await visit.call.slowly(
            export.estimate, visit.service, visit.caller, _request(visit)
        )
    except InputError as error:
        # The form is still being filled in, so this is advice and no failure.
        return visit.render("parts/estimate.html", error=error)
    return visit.render("parts/estimate.html", estimate=found)


@router.post("/console/export/preview")
async def preview(visit: CurrentVisit) -> Response:
    return await visit.in_turn(_preview, visit, _request(visit))


@router.post("/console/export")
async def start_export(visit: CurrentVisit) -> Response:
    return await visit.call.slowly(_submit, visit, _request(visit))


@router.post("/console/jobs/{job_id}/again")
async def export_again(visit: CurrentVisit, job_id: str) -> Response:
    """The very rows of an earlier export, in another format."""
    job = await visit.call.slowly(find_job, visit.service, visit.caller, job_id)
    if job.snapshot_id is None:
        raise InputError("no_snapshot", "This job kept no snapshot.", "Start a new export.")
    same = {name: own for name, own in job.request.items() if name not in ("deadline", "notify")}
    same |= {"snapshot": job.snapshot_id, "formats": visit.form.getlist("format")}
    return await visit.call.slowly(_submit, visit, checked(ExportRequest, **same))


def _submit(visit: Visit, request: ExportRequest) -> Response:
    outcome = export.submit(visit.service, visit.caller, request)
    if not isinstance(outcome, Answer):
        return visit.go_to(f"/jobs/{outcome}")
    return send_inline(outcome)


def _preview(visit: Visit, request: ExportRequest) -> Response:
    service, caller = visit.service, visit.caller
    tables, pictures = first_rows(service, caller, request), []
    if "pdf" in (request.formats or ()):
        pictures = preview_pictures(service, caller, make_preview(service, caller, request))
    return visit.render("parts/preview.html", tables=tables, pictures=pictures)


def _with_choices(visit: Visit, template: str) -> Response:
    service, caller = visit.service, visit.caller
    offered = datasets.list_datasets(service, caller)
    chosen = [dataset for dataset in offered if dataset.name in visit.form.getlist("dataset")]
    columns, error = {}, None
    for dataset in chosen:
        try:
            columns[dataset.name] = datasets.describe_dataset(service, caller, dataset.name).columns
        except OutladeError as fault:
            error = fault
    formats = [name for name in FORMATS if all(name in dataset.formats for dataset in chosen)]
    return visit.render(
        template,
        offered=offered,
        chosen=chosen,
        columns=columns,
        error=error,
        params={name: own for dataset in chosen for name, own in dataset.params.items()},
        formats=formats,
        ticked=[name for name in visit.form.getlist("format") if name in formats] or formats[:1],
        form=visit.form,
        has_templates=bool(offered_templates(visit)),
    )


def _request(visit: Visit) -> ExportRequest:
    form = visit.form
    names, formats = form.getlist("dataset"), form.getlist("format")
    if not names or not formats:
        noun = "format" if names else "dataset"
        raise InputError("nothing_chosen", f"No {noun} is chosen.", "Tick at least one.")
    offered = datasets.list_datasets(visit.service, visit.caller)
    return checked(
        ExportRequest,
        datasets=names,
        formats=formats,
        params=typed_parameters(visit, (own for own in offered if own.name in names)),
        columns={name: kept for name in names if (kept := _columns(form, name))} or None,
        decimal_comma={"comma": True, "point": False}.get(form.get("decimal", "")),
        **{option: visit.text(option) for option in _OPTIONS},
    )


def _columns(form: Form, dataset: str) -> list[str] | None:
    """None while every column that the form showed is ticked."""
    kept, shown = form.getlist(f"columns.{dataset}"), form.get(f"shown.{dataset}")
    if shown and not kept:
        raise InputError(
            "nothing_chosen", f"No column of {dataset} is chosen.", "Tick at least one."
        )
    return None if str(len(kept)) == shown else kept or None

"""A PDF for each row."""

from fastapi import Response

from outlade.service import datasets
from outlade.service.kinds import batch
from outlade.web.console.pages.parameters import typed_parameters
from outlade.web.console.visits import CurrentVisit, Visit, checked, console_router

router = console_router()


@router.get("/console/batches")
def batches_page(visit: CurrentVisit) -> Response:
    visit.caller.own_tenant()
    return visit.render("batches.html", templates=offered_templates(visit))


@router.post("/console/batches")
async def start_batch(visit: CurrentVisit) -> Response:
    template = visit.text("template")
    dataset = offered_templates(visit).get(template or "")
    params = typed_parameters(visit, [dataset] if dataset else [])
    request = checked(batch.BatchRequest, template=template, params=params)
    job_id = await visit.call.slowly(batch.submit, visit.service, visit.caller, request)
    return visit.go_to(f"/jobs/{job_id}")


def offered_templates(visit: Visit) -> dict[str, datasets.Dataset]:
    """Each one's dataset, by the template's name."""
    whole = {own.name: own for own in datasets.whole_datasets(visit.service, visit.caller)}
    templates = batch.list_templates(visit.service)
    return {own.name: whole[own.dataset] for own in templates if own.dataset in whole}

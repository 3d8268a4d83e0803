"""The Case files page: uploads are ordered and titled, then built into a bundle."""

from urllib.parse import unquote

from fastapi import Response

from outlade.casefile.profiles import load_profile, profile_names
from outlade.errors import InputError
from outlade.service import documents, thumbnails, views
from outlade.service.kinds import merge
from outlade.service.previews import make_preview
from outlade.service.requests import MergeRequest
from outlade.service.scratch import scratch_folder
from outlade.web.console.uploads import receive_uploads
from outlade.web.console.visits import CurrentVisit, Visit, checked, console_router

router = console_router()


@router.get("/console/casefiles")
def casefiles_page(visit: CurrentVisit, amend: str | None = None) -> Response:
    visit.caller.own_tenant()
    return visit.render(
        "casefiles.html",
        profiles=[load_profile(name) for name in profile_names()],
        amended=views.get_job(visit.service, visit.caller, amend) if amend else None,
    )


@router.post("/console/documents")
async def add_document(visit: CurrentVisit) -> Response:
    service, caller = visit.service, visit.caller
    password = unquote(visit.request.headers.get("outlade-pdf-password", "")) or None
    with scratch_folder(service, caller.own_tenant().id) as scratch:
        upload = (await receive_uploads(visit, scratch))[0]
        try:
            document = await visit.in_turn(
                documents.add_document, service, caller, upload.path, upload.name, password
            )
        except InputError as error:
            # The file keeps its place in the list, where it is mended or removed.
            return visit.render("parts/refused_document.html", name=upload.name, error=error)
    return visit.render("parts/document.html", document=document)


@router.get("/console/documents/{document_id}")
def document_entry(visit: CurrentVisit, document_id: str) -> Response:
    """For a list that is restored after a reload."""
    document = documents.get_document(visit.service, visit.caller, document_id)
    return visit.render("parts/document.html", document=document)


@router.get("/console/documents/{document_id}/thumbnail")
async def document_thumbnail(visit: CurrentVisit, document_id: str) -> Response:
    (png,) = await visit.in_turn(
        thumbnails.document_pictures,
        visit.service,
        visit.caller,
        document_id,
        [1],
        thumbnails.SMALL,
    )
    return Response(png, media_type="image/png")


@router.post("/console/casefiles/preview")
async def preview(visit: CurrentVisit) -> Response:
    service, caller = visit.service, visit.caller
    first_pages = await visit.in_turn(make_preview, service, caller, _request(visit))
    pictures = await visit.in_turn(thumbnails.preview_pictures, service, caller, first_pages)
    return visit.render("parts/preview.html", pictures=pictures)


@router.post("/console/casefiles")
def build(visit: CurrentVisit) -> Response:
    return visit.go_to(f"/jobs/{merge.submit(visit.service, visit.caller, _request(visit))}")


def _request(visit: Visit) -> MergeRequest:
    form = visit.form
    if unready := form.getlist("unready"):
        raise InputError(
            "document_not_ready",
            f"{unready[0]} is not in the bundle yet.",
            "Wait for its upload, mend it, or remove it from the list.",
        )
    if "id" not in form:
        raise InputError("no_documents", "There is nothing to build yet.", "Add at least one PDF.")
    fields = ("id", "title", "date", "section")
    entries = zip(*map(form.getlist, fields), strict=False)
    listed = [{k: v.strip() or None for k, v in zip(fields, own, strict=True)} for own in entries]
    if len(listed) != len(form.getlist("id")):
        raise InputError("bad_request", "The list of documents is incomplete.", "Reload the page.")
    numbering, start = visit.text("numbering"), visit.text("start") or "1"
    bates = {
        "prefix": form.get("prefix", ""),
        "start": int(start) if start.isdecimal() and len(start) < 19 else start,
        "corner": visit.text("corner") or "bottom-right",
    }
    return checked(
        MergeRequest,
        documents=listed,
        numbering=numbering,
        bates=bates if "bates" in form else None,
        index=None if "amends" in form else "index" in form,
        check="pixels" if "pixels" in form else None,
        **{name: visit.text(name) for name in ("name", "profile", "amends", "after")},
    )

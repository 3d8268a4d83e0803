"""The Verify page."""

from typing import Annotated

from fastapi import Query, Response

from outlade.service.ledger import INSTALLATION
from outlade.service.scratch import scratch_folder
from outlade.service.verifying import verify_uploads
from outlade.web.console.uploads import receive_uploads
from outlade.web.console.visits import CurrentVisit, console_router

router = console_router()


@router.get("/console/verify")
def verify_page(visit: CurrentVisit) -> Response:
    return visit.render("verify.html", own_key=visit.service.signing.key.public.fingerprint)


@router.post("/console/verify")
async def verify(
    visit: CurrentVisit,
    fingerprint: str = "",
    deep: bool = False,
    roots: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """The last files, as many as `roots` says, are a timestamp authority's certificates."""
    service, caller = visit.service, visit.caller
    with scratch_folder(service, caller.tenant.id if caller.tenant else INSTALLATION) as scratch:
        uploads = await receive_uploads(visit, scratch)
        own = max(len(uploads) - roots, 0)
        verdict = await visit.in_turn(
            verify_uploads,
            service,
            caller,
            uploads[:own],
            fingerprint=fingerprint.strip(),
            timestamp_roots=uploads[own:],
            deep=deep,
        )
    return await visit.in_turn(visit.render, "parts/verdict.html", verdict=verdict, deep=deep)

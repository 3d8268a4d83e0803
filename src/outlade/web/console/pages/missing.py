"""Any other address under /console."""

from fastapi import Response

from outlade.service.refusals import NotFoundError
from outlade.web.console.visits import CurrentVisit, console_router

router = console_router()


@router.get("/console/{rest:path}")
async def no_such_page(visit: CurrentVisit) -> Response:
    raise NotFoundError("not_found", "There is no such page.", "Check the address.")

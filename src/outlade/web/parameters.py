"""Query parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Query, Request

from outlade.errors import InputError
from outlade.service.paging import MAX_PAGE_SIZE

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Position = Annotated[int | None, Query(ge=0, lt=2**31, description="An earlier page's `next`.")]
FileName = Annotated[
    str | None, Query(min_length=1, max_length=255, description="The file's own name.")
]


async def _refuse_unknown(request: Request) -> None:
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    if unknown := request.query_params.keys() - known:
        message = f"There is no query parameter {min(unknown)[:200]!r}."
        raise InputError("bad_request", message, f"This call takes: {', '.join(known)}.")


ONLY_ITS_FILTERS = [Depends(_refuse_unknown)]
"""For a list, which a misspelt filter would otherwise give whole."""

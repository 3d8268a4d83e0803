"""Query parameters that several routes take."""

from typing import Annotated

from fastapi import Query

from outlade.service.paging import MAX_PAGE_SIZE

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Position = Annotated[int | None, Query(ge=0, lt=2**31, description="An earlier page's `next`.")]
FileName = Annotated[
    str | None, Query(min_length=1, max_length=255, description="The file's own name.")
]

"""The web application: the routes of each topic over one service."""

from functools import cache

import anyio
from fastapi import FastAPI

from outlade import __version__
from outlade.service.runtime import Service
from outlade.web.console import pages
from outlade.web.description import describe
from outlade.web.problems import answer_with_problems
from outlade.web.routes import (
    approvals,
    audit,
    batches,
    casefiles,
    console_links,
    downloads,
    exports,
    health,
    imports,
    jobs,
    operations,
    previews,
    tenants,
)

# Exports first: routes are tried in order, and theirs is the one that is timed in milliseconds.
ROUTERS = [
    module.router
    for module in (
        exports,
        jobs,
        downloads,
        casefiles,
        batches,
        imports,
        approvals,
        previews,
        audit,
        tenants,
        console_links,
        operations,
        health,
    )
]
_SLOW_THREADS = 32


def build_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="Outlade",
        version=__version__,
        summary="Exports and PDF case files, each result with a signed manifest.",
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own pages load scripts from another host.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        # Its spans and logs would carry links' tokens and callers' values.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.service = service
    app.state.slow_threads = anyio.CapacityLimiter(_SLOW_THREADS)
    answer_with_problems(app)
    for router in (*ROUTERS, *pages.ROUTERS):
        app.include_router(router)
    app.openapi = cache(lambda: describe(app))  # type: ignore[method-assign]
    return app

"""The console's routes, a module for each page. A route only translates; the service decides."""

from outlade.web.console import assets
from outlade.web.console.pages import (
    batches,
    casefiles,
    export,
    imports,
    jobs,
    leaves,
    missing,
    operations,
    signin,
    verify,
)

_PAGES = (signin, export, batches, jobs, casefiles, leaves, verify, imports, operations)
ROUTERS = [module.router for module in (assets, *_PAGES, missing)]

"""The console's routes, a module for each page. A route only translates; the service decides."""

from outlade.web.console import assets
from outlade.web.console.pages import (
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

_MODULES = (assets, signin, export, jobs, casefiles, leaves, verify, imports, operations, missing)
ROUTERS = [module.router for module in _MODULES]

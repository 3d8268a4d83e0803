from contextlib import ExitStack

import pytest

from outlade.templates import SAMPLE_TEMPLATE
from tests.console.support import DESKTOP, Tab, Visitor
from tests.support.browser import running_chromium
from tests.support.service import DATASETS, installed

_ALL_COLUMNS = "select * from contracts where tenant = :tenant and id <= :last order by id"
_MORE = {
    "statements": {
        "query": _ALL_COLUMNS,
        "key": "reference",
        "params": {"last": {"type": "integer", "default": 30, "label": "Last contract"}},
    },
    "filtered": {
        "query": "select id from contracts where tenant = :tenant and state in :states"
        " and signed_at < :before and (amount > 5000) = :large order by id",
        "params": {
            "states": {"type": "text", "list": True},
            "before": {"type": "timestamp"},
            "large": {"type": "boolean"},
        },
    },
}
TABLES = {
    "datasets": {name: {"source": "app", **own} for name, own in (DATASETS | _MORE).items()},
    "templates": {"statement": {"dataset": "statements", "path": str(SAMPLE_TEMPLATE)}},
}


@pytest.fixture(scope="session")
def site(request, tmp_path_factory):
    """A server with a worker. Each test keeps to tenants of its own."""
    with installed(request, "embedded", tmp_path_factory.mktemp("console")) as made:
        made.configure(TABLES, upload_bytes=10**6, inline_rows=100)
        made.server = made.serve(workers=1)
        yield made
        assert '"ERROR"' not in made.server.log


@pytest.fixture
def api(site, app_source):
    """An application's calls for a new tenant, who has 30 contracts."""
    return site.api(site.server, app_source.add_tenant())


@pytest.fixture
def visitor(site):
    """Makes visitors, each with cookies of their own."""
    with ExitStack() as stack:
        yield lambda url=None: stack.enter_context(Visitor(url or site.server.url))


# Not for the session: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module")
def browser():
    with running_chromium() as running:
        yield running


@pytest.fixture
def stranger(browser, site):
    """A tab that is signed out. A test fails on any error in its console."""
    with browser.new_context(viewport=DESKTOP, reduced_motion="reduce") as context:
        tab = Tab(context, site.server.url)
        yield tab
        assert tab.faults == []


@pytest.fixture
def tab(stranger, site, api):
    """Signed in for the tenant of `api`."""
    stranger.sign_in(site.key("tenant", api.tenant))
    return stranger

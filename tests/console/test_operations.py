"""The operator's pages, in a browser."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.support import MARKUP
from tests.support.service import installed
from tests.support.waiting import wait_for


def test_an_alert_and_its_command_appear_beside_backlog_and_percentiles(
    request, stranger, app_source, tmp_path
):
    with installed(request, "embedded", tmp_path) as made:
        made.configure({"alerts": {"sustain_seconds": 0}})
        tab, server = stranger, made.serve(workers=0)
        tab.url, operator = server.url, made.api(server, key=made.key("operator"))
        api = made.api(server, app_source.add_tenant(name=MARKUP))
        tab.sign_in(operator.key)
        for text in ("No open alerts", "Every queue is empty.", "No job finished in this period"):
            tab.sees(text)
        assert api.post("/v1/exports", json={"datasets": ["contracts"]}).status_code == 200
        deadline = (datetime.now(UTC) + timedelta(seconds=20)).isoformat()
        job_id = api.submit({"datasets": ["contracts"], "formats": ["pdf"], "deadline": deadline})
        (alert,) = wait_for(lambda: operator.read("/v1/alerts")["items"], "an alert")
        tab.sees(alert["action"], "#alerts")  # Without a reload.
        tab.sees(MARKUP, "#tenants")
        tab.sees("1 at risk", "#queues")
        expect(tab.page.locator("#regions tbody .figure").first).to_have_text(re.compile("^0"))
        expect(tab.page.locator("#latencies rect.p99").first).to_be_visible()
        tab.review("operations")
        tab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        tab.control("Copy").first.click()
        tab.sees("Copied", "#announcer")
        assert tab.page.evaluate("navigator.clipboard.readText()") == alert["action"]

        tab.page.locator("#totals a").click()
        assert tab.job_id == job_id
        tab.press("Cancel job")
        tab.sees("Cancelled", "#state")
        tab.open("/operations/audit")
        tab.field("Tenant").fill(MARKUP)
        tab.press("Show")
        events = [event["type"] for event in api.read("/v1/audit", order="newest")["items"]]
        shown = [text.replace("_", " ").capitalize() for text in events]
        expect(tab.page.locator("tbody strong")).to_have_text(shown)
        tab.press("Verify this chain")
        tab.sees("The chain verifies")
        tab.review("audit")
        made.sql("update audit_events set type = 'held' where type = 'cancelled'")
        tab.press("Verify this chain")
        tab.sees("was edited or moved")
        tab.page.goto("about:blank")

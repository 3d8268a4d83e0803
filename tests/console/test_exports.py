"""Exports, batches and jobs, in a browser."""

import io

import openpyxl
import pypdf
from playwright.sync_api import expect

from tests.console.support import MARKUP, unzipped
from tests.support.service import csv_rows


def tick(tab, name, value, on=True):
    """Datasets bring their own fields, so this waits for those."""
    tab.page.locator(f'[name="{name}"][value="{value}"]').set_checked(on)
    expect(tab.page.locator("#choices[aria-busy]")).to_have_count(0)


def only_dataset(tab, name):
    tick(tab, "dataset", "contracts", False)
    tick(tab, "dataset", name)


def test_sign_in_choose_a_tenant_and_download_a_small_export(stranger, api, app_source):
    tab, own = stranger, "where tenant = %s"
    app_source.execute(f"update contracts set signer = %s {own}", MARKUP, api.tenant)
    tab.page.goto(tab.url)
    tab.field("API key").fill("outlade_wrong")
    tab.press("Sign in")
    tab.is_refused(401, "That key is unknown or revoked.")
    tab.review("sign-in")
    tab.sign_in(api.key)
    tab.field("Tenant").fill(api.tenant)
    tab.field("Person").fill(MARKUP)
    tab.review("switch")
    tab.press("Continue")
    tab.sees("Rows30", "#estimate")
    tab.field("Least").fill("a lot")
    tab.sees("The parameter least is not valid.", "#estimate")
    tab.field("Least").fill("4000.50")
    for column in ("state", "signed_at"):
        tick(tab, "columns.contracts", column, False)
    sql = f"select id::text, signer, amount::text from contracts {own} and amount >= 4000.5"
    rows = [list(row) for row in app_source.execute(f"{sql} order by contracts.id", api.tenant)]
    tab.sees(f"Rows{len(rows)}", "#estimate")
    tab.sees("download at once", "#estimate")
    tab.press("Preview")
    expect(tab.page.locator("#preview tbody tr").first.locator("td")).to_have_text(rows[0])
    tab.review("export")
    name, data = tab.download("Export")
    assert (name, csv_rows(data)) == ("contracts.csv", [["id", "signer", "amount"], *rows])
    tab.press("See its manifest")
    tab.sees(f"asked by {MARKUP}")
    tab.sees("Sent at once, and never stored.")
    assert (
        tab.download("Download the signed manifest")[1]
        == api.get(f"/v1/jobs/{tab.job_id}/manifest").content
    )


def test_lists_times_and_booleans_reach_the_query(tab, api, app_source):
    only_dataset(tab, "filtered")
    tab.sees("needs the parameter states", "#estimate")
    tab.field("States").fill("signed\n voided \n")
    tab.field("Before").fill("2026-09-01T12:30")
    tab.field("Large").select_option("No")
    sql = """select id::text from contracts where tenant = %s and state = 'signed'
        and signed_at < '2026-09-01 12:30Z' and amount <= 5000 order by contracts.id"""
    expected = [list(row) for row in app_source.execute(sql, api.tenant)]
    assert expected
    assert csv_rows(tab.download("Export")[1])[1:] == expected


def test_a_job_is_watched_then_downloaded_traced_held_and_approved(tab, site, api, app_source):
    app_source.execute("update contracts set signer = '=1+1' where tenant = %s", api.tenant)
    tick(tab, "format", "pdf")
    tab.sees("Runs as a job", "#estimate")
    tab.press("Preview")
    expect(tab.page.get_by_alt_text("Page 1 of the preview")).to_be_visible()
    tick(tab, "dataset", "gated")
    with app_source.shut_gate() as gated:
        tab.field("Gate").fill(str(gated["params"]["gate"]))
        tab.press("Export")
        job_id = tab.job_id
        tab.sees("Capturing the source", "#progress")
        tab.review("job-running")
    tab.sees("Ready", "#state")
    job = api.job(job_id)
    assert job["notices"]
    for text in (job["manifest_sha256"], job["notices"][0]["message"], "The files expire on"):
        tab.sees(text)
    tab.sees("Writing the files", "#timeline")
    assert tab.download("contracts.csv") == ("contracts.csv", api.download(job, "contracts.csv"))

    app_source.execute("delete from contracts where tenant = %s", api.tenant)
    tab.press("Place a legal hold")
    tab.field("Reason for").fill("Matter 7")
    tab.press("Place hold")
    tab.sees("On hold", "#state")
    tab.press("Approve a file")
    tab.field("Approved by").fill(MARKUP)
    tab.press("Approve")
    tab.sees(f"{MARKUP} approved contracts.csv", "#approvals")
    tab.review("job")
    package = tab.download("Download package")[1]
    assert site.verify(package)["id"] == job_id
    assert any(name.startswith("approvals/") for name in unzipped(package))
    tab.press("Lift the hold")
    tab.press("Lift hold")
    tab.sees("The files expire on")
    assert {"held", "approved", "released"} <= set(api.events(job_id))

    tab.press("Pages of contracts.pdf")
    tab.press("Open page 1")
    tab.sees("Rows 1 to 30 of contracts", "dialog")
    tab.open(f"/jobs/{job_id}")
    tab.press("Excel")
    tab.sees("Finished after", "#timeline:not(:has-text('" + job_id + "'))")
    workbook = openpyxl.load_workbook(io.BytesIO(tab.download("export.xlsx")[1]))
    assert [row[1] for row in workbook["contracts"].values] == ["signer", *["=1+1"] * 30]


def test_jobs_are_filtered_cancelled_and_retried(tab, api, app_source):
    tab.open("/jobs")
    tab.sees("No jobs yet")
    failed = api.run({"datasets": ["broken"]}, state="failed")
    with app_source.shut_gate() as gated:
        tab.open(f"/jobs/{api.submit(gated)}")
        tab.press("Cancel job")
        tab.sees("published nothing")
    tab.press("Retry")
    tab.sees("Ready", "#state")
    assert csv_rows(tab.download("gated.csv")[1]) == [["n"], ["1"]]
    tab.open("/jobs")
    expect(tab.page.locator("tbody tr")).to_have_count(2)
    tab.review("jobs")
    tab.field("State").select_option("Failed")
    tab.press("Filter")
    expect(tab.page.locator("tbody tr")).to_have_count(1)
    tab.press("broken")
    tab.sees(failed["error"]["remedy"])
    tab.sees("Stopped:", "#timeline")
    tab.open("/jobs/none")
    tab.is_refused(404, "There is no such job.")
    tab.review("error")


def test_a_pdf_for_each_row(tab, site):
    tab.press("A PDF for each row")
    tab.field("Last contract").fill("13")
    tab.review("batches")
    tab.press("Make the documents for statement")
    tab.sees("Ready", "#state")
    tab.sees("Completed13", "#counts")
    files = unzipped(package := tab.download("Download package")[1])
    assert site.verify(package)["complete"]
    statement = pypdf.PdfReader(io.BytesIO(files["CT-2026-000002.pdf"]))
    assert "CT-2026-000002" in statement.pages[0].extract_text()
    tab.field("Part of a file").fill("ct-2026-000013")
    tab.press("Find")
    assert tab.download("CT-2026-000013.pdf")[1] == files["CT-2026-000013.pdf"]
    tab.press("Pages of CT-2026-000013.pdf")
    tab.press("Open page 1")
    tab.sees("Row 13 of statements", "dialog")


def test_an_applications_link_shows_only_what_it_names(stranger, site, api, visitor):
    tab, ada = stranger, site.api(site.server, api.tenant, actor="ada")
    limits = {"datasets": ["contracts"], "columns": ["id", "amount"], "params": {"least": "9000"}}
    job = ada.run(limits)
    link = ada.post("/v1/console-links", json={**limits, "job": job["id"]}).json()["url"]
    tab.follow(link)
    assert tab.job_id == job["id"]
    tab.press("Approve a file")
    # As a user could, with the browser's own tools.
    tab.page.evaluate("""document.querySelector("#approvals form").append(
        Object.assign(document.createElement("input"), {name: "person", value: "bob"}))""")
    tab.press("Approve")
    tab.is_refused(403, "only as that person")
    tab.page.locator("[name=person]").fill("")
    tab.press("Approve")
    tab.sees("ada approved contracts.csv")
    tab.open("/export")
    tab.sees("Set by your application.")
    assert not any(word in tab.page.content() for word in ("signer", "series", "Switch"))
    assert tab.download("Export")[1] == ada.download(job, "contracts.csv")
    tab.page.goto(link)
    tab.is_refused(401, "has been used already")

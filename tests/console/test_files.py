"""Case files, verifying and importing, in a browser."""

import io
import json

import openpyxl
import pypdf
from playwright.sync_api import expect

import outlade
from outlade.evidence.keys import Keyring
from tests.console.support import MARKUP, unzipped, zipped
from tests.support import casefiles
from tests.support.service import blank_pdf, csv_rows


def pdf(*texts):
    data = io.BytesIO()
    with casefiles.new_pdf(*texts) as document:
        document.save(data)
    return data.getvalue()


def pages(data):
    return [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(data)).pages]


def uploaded(tab, names):
    expect(tab.page.locator(".document .source strong")).to_have_text(names)


def test_a_bundle_is_ordered_built_traced_split_and_amended(tab, site):
    page = tab.page
    tab.open("/casefiles")
    tab.press("Build bundle")
    tab.is_refused(422, "There is nothing to build yet.")
    locked = blank_pdf(password="sésame")
    tab.choose({"10.pdf": pdf("ten"), "9.pdf": pdf("nine a", "nine b"), "locked.pdf": locked})
    tab.drop(f"{MARKUP}.pdf", b"only a note")
    uploaded(tab, ["9.pdf", "10.pdf"])
    tab.sees("locked.pdf needs a password")
    expect(page.locator("#outcome")).to_be_empty()
    expect(page.locator(".document .note.bad")).to_contain_text(MARKUP)
    expect(page.get_by_alt_text("First page of 9.pdf")).to_have_js_property("naturalWidth", 240)
    tab.review("casefiles")
    tab.press("Build bundle")
    tab.is_refused(422, "locked.pdf is not in the bundle yet.")
    tab.press(f"Remove {MARKUP}.pdf")
    tab.field("Password").fill("sésame")
    page.keyboard.press("Enter")
    uploaded(tab, ["9.pdf", "10.pdf", "locked.pdf"])
    tab.sees("It is without text (scanned)")
    tab.control("Move 10.pdf up").press("Enter")
    expect(tab.control("Move 10.pdf up")).to_be_focused()
    page.get_by_role("group", name="9.pdf").get_by_label("Title").fill(MARKUP)
    page.reload()
    uploaded(tab, ["10.pdf", "9.pdf", "locked.pdf"])
    page.locator(".thumb").nth(2).drag_to(
        page.locator(".document").nth(1), target_position={"x": 60, "y": 4}
    )
    uploaded(tab, ["10.pdf", "locked.pdf", "9.pdf"])
    tab.field("Profile").select_option("england-wales")
    tab.field("Stamp Bates").check()
    tab.field("Prefix").fill("AB")
    tab.press("Preview")
    expect(page.get_by_alt_text("Page 2 of the preview")).to_be_visible()
    tab.press("Build bundle")
    tab.sees("Ready", "#state")
    bundle, package = tab.job_id, tab.download("Download package")[1]
    assert site.verify(package)["documents"][2]["title"] == MARKUP
    index, *rest = pages(unzipped(package)["bundle.pdf"])
    assert "locked" in index
    for number, (text, word) in enumerate(zip(rest, ("ten", "", "nine a", "nine b"), strict=True)):
        assert word in text
        assert f"AB{number + 2:06}" in text

    tab.press("Pages and split of bundle.pdf")
    tab.press("Open page 4")
    tab.sees("Page 1 of 9.pdf", "dialog")
    tab.sees(MARKUP, "dialog")
    tab.review("origin")
    tab.press("Next page")
    tab.sees("Page 2 of 9.pdf", "dialog")
    page.keyboard.press("Escape")
    for position, held in ((2, []), (4, []), (5, ["Shift"])):
        page.locator(f'.leaf [value="{position}"]').click(modifiers=held)
    expect(tab.field("Positions")).to_have_value("2, 4-5")
    tab.field("A file for each range").check()
    tab.review("pages")
    tab.press("Split")
    tab.sees("Ready", "#state")
    parts = unzipped(package := tab.download("Download package")[1])
    assert site.verify(package)["kind"] == "split"
    assert [pages(parts[f"bundle-00{n}.pdf"]) for n in (1, 2)] == [rest[:1], rest[2:]]

    tab.open(f"/jobs/{bundle}")
    tab.press("Add documents")
    tab.choose({"late.pdf": pdf("late")})
    uploaded(tab, ["late.pdf"])
    tab.press("Build bundle")
    tab.sees("Ready", "#state")
    amended = pages(tab.download("bundle.pdf")[1])
    assert amended[1:-1] == rest
    assert "late" in amended[-1]


def test_a_long_upload_is_drawn_as_it_is_scrolled_and_split(tab):
    tab.open("/casefiles")
    tab.choose({"long.pdf": pdf(*(f"leaf {n}" for n in range(1, 27)))})
    tab.press("Pages and split")
    tab.field("Positions").fill("25-")
    tab.control("Open page 24").scroll_into_view_if_needed()
    expect(tab.page.locator(".leaf :checked")).to_have_count(2)
    tab.press("Split")
    tab.sees("Ready", "#state")
    assert [text.strip() for text in pages(tab.download("long-001.pdf")[1])] == [
        "leaf 25",
        "leaf 26",
    ]


def test_verify_says_what_is_proven_or_what_fails(tab, api, tmp_path):
    def verdict(files, heading, *texts):
        tab.choose(files)
        tab.sees(next(iter(files)) if len(files) < 3 else "The files", ".verdict p")
        expect(tab.page.locator(".verdict h2")).to_have_text(heading)
        for text in texts:
            tab.sees(text, "[data-outcome]")

    job = api.run({"datasets": ["contracts"], "formats": ["csv", "xlsx"]})
    files = unzipped(package := api.download(job))
    fingerprint = api.read("/v1/keys")["items"][0]["fingerprint"]
    tab.open("/verify")
    tab.field("Also prove").check()
    verdict({"a.zip": package}, "Verified", fingerprint, "Rows of contracts.xlsx", "Made on")
    tab.review("verify")
    verdict(files, "Verified", "there are no others")
    for name, data in files.items():
        (folder := tmp_path / "unpacked").mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    (folder / "notes").mkdir()
    (folder / "notes" / "extra.txt").write_text("added later")
    tab.drop_folder(folder)
    tab.sees("notes/extra.txt is not listed in the manifest.")
    changed = files["contracts.csv"].replace(b"signed", b"voided", 1)
    broken = zipped({**files, "contracts.csv": changed, "<b>.txt": b""})
    verdict({"b.zip": broken}, "Not verified", "contracts.csv has changed", "<b>.txt")
    tab.review("verify-failed")
    verdict({"c.xlsx": files["contracts.xlsx"]}, "Verified", "It is contracts.xlsx", "Open its job")
    verdict({"d.csv": changed}, "Not verified", "No result that you can reach")
    envelope = {"manifest.dsse.json": files["manifest.dsse.json"]}
    verdict({"contracts.csv": changed, **envelope}, "Not verified", "contracts.csv has changed")
    verdict({"e.csv": files["contracts.csv"], **envelope}, "Verified", "It is contracts.csv")

    (tmp_path / "in.pdf").write_bytes(pdf("from elsewhere"))
    outlade.merge([tmp_path / "in.pdf"], tmp_path / "out")
    foreign = zipped({path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()})
    sender = Keyring.default().public_keys()[0].fingerprint
    tab.field("Also prove").uncheck()
    verdict({"f.zip": foreign}, "Intact, signer not trusted", sender)
    tab.field("Or another sender").fill(sender)
    tab.press("Verify again")
    tab.sees("The key whose fingerprint you gave.")


def test_uploads_past_a_limit_are_refused_and_none_is_kept(site, api, visitor):
    person = visitor().sign_in(site.key("tenant", api.tenant))
    headers = {"Outlade-Csrf": person.csrf, "Outlade-Script": "1"}
    for data, size, status, words in (
        (zipped({"zeros": bytes(5 * 10**6)}), None, 422, "a.zip unpacks to more than"),
        (b"PK and no more", None, 200, "a.zip cannot be read as a ZIP file"),
        (b"short", 10**6 + 1, 413, "more than the limit of 1.0\N{NO-BREAK SPACE}MB"),
        (b"short", 6, 400, "The upload broke off."),
        (b"longer", 5, 413, "larger than the limit"),
    ):
        query = {"name": "a.zip", "size": size or len(data)}
        answer = person.post("/console/verify", params=query, content=data, headers=headers)
        assert (answer.status_code, words in answer.text) == (status, True), answer.text
        assert str(site.home) not in answer.text
    assert not [folder for folder in site.scratch() if folder.name.startswith("request-")]


def test_a_schema_file_without_a_schema_is_refused_and_not_passed_over(site, api, visitor):
    person = visitor().sign_in(site.key("tenant", api.tenant))
    headers = {"Outlade-Csrf": person.csrf, "Outlade-Script": "1"}
    rows = b"id\n1\n"
    for schema in (b"null", b"[]", b"{"):
        query = {"name": ["rows.csv", "schema.json"], "size": [len(rows), len(schema)]}
        body = rows + schema
        answer = person.post("/console/import", params=query, content=body, headers=headers)
        assert answer.status_code == 422, schema
        assert "schema.json is not a JSON object" in answer.text


def test_import_shows_rows_and_rejected_cells_and_asks_what_is_ambiguous(tab, tmp_path):
    fields = [{"name": "code"}, {"name": "due", "type": "date"}, {"name": "qty", "type": "integer"}]
    (tmp_path / "schema.json").write_text(json.dumps({"fields": fields}))
    text = f"code;due;qty\n0042;08/02/2025;3\n{MARKUP};09/02/2025;4\n0044;10/02/2025;<b>many\n"
    tab.open("/import")
    tab.field("Or a Table Schema").set_input_files(tmp_path / "schema.json")
    tab.drop("orders.csv", text.encode("utf-16"))
    tab.is_refused(422, "“Date order”")
    tab.field("Date order").select_option("dmy")
    tab.press("Read it again")
    accepted = [["0042", "2025-02-08", "3"], [MARKUP, "2025-02-09", "4"]]
    shown = tab.page.get_by_role("region", name="Accepted rows").locator("td")
    expect(shown).to_have_text([cell for row in accepted for cell in row])
    tab.sees("4qty<b>many", "[aria-label='Rejected cells']")
    tab.review("import")
    assert csv_rows(tab.download("Accepted rows")[1]) == [["code", "due", "qty"], *accepted]
    assert "<b>many" in tab.download("Rejected rows")[1].decode()


def test_a_large_import_becomes_a_job(tab):
    workbook, data = openpyxl.Workbook(), io.BytesIO()
    for row in [("code", "name"), *((f"{n:04}", f"line\n{n}") for n in range(150))]:
        workbook.active.append(row)
    workbook.save(data)
    tab.open("/import")
    tab.field("Give the rows as").select_option("JSON Lines")
    tab.choose({"stock.xlsx": data.getvalue()})
    tab.sees("Ready", "#state")
    tab.sees("The first 50.")
    rows = list(map(json.loads, tab.download("Accepted rows")[1].splitlines()))
    assert rows == [{"code": f"{n:04}", "name": f"line\n{n}"} for n in range(150)]

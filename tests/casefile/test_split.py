"""What a part keeps, where the cuts fall, and how a page is traced."""

import hashlib
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pikepdf import Dictionary, Name

import outlade
from outlade.casefile.labels import Label
from outlade.casefile.origins import LabelFinder, Origin, PageRecord, describe_file, read_file
from outlade.casefile.ranges import by_label, by_position, by_size
from outlade.casefile.request import Document, SplitRule, parse_size
from outlade.pipeline.split import SplitWork
from tests.support import casefiles as make
from tests.support.authority import CertificateAuthority, write_signing_config
from tests.support.casefiles import bundle, first_lines, new_pdf, parts, plain, read, save
from tests.support.packages import zip_of
from tests.support.refusals import refused
from tests.support.tools import run_outlade, run_tool


def test_a_part_keeps_what_belongs_to_its_pages(tmp_path, split):
    pdf = new_pdf("one", "two", "three")
    make.layer(pdf, 2, "Draft", "unseen", on=False)
    _, elements = make.tag(pdf)
    elements[1].Alt = "Second"
    make.bookmarks(pdf, ("One", 0, ("Two", 1, ("Three", 2))))
    make.name_tree(pdf, "/Dests", {"end": make.fit(pdf, 2)})
    make.annotate(pdf, 1, "Link", Dest="end")
    make.annotate(pdf, 1, "Text", Contents="a note")
    shared = make.field_group(pdf, "name", FT=Name.Tx, V="Ada")
    for index in (0, 2):
        make.adopt(pdf, make.annotate(pdf, index, "Widget"), shared)
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.r)])
    part = bundle(split(save(pdf, tmp_path / "a.pdf"), pages="2-3"))
    reader = read(part)
    assert (part.name, first_lines(part)) == ("a-001.pdf", ["two", "three"])
    assert make.outline_of(part) == [(0, "Two", 1), (1, "Three", 2)]
    assert (make.link_targets(reader), list(reader.named_destinations)) == ([[2], []], ["end"])
    assert make.annotations_of(reader.pages[0])[1]["/Contents"] == "a note"
    assert reader.get_fields()["name"]["/V"] == "Ada"
    assert reader.page_labels == ["ii", "iii"]
    assert [(p, e.get("/Alt")) for p, _, e in make.tagged_content(reader)] == [
        (1, "Second"),
        (2, None),
    ]
    assert len(reader.root_object["/OCProperties"]["/D"]["/OFF"]) == 1
    run_tool("qpdf", "--check", part)


def test_attachments_go_only_with_all_of_their_document(tmp_path, merge, split):
    paths = []
    for name in ("a", "b"):
        make.attach(pdf := new_pdf(f"{name}1", f"{name}2"), f"{name}.csv", name.encode())
        paths.append(save(pdf, tmp_path / f"{name}.pdf"))
    parent = merge(*paths, index=True)
    each = parts(split(parent.path, by_document=True))
    assert [list(read(part).attachments) for part in each] == [[], ["a.csv"], ["b.csv"]]
    assert [first_lines(part) for part in each] == [["Index"], ["a1", "a2"], ["b1", "b2"]]
    cut = split(parent.path, pages="2-4")
    assert read(bundle(cut)).attachments == {"a.csv": [b"a"]}
    assert "attachments_withheld" in make.codes(cut)


def test_a_bundle_from_elsewhere_is_split_at_its_top_bookmarks(tmp_path, split):
    with refused("no_documents"):
        split(plain(tmp_path / "bare.pdf", 2), by_document=True)
    make.bookmarks(pdf := new_pdf(*"abcd"), ("First", 1, ("Inner", 2)), ("Second", 3))
    result = split(save(pdf, tmp_path / "a.pdf"), by_document=True)
    assert list(map(first_lines, parts(result))) == [["a"], ["b", "c"], ["d"]]


def test_parts_are_as_full_as_the_cap_allows(tmp_path, split):
    path = make.scan(tmp_path / "scans.pdf", 11, 100)
    result = split(path, max_size="35kB")
    assert [len(read(part).pages) for part in parts(result)] == [3, 3, 3, 2]
    largest = max(part.stat().st_size for part in parts(result))
    assert largest <= 35_000
    tighter = parts(split(path, max_size=largest - 1))
    assert max(part.stat().st_size for part in tighter) < largest
    with refused("page_too_large", "Page 1 of scans.pdf"):
        split(path, max_size="9kB")


@given(
    st.lists(st.integers(1, 50), min_size=1, max_size=80), st.integers(60, 900), st.integers(0, 99)
)
def test_the_search_by_size_finds_the_longest_runs(sizes, cap, guess):
    def measure(part):
        return 10 + sum(sizes[index] for index in part)

    found = list(by_size(len(sizes), cap, measure, guess, "a.pdf"))
    assert [index for part in found for index in part] == list(range(len(sizes)))
    assert all(measure(part) <= cap for part in found)
    assert all(measure(range(part.start, part.stop + 1)) > cap for part in found[:-1])


def test_ranges_are_read_against_the_package_that_was_named(tmp_path, merge, split):
    brief, cover = plain(tmp_path / "brief.pdf", 12), plain(tmp_path / "cover.pdf")
    older, _newer = merge(brief), merge(cover, brief)
    result = split(zip_of(older.path), pages="10-12")
    assert first_lines(bundle(result)) == [f"brief page {n}" for n in (10, 11, 12)]
    digest = hashlib.sha256((older.path / "manifest.json").read_bytes()).hexdigest()
    assert result.manifest["predicate"]["parent"] == digest


def test_a_package_is_verified_before_it_is_split_or_amended(tmp_path, merge, split, monkeypatch):
    path = plain(tmp_path / "a.pdf", 2)
    parent = merge(path)
    fingerprint = outlade.verify(parent.path).fingerprint
    monkeypatch.setenv("OUTLADE_HOME", str(tmp_path / "another installation"))
    with refused("signer_not_trusted"):
        split(parent.path, pages="1")
    assert outlade.trace(merge(bundle(parent)).path, page=1)["source"]["name"] == "bundle.pdf"
    assert split(parent.path, pages="1", fingerprint=fingerprint).complete
    bundle(parent).write_bytes(path.read_bytes())
    with refused("not_verified"):
        split(parent.path, pages="1", fingerprint=fingerprint)
    with refused("not_verified"):
        merge(path, amend=parent.path, fingerprint=fingerprint)


def test_a_page_is_traced_through_splits_and_merges(tmp_path, merge, split):
    a, b = plain(tmp_path / "a.pdf", 2), plain(tmp_path / "b.pdf", 5)
    first = merge(a, b, numbering="sections", index=True)
    second = split(first.path, labels=["A2-B1", "B2-B5"])
    with refused("which_file", "bundle-002.pdf"):
        split(second.path, pages="1")
    third = split(second.path, file="bundle-002.pdf", pages="2-3")
    fourth = merge(a, bundle(third), bates="Z")
    found = outlade.trace(fourth.path, label="Z000004")
    assert first_lines(bundle(fourth))[found["page"] - 1] == "b page 4"
    digest = hashlib.sha256(b.read_bytes()).hexdigest()
    assert found["source"] == {"name": "b.pdf", "sha256": digest, "page": 4}
    chain = [(third.manifest_sha256, 2), (second.manifest_sha256, 3), (first.manifest_sha256, 7)]
    assert [(step["manifest"], step["page"]) for step in found["via"]] == chain
    assert outlade.trace(second.path, label="b3")["file"] == "bundle-002.pdf"
    assert outlade.trace(first.path, page=1)["generated"] == "index"
    with refused("no_such_page"):
        outlade.trace(first.path, page=99)


def test_the_command_shows_positions_and_printed_numbers(tmp_path, merge):
    parent = merge(plain(tmp_path / "a.pdf", 4), numbering="sections", index=True).path
    done = run_outlade("split", parent, "--labels", "A1-A2", "A1,A4", "--out", tmp_path / "x")
    assert "bundle-002.pdf has 2 of the pages 2 to 5, numbered A1 to A4" in done.stdout
    assert "bundle-001.pdf is from pages 2 to 3, numbered A1 to A2" in done.stdout
    done = run_outlade("split", parent, "--pages", "5", "--json", "--out", tmp_path / "y")
    assert json.loads(done.stdout)["files"][0]["range"] == {"pages": [5, 5], "labels": ["A4", "A4"]}
    done = run_outlade("split", parent, "--out", tmp_path / "z", expect=2)
    assert "exactly one rule" in done.stderr


def test_a_preview_is_the_first_two_pages_of_the_first_part(tmp_path):
    work = SplitWork(Document(plain(tmp_path / "a.pdf", 9)), SplitRule(pages=("4-8", "1")))
    assert first_lines(io.BytesIO(work.preview(tmp_path))) == ["a page 4", "a page 5"]


@pytest.mark.parametrize(
    ("text", "indexes"),
    [("3", [2]), (" 2 – 3 ", [1, 2]), ("4-", [3, 4]), ("4-end", [3, 4]), ("5,1-2", [0, 1, 4])],
)
def test_positions_as_people_type_them(text, indexes):
    assert by_position(text, 5, "a.pdf") == indexes


@pytest.mark.parametrize(
    ("text", "code"),
    [("0", "no_such_page"), ("2-6", "no_such_page"), ("3-2", "bad_range"), ("A1", "bad_range")],
)
def test_a_range_is_never_cut_to_fit(text, code):
    with refused(code):
        by_position(text, 5, "a.pdf")


def test_labels_may_hold_dashes_but_must_be_unique():
    texts = ["X-1", "X-2", "X-3", "7", "7"]
    finder = LabelFinder([PageRecord(Origin(0, None, 1), Label(text, "", 1)) for text in texts])
    assert by_label("X-1-X-3", finder, "a.pdf") == [0, 1, 2]
    with refused("ambiguous_label", "positions 4, 5"):
        by_label("X-1-7", finder, "a.pdf")
    with refused("no_such_label", "'X-9'"):
        by_label("X-1-X-9", finder, "a.pdf")


def test_sizes():
    assert list(map(parse_size, ["35MB", "1.5 mib", "900", 7])) == [35_000_000, 1_572_864, 900, 7]
    for text in ("0", "-1MB", "big"):
        with refused("bad_option"):
            parse_size(text)


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(1, 3), st.sampled_from("DrA")), min_size=1)
)
def test_a_manifests_ranges_give_back_every_page(pages):
    records = [
        PageRecord(Origin(document, (f"{document}.pdf", "00"), page), Label("", style, page))
        for document, page, style in pages
    ]
    assert read_file(json.loads(json.dumps(describe_file(records)))) == records


def test_a_bundle_that_was_sealed_with_a_certificate_is_split_and_amended(tmp_path, merge, split):
    certificate = CertificateAuthority(tmp_path).issue().write_pem(tmp_path / "seal.pem")
    config = write_signing_config(tmp_path / "sealing.toml", certificate=certificate)
    sealed = merge(make.scan(tmp_path / "a.pdf", 8, 100), numbering="pages", config=config)
    result = split(sealed.path, max_size="70kB", config=config)
    later = merge(plain(tmp_path / "late.pdf"), amend=sealed.path, config=config)
    assert len(parts(result)) > 1
    assert max(part.stat().st_size for part in parts(result)) <= 70_000
    for path in (*parts(result), bundle(later)):
        assert [field["/FT"] for field in read(path).get_fields().values()] == ["/Sig"]
    assert read(bundle(later)).page_labels[-1] == "9"
    assert not (later.path / "originals").exists()

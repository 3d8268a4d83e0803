"""Real files, merged and split again, as judged by poppler and pypdf.

OUTLADE_PDF_CORPUS names a folder of PDFs whose SOURCES.tsv gives any passwords.
"""

import csv
import hashlib
import logging
import os
import re
from itertools import accumulate
from pathlib import Path

import pypdf
import pytest

import outlade
from tests.support import casefiles as make
from tests.support.pdf import poppler_pages
from tests.support.tools import run_tool, unavailable

_PICTURE = re.compile(rb"P6\n(\d+) (\d+)\n255\n")


def pictures(path, *options):
    data, digests, at = run_tool("pdftoppm", "-r", 24, *options, path, text=False), [], 0
    while header := _PICTURE.match(data, at):
        at = header.end() + int(header[1]) * int(header[2]) * 3
        digests.append(hashlib.sha256(data[header.start() : at]).hexdigest())
    return digests


def pages_of(path, password=""):
    """All that must not change, for each page."""
    options = ("-upw", password) if password else ()
    reader = pypdf.PdfReader(path)
    if reader.is_encrypted:
        reader.decrypt(password)
    marks = [[] for _ in reader.pages]
    for page, mark, element in make.tagged_content(reader):
        if page:
            marks[page - 1].append((mark, element.get("/Alt"), element.get("/ActualText")))
    columns = {
        "picture": pictures(path, *options),
        "text": poppler_pages(path, "-raw", *options),
        "boxes": [(list(p.mediabox), list(p.cropbox), p.rotation) for p in reader.pages],
        "label": reader.page_labels,
        "notes": [notes(page) for page in reader.pages],
        "tags": marks,
        "links": make.link_targets(reader),
    }
    return [dict(zip(columns, page, strict=True)) for page in zip(*columns.values(), strict=True)]


def notes(page):
    def field(item, key):
        return item.get(key, item["/Parent"].get(key) if "/Parent" in item else None)

    return [
        (item["/Subtype"], list(item["/Rect"]), item.get("/Contents"), str(field(item, "/V")))
        for item in make.annotations_of(page)
        if field(item, "/FT") != "/Sig" or not field(item, "/V")
    ]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Each file's path, password and pages; and the package of them all."""
    folder = Path(os.environ.get("OUTLADE_PDF_CORPUS") or unavailable("OUTLADE_PDF_CORPUS"))
    with (folder / "SOURCES.tsv").open(encoding="utf-8") as table:
        passwords = {row["file"]: row["password"] for row in csv.DictReader(table, delimiter="\t")}
    paths, scratch = sorted(folder.glob("*.pdf")), tmp_path_factory.mktemp("corpus")
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OUTLADE_HOME", str(scratch / "home"))
        known = filter(None, passwords.values())
        result = outlade.merge(paths, scratch / "all", passwords=known, check="pixels")
        fingerprint = outlade.verify(result.path).fingerprint
    files = [(p, passwords.get(p.name, ""), pages_of(p, passwords.get(p.name, ""))) for p in paths]
    return files, result, fingerprint


def assert_same(found, expected, name, offset=0):
    assert len(found) == len(expected), name
    for number, (page, source) in enumerate(zip(found, expected, strict=True), 1):
        moved = {**source, "links": [target + offset for target in source["links"]]}
        assert page == moved, f"{name}, page {number}"


def test_all_files_in_one_bundle(corpus):
    files, result, _ = corpus
    merged, outline = pages_of(make.bundle(result)), []
    starts = accumulate((len(pages) for _, _, pages in files), initial=0)
    for (path, password, pages), start in zip(files, starts, strict=False):
        assert_same(merged[start : start + len(pages)], pages, path.name, start)
        own = make.outline_of(path, password)
        outline += [(0, path.stem, start + 1), *((d + 1, t, p and p + start) for d, t, p in own)]
    assert make.outline_of(make.bundle(result)) == outline


def test_the_bundle_split_back_into_its_documents(corpus, split):
    files, result, fingerprint = corpus
    again = split(result.path, by_document=True, fingerprint=fingerprint, check="structure")
    for (path, password, pages), part in zip(files, make.parts(again), strict=True):
        assert_same(pages_of(part), pages, path.name)
        original = pypdf.PdfReader(path, password=password or None)
        assert dict(make.read(part).attachments) == dict(original.attachments)
        assert make.outline_of(part)[1:] == [
            (d + 1, t, p) for d, t, p in make.outline_of(path, password)
        ]


def test_the_last_page_of_each_file_by_itself(corpus, split):
    for path, password, pages in corpus[0]:
        if len(pages) > 1:
            result = split(path, pages=str(len(pages)), passwords=password, check="structure")
            [found], source = pages_of(make.bundle(result)), pages[-1]
            has_dead_links = any(target != len(pages) for target in source["links"])
            same = [
                "text",
                "boxes",
                "label",
                "tags",
                *([] if has_dead_links else ["picture", "notes"]),
            ]
            assert [found[key] for key in same] == [source[key] for key in same], path.name


@pytest.mark.parametrize("profile", ["england-wales", "us-efiling"])
def test_all_files_under_a_profile(corpus, merge, profile):
    files = [(path, password) for path, password, pages in corpus[0] if len(pages) < 10]
    paths, passwords = zip(*files, strict=True)
    result = merge(*paths, passwords=filter(None, passwords), profile=profile, bates="X")
    stamped = poppler_pages(make.bundle(result), "-raw")
    assert all(f"X{number:06}" in text for number, text in enumerate(stamped, 1))

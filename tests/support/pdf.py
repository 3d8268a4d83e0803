"""Reads PDFs with programs that did not write them: poppler, pypdf and veraPDF."""

import io
import os
import re
import subprocess
from html import unescape
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pypdf
from PIL import Image

from tests.support.tools import run_tool, tool

_DIRECTION_MARKS = re.compile("[\u202a-\u202c]")
_PAGE = re.compile(r'<page width="([\d.]+)" height="([\d.]+)">(.*?)</page>', re.DOTALL)
_WORD = re.compile(r'<word xMin="(.+?)" yMin="(.+?)" xMax="(.+?)" yMax="(.+?)">(.*?)</word>')


class Word(NamedTuple):
    """A word and its box, in points from the top left."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


class PageWords(NamedTuple):
    width: float
    height: float
    words: list[Word]


def poppler_pages(path, *options):
    """Each page's text, less the marks that poppler puts around right-to-left runs."""
    text = run_tool("pdftotext", "-enc", "UTF-8", *(options or ["-layout"]), path, "-")
    return _DIRECTION_MARKS.sub("", text).split("\f")[:-1]


def pypdf_pages(path):
    return [page.extract_text() for page in pypdf.PdfReader(path, strict=True).pages]


def page_words(path):
    return [
        PageWords(
            float(width),
            float(height),
            [Word(unescape(text), *map(float, box)) for *box, text in _WORD.findall(body)],
        )
        for width, height, body in _PAGE.findall(run_tool("pdftotext", "-bbox", path, "-"))
    ]


def page_image(path, page=1, dpi=72):
    options = ("-png", "-r", dpi, "-f", page, "-l", page)
    return Image.open(io.BytesIO(run_tool("pdftoppm", *options, path, text=False))).convert("RGB")


def verapdf_failures(paths, flavour):
    """The broken rules of each file that has any. `flavour` is such as `2a`, `2b` or `ua1`.

    Java is slow to start, so pass many files at once.
    """
    done = subprocess.run(
        [tool("verapdf"), "--flavour", flavour, "--format", "xml", *map(str, paths)],
        capture_output=True,
        timeout=280,
        env={**os.environ, "JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"},
    )
    jobs = ElementTree.fromstring(done.stdout).findall("jobs/job")
    assert len(jobs) == len(paths), done.stderr
    failures = {}
    for job in jobs:
        report = job.find("validationReport")
        if report is None or report.get("isCompliant") != "true":
            rules = [
                f"{rule.get('clause')}-{rule.get('testNumber')}: {rule.findtext('description')}"
                for rule in job.iter("rule")
            ]
            failures[Path(job.findtext("item/name"))] = rules or ["veraPDF could not read it"]
    return failures

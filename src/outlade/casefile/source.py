"""One input, opened for reading. Edits to it stay in memory."""

import hashlib
import re
import shutil
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import pikepdf
from pikepdf import Array, Dictionary, Stream

from outlade.casefile.labels import Label, expand
from outlade.casefile.objects import (
    Box,
    Obj,
    Ref,
    as_list,
    dictionaries,
    dictionary,
    name_of,
    ref_of,
    streams,
    text_of,
    tree_entries,
)
from outlade.casefile.request import MAX_FILE_BYTES, MAX_PAGES
from outlade.errors import InputError, LimitError

SAVE_STATE = b"q\n"

# An unlocked copy is whole, so it has to say that its original was not.
_REPAIRED_MARK = "/OutladeRepaired"
_HEAD_BYTES = 1024
_TAIL_BYTES = 1 << 16
_ENDING = re.compile(rb"%%EOF|startxref\s+\d+\s")
_MORE_OBJECTS = re.compile(rb"\A\s*(?:\d+ \d+ obj|xref\s)|endobj")
# qpdf tells these repairs from harmless ones only in words. Tests hold it to them.
_LOSSES = {
    "Pages tree includes non-dictionary object": "some of its pages are missing",
    "treating stream as empty": "some of its content is missing",
}
_UNPARSED = ("giving up on", "treating object as null", "limits error", "error while reading")
_HARMLESS = "a common error handled correctly"
_NO_CATALOG = "unable to find /Root"
_OBJECT = re.compile(r"\bobject (\d+) (\d+)")
_STYLES = {"/D", "/R", "/r", "/A", "/a"}


class Source:
    def __init__(self, pdf: pikepdf.Pdf, name: str) -> None:
        self.pdf = pdf
        self.name = name
        self.root: Obj = pdf.Root
        self._damaged = _REPAIRED_MARK in self.root
        self._unparsed: set[int] = set()
        self.pages: list[Obj] = [page.obj for page in pdf.pages]
        self.refs: list[Ref] = [page.unparse() for page in self.pages]
        self.index_of = {ref: index for index, ref in enumerate(self.refs)}
        self.contents = [streams(page.get("/Contents")) for page in self.pages]
        """Each page's own content, without what is drawn over it here."""
        self.annotations: dict[int, list[Obj]] = {
            index: [self.indirect(item) for item in dictionaries(page["/Annots"])]
            for index, page in enumerate(self.pages)
            if "/Annots" in page
        }
        self.findings: dict[str, set[int | None]] = defaultdict(set)
        """The indexes of the pages on which each thing was found. None is the file as a whole."""
        self.changed_areas: dict[int, list[Box]] = defaultdict(list)
        """Where a page is meant to look different."""
        self.removed: set[Ref] = set()
        """Objects that nothing in an output may refer to."""
        self.removed_marks: set[tuple[Ref, int]] = set()
        """The page and MCID of tagged content that was removed."""
        self._enclosed: list[pikepdf.Pdf] = []
        self._check_pages()

    def _check_pages(self) -> None:
        self.is_damaged()
        if len(self.pages) > MAX_PAGES:
            raise too_many_pages(self.name)
        if not self.pages:
            raise unreadable(self.name, "it has no pages")

    def is_damaged(self) -> bool:
        """Whether anything that was read so far had to be repaired. A repair must lose nothing."""
        if not (warnings := [w for w in self.pdf.get_warnings() if _HARMLESS not in w]):
            return self._damaged
        self._damaged = True
        for words, loss in _LOSSES.items():
            if any(words in warning for warning in warnings):
                raise unreadable(self.name, loss)
        self._require_objects(warnings)
        return True

    def _require_objects(self, warnings: list[str]) -> None:
        """qpdf takes an object that it cannot parse for null, where a viewer may still draw it."""
        for warning in warnings:
            named = _OBJECT.findall(warning) if any(w in warning for w in _UNPARSED) else ()
            ids = [(int(number), int(generation)) for number, generation in named]
            self._unparsed.update(each[0] for each in ids if self.pdf.get_object(each) is None)
        # No output takes the document's properties, so it loses nothing with those.
        properties = ((self.pdf.trailer, "/Info"), (self.root, "/Metadata"))
        spare = sum(dict(holder.items()).get(key, "") is None for holder, key in properties)
        if len(self._unparsed) > spare:
            raise unreadable(self.name, f"object {min(self._unparsed)} of it cannot be read")

    def require_content(self, indexes: Iterable[int]) -> None:
        """A repair may mend a file's index, but must not turn a page blank."""
        for index in indexes if self.is_damaged() else ():
            page = self.pages[index]
            own = dict(page.items()).get("/Contents", Array())
            if own is None or not all(isinstance(item, Stream) for item in as_list(own)):
                raise unreadable(self.name, f"the content of page {index + 1} is missing")
            for category, what in (("/XObject", "an image"), ("/Font", "a font")):
                if any(item is None for item in dictionary(page, "/Resources", category).values()):
                    raise unreadable(self.name, f"{what} of page {index + 1} is missing")

    @cached_property
    def saving_stream(self) -> Obj:
        """Shared by all pages that are drawn over."""
        return self.pdf.make_stream(SAVE_STATE)

    def enclose(self, other: pikepdf.Pdf) -> pikepdf.Pdf:
        """Keep alive a PDF whose streams were copied into this one; they are read when written."""
        self._enclosed.append(other)
        return other

    def indirect(self, value: Obj) -> Obj:
        return value if value.is_indirect else self.pdf.make_indirect(value.copy())

    def remove_annotations(self, index: int, unwanted: Iterable[Obj]) -> None:
        self.removed.update(item.unparse() for item in unwanted)
        self.annotations[index] = [
            item
            for item in self.annotations[index]
            if item.unparse() not in self.removed and not self._is_popup_of_removed(item)
        ]
        self.pages[index]["/Annots"] = Array(self.annotations[index])

    def _is_popup_of_removed(self, item: Obj) -> bool:
        if item.get("/Subtype") != "/Popup" or ref_of(item.get("/Parent")) not in self.removed:
            return False
        self.removed.add(item.unparse())
        return True

    @cached_property
    def named_destinations(self) -> dict[bytes, Obj]:
        """PDF 1.1 keeps them in a dictionary, later versions in a name tree."""
        old = dictionary(self.root, "/Dests").items()
        new = tree_entries(dictionary(self.root, "/Names", "/Dests"), "/Names")
        found = {key[1:].encode(errors="surrogateescape"): value for key, value in old}
        return found | {pikepdf.as_bytes(key, b""): value for key, value in new}

    def leads_to(self, destination: Obj) -> int | None:
        """The index of the page of a destination that names it directly."""
        if isinstance(destination, Array) and len(destination):
            return self.index_of.get(ref_of(destination[0]))
        return None

    def destination(self, value: Obj) -> Obj:
        """Any kind of destination as an array that starts with one of our pages, or None."""
        if self.leads_to(value) is not None:
            return value
        if isinstance(value, pikepdf.Name | pikepdf.String):
            key = bytes(value)[1:] if isinstance(value, pikepdf.Name) else bytes(value)
            value = self.named_destinations.get(key)
        if isinstance(value, Dictionary):
            value = value.get("/D")
        if not isinstance(value, Array) or not len(value):
            return None
        # Only links to other files should give a page's number, but viewers follow these too.
        number = pikepdf.as_int(value[0])
        index = self.index_of.get(ref_of(value[0])) if number is None else number
        if index is None or not 0 <= index < len(self.pages):
            return None
        return Array([self.pages[index], *as_list(value)[1:]])

    @property
    def labelled(self) -> bool:
        return "/PageLabels" in self.root

    @cached_property
    def labels(self) -> list[Label]:
        starts = {}
        for key, run in tree_entries(dictionary(self.root, "/PageLabels"), "/Nums"):
            index = pikepdf.as_int(key, -1)
            if isinstance(run, Dictionary) and 0 <= index < len(self.pages):
                style = name_of(run.get("/S"))
                style = style[1:] if style in _STYLES else ""
                number = min(max(run.get_int("/St", 1), 0), 1 << 31) if style else 1
                starts[index] = Label(text_of(run.get("/P")), style, number)
        return expand(sorted(starts.items()), len(self.pages))

    def write_unlocked(self, target: Path) -> None:
        # Damage shows only as objects are read, and the copy will show none.
        len(self.pdf.objects)
        if self.is_damaged():
            self.require_content(range(len(self.pages)))
            self.root[_REPAIRED_MARK] = True
        # Pdf.save warns of widgets that no form lists; a merge lists them anyway.
        if widgets := [a for items in self.annotations.values() for a in items if is_widget(a)]:
            form = self.root["/AcroForm"] = dictionary(self.root, "/AcroForm").copy()
            form["/Fields"] = Array([*as_list(form.get("/Fields")), *widgets])
        with target.open("wb") as file:
            self.pdf.save(
                file,
                compress_streams=False,
                stream_decode_level=pikepdf.StreamDecodeLevel.none,
                fix_metadata_version=False,
                static_id=True,
            )


def is_widget(annotation: Obj) -> bool:
    return bool(annotation.get("/Subtype") == "/Widget")


def content_of(holder: Obj) -> bytes:
    """The decoded content of a page, or of a stream."""
    parts = [holder] if isinstance(holder, Stream) else streams(holder.get("/Contents"))
    return b"\n".join(part.read_bytes(pikepdf.StreamDecodeLevel.specialized) for part in parts)


@contextmanager
def open_source(
    file: Path | BinaryIO, name: str, passwords: Iterable[str] = ()
) -> Iterator[Source]:
    """Whatever the PDF library cannot read while this is open becomes an error by name."""
    try:
        with ExitStack() as held:
            try:
                pdf = _unlock(file, name, passwords)
            except pikepdf.PdfError as error:
                if _NO_CATALOG not in str(error) or not isinstance(file, Path):
                    raise
                file = held.enter_context(_without_index(file))
                pdf = _unlock(file, name, passwords)
            yield Source(held.enter_context(pdf), name)
    except (pikepdf.PdfError, pikepdf.DataDecodingError) as error:
        reason = str(error).replace(str(file), "").strip(": ").splitlines()[0][:200]
        raise unreadable(name, reason) from None
    except RecursionError:
        raise unreadable(name, "its objects are nested too deeply") from None


@contextmanager
def _without_index(path: Path) -> Iterator[Path]:
    """A copy whose index must be rebuilt. Some scanners number theirs from 1 instead of 0."""
    with tempfile.TemporaryDirectory() as folder:
        with shutil.copyfile(path, copy := Path(folder, "copy.pdf")).open("ab") as file:
            file.write(b"\nstartxref\n0\n%%EOF\n")
        yield copy


def _unlock(file: Path | BinaryIO, name: str, passwords: Iterable[str]) -> pikepdf.Pdf:
    tried = [b"", *(spelt for password in passwords for spelt in _spellings(password))]
    for password in tried:
        try:
            return pikepdf.open(file, password=password, conversion_mode="explicit")
        except pikepdf.PasswordError:
            continue
    problem = "is not opened by any password given" if len(tried) > 1 else "needs a password"
    raise InputError("pdf_locked", f"{name} {problem}.", "Give its password with --password.")


def _spellings(password: str) -> Iterator[bytes]:
    """AES-256 takes a password as normalised UTF-8; older ciphers took one byte a letter."""
    for text in dict.fromkeys((password, unicodedata.normalize("NFKC", password))):
        encodings = ("utf-8", "pdfdoc_pikepdf", "cp1252")
        yield from dict.fromkeys(text.encode(encoding, "replace") for encoding in encodings)


def digest_pdf(path: Path, name: str) -> str:
    """The SHA-256 of a file that begins and ends as a PDF does."""
    with path.open("rb", buffering=0) as file:
        if file.seek(0, 2) > MAX_FILE_BYTES:
            raise LimitError(
                "pdf_too_large",
                f"{name} is over {MAX_FILE_BYTES // 10**9} GB.",
                "Save it as several files, or scan it at a lower resolution.",
            )
        file.seek(max(file.tell() - _TAIL_BYTES, 0))
        tail = file.read()
        file.seek(0)
        if b"%PDF-" not in file.read(_HEAD_BYTES):
            raise InputError("not_a_pdf", f"{name} is not a PDF.", "Save or print it as a PDF.")
        _require_ending(tail, name)
        file.seek(0)
        digest = hashlib.sha256()
        while block := file.read(1 << 18):
            digest.update(block)
        return digest.hexdigest()


def _require_ending(tail: bytes, name: str) -> None:
    """A repair would pass an earlier revision, or the first pages, for the whole file."""
    last = max(tail.rfind(b"%%EOF"), tail.rfind(b"startxref"))
    ending = _ENDING.match(tail, last) if last >= 0 else None
    if not ending or _MORE_OBJECTS.search(tail[ending.end() :]):
        raise InputError(
            "pdf_cut_short",
            f"{name} is cut short: its end is missing.",
            "Download or copy it again.",
        )


def unreadable(name: str, reason: str) -> InputError:
    return InputError(
        "pdf_unreadable",
        f"{name} is damaged beyond repair: {reason}.",
        "Get it again, or open it in a viewer and print it to a new PDF.",
    )


def too_many_pages(name: str) -> LimitError:
    return LimitError(
        "too_many_pages", f"{name} has over {MAX_PAGES:,} pages.", "Make several volumes of it."
    )

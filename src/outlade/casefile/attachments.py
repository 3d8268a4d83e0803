"""Files that are attached to a document as a whole."""

from pathlib import PurePosixPath
from typing import NamedTuple

from pikepdf import Dictionary, String

from outlade.casefile.objects import (
    Names,
    Obj,
    Ref,
    dictionaries,
    dictionary,
    ref_of,
    spell_array,
    spell_name_tree,
    text_of,
    tree_entries,
)
from outlade.casefile.share import Share


class Attachment(NamedTuple):
    specification: Obj
    associated: bool
    """Whether the catalog lists it under /AF, as PDF/A-3 asks."""


def attachments_of(root: Obj) -> dict[str, Attachment]:
    if "/Names" not in root and "/AF" not in root:
        return {}
    listed = tree_entries(dictionary(root, "/Names", "/EmbeddedFiles"), "/Names")
    named = [(text_of(key), value) for key, value in listed if isinstance(value, Dictionary)]
    associated = dictionaries(root.get("/AF"))
    refs = {ref_of(value) for _, value in named} - {b""}
    named += [(_file_name(value), value) for value in associated if ref_of(value) not in refs]
    marked = set(map(ref_of, associated))
    keys = Names()
    return {
        keys.claim([key]).get(key, key): Attachment(value, ref_of(value) in marked)
        for key, value in named
    }


def _file_name(specification: Obj) -> str:
    return text_of(specification.get("/UF")) or text_of(specification.get("/F"))


class Attachments:
    def __init__(self) -> None:
        self._keys = Names()
        self._file_names = Names()
        self._associated: list[Ref] = []
        self.listed: dict[bytes, Ref] = {}

    def add(self, share: Share, found: dict[str, Attachment]) -> dict[str, str]:
        """Returns the key under which the output lists each."""
        wanted = share.selection.attachments
        chosen = {key: item for key, item in found.items() if wanted is None or key in wanted}
        if not chosen:
            return {}
        keys = self._keys.claim(chosen, _numbered)
        files = {key: _file_name(item.specification) or key for key, item in chosen.items()}
        renamed = self._file_names.claim(files.values(), _numbered)
        share.notice_renamed("attachments_renamed", "an attachment", renamed)
        for key, (specification, associated) in chosen.items():
            specification = share.source.indirect(specification)
            edited = share.copier.edit(specification)
            if files[key] in renamed:
                edited["/F"] = edited["/UF"] = String(renamed[files[key]])
            ref = share.copier.admit(specification)
            self.listed[bytes(String(keys.get(key, key)))] = ref
            self._associated += [ref] * associated
        return {key: keys.get(key, key) for key in chosen}

    def names(self) -> bytes:
        return b"/EmbeddedFiles" + spell_name_tree(self.listed) if self.listed else b""

    def entries(self) -> bytes:
        return b"/AF" + spell_array(self._associated) if self._associated else b""


def _numbered(name: str, number: int) -> str:
    suffix = PurePosixPath(name).suffix
    return f"{name.removesuffix(suffix)} ({number}){suffix}"

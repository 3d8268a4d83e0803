"""One source's tag tree, and the elements of it that belong to some pages."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pikepdf
from pikepdf import Array, Dictionary, String

from outlade.casefile import known_keys
from outlade.casefile.known_keys import keep_only
from outlade.casefile.objects import (
    Obj,
    Ref,
    as_list,
    assign,
    dictionaries,
    discard,
    name_of,
    ref_of,
    spell_name,
)
from outlade.casefile.share import Share
from outlade.casefile.source import Source

# No key of these names anything that may have been renamed or left out.
_PLAIN_KEYS = {"/Type", "/S", "/P", "/K", "/Pg", "/Lang", "/T", "/Alt", "/ActualText", "/E"}
# Most elements of a large tree are table cells of this one shape, which is quicker read as text.
_LEAF = re.compile(
    rb"<< /K (\d+|\[ \d+ ]) /P (\d+ 0 R) /Pg (\d+ 0 R) /S (/\w+) (?:/Type /StructElem )?>>"
)

_Kid = tuple[int, Obj]
"""A child with its place among its siblings."""


@dataclass(slots=True)
class _Element:
    obj: Obj
    ref: Ref
    parent: int | None
    place: int
    page: int | None
    role: str
    listed: int
    """How many children it lists."""
    is_plain: bool
    """Whether it can be copied as it is, if all its children are."""
    size: int = 0
    """How many of its children are, or hold, something on a page."""
    empty_kids: list[int] = field(default_factory=list)


class TagTree:
    """Elements in document order, and their content by page."""

    def __init__(self, source: Source, root: Obj) -> None:
        self.elements: list[_Element] = []
        self.content_at: dict[int | None, list[tuple[int, _Kid]]] = defaultdict(list)
        self.refs = {ref_of(root)}
        self._source = source
        self._annotation_pages = {
            item.unparse(): index for index, items in source.annotations.items() for item in items
        }
        self._read([(kid, None, at) for at, kid in enumerate(dictionaries(root.get("/K")))])
        for rank in reversed(range(len(self.elements))):
            element = self.elements[rank]
            if element.parent is not None and element.size:
                self.elements[element.parent].size += 1
            elif element.parent is not None:
                self.elements[element.parent].empty_kids.append(rank)

    def _read(self, pending: list[tuple[Obj, int | None, int]]) -> None:
        index_of = self._source.index_of
        pending.reverse()
        while pending:
            obj, parent, place = pending.pop()
            obj = self._source.indirect(obj)
            if (ref := obj.unparse()) in self.refs:
                continue
            self.refs.add(ref)
            rank = len(self.elements)
            above = None if parent is None else self.elements[parent]
            kids: list[Obj]
            if leaf := _LEAF.fullmatch(obj.unparse(True)):
                mark, owner, home, role = leaf.groups()
                page: int | None = index_of.get(home, -1)
                kids, role, keys_are_plain = [int(mark.strip(b"[]"))], role.decode(), True
            else:
                keys, owner = obj.keys(), ref_of(obj.get("/P"))
                inherited = above.page if above else None
                page = index_of.get(ref_of(obj["/Pg"]), -1) if "/Pg" in keys else inherited
                kids, role = as_list(obj.get("/K")), name_of(obj.get("/S"))
                keys_are_plain = keys <= _PLAIN_KEYS
            is_plain = keys_are_plain and above is not None and owner == above.ref
            element = _Element(obj, ref, parent, place, page, role, len(kids), is_plain)
            self.elements.append(element)
            for at in reversed(range(len(kids))):
                kid = kids[at]
                if not leaf and _is_element(kid):
                    element.is_plain &= kid.is_indirect
                    pending.append((kid, rank, at))
                elif kid is not None:
                    element.size += 1
                    self.content_at[self._page_of(kid, page)].append((rank, (at, kid)))

    def _page_of(self, kid: Obj, page: int | None) -> int | None:
        """-1 for content that no output holds."""
        source = self._source
        if not isinstance(kid, Dictionary):
            mark = pikepdf.as_int(kid) if source.removed_marks else None
        else:
            target, mark = ref_of(kid.get("/Obj")), kid.get_int("/MCID")
            if target in source.removed or target in self._annotation_pages:
                return self._annotation_pages.get(target, -1)
            page = source.index_of.get(ref_of(kid["/Pg"]), -1) if "/Pg" in kid else page
        is_removed = page is not None and (source.refs[page], mark) in source.removed_marks
        return -1 if is_removed else page


def _is_element(kid: Obj) -> bool:
    return isinstance(kid, Dictionary) and "/MCID" not in kid and "/Obj" not in kid


@dataclass(frozen=True)
class Renames:
    roles: dict[str, str]
    classes: dict[str, str]
    ids: dict[str, str]


class Selected(NamedTuple):
    tops: list[Obj]
    edits: list[Obj]
    """Of every element that has an ID or a class, among others."""
    roles: set[str]


def select(share: Share, tree: TagTree, annotations: set[Ref], renames: Renames) -> Selected:
    """Admit the elements with content on the selected pages."""
    partial = share.selection.partial
    kids = _kept_kids(share, tree, annotations)
    whole: dict[int, bool] = {}
    cut_parents: set[int | None] = set()
    for rank in sorted(kids, reverse=True):
        element = tree.elements[rank]
        here = element.page in share.pages or (element.page is None and element.size > 0)
        whole[rank] = len(kids[rank]) == element.size and rank not in cut_parents
        whole[rank] = whole[rank] and (here or not partial or "/Pg" not in element.obj)
        if not whole[rank]:
            cut_parents.add(element.parent)
    for rank, empty in _empty_elements(tree, sorted(kids), share):
        element = tree.elements[empty]
        kids[rank].append((element.place, element.obj))
        kids[empty] = []
        whole[empty] = not partial or (whole[rank] and element.page in share.pages)
    edits = []
    for rank in sorted(kids):
        element = tree.elements[rank]
        is_complete = whole[rank] and len(kids[rank]) == element.listed
        if is_complete and element.is_plain and element.role not in renames.roles:
            share.copier.admit(element.obj)
            continue
        edit = share.copier.edit(element.obj)
        ordered = [kid for _, kid in sorted(kids[rank], key=lambda kid: kid[0])]
        assign(edit, "/K", Array(ordered) if ordered else None)
        if element.parent is not None:
            edit["/P"] = tree.elements[element.parent].obj
        if not whole[rank]:
            _strip(edit, partial=partial)
        elif partial:
            keep_only(edit, known_keys.ELEMENT)
        edits.append(edit)
    present = {id_of(edit["/ID"]) for edit in edits if "/ID" in edit} if partial else None
    for edit in edits:
        _rename(edit, renames, present)
        if partial and "/Ref" in edit:
            edit["/Ref"] = Array(
                [e for e in as_list(edit["/Ref"]) if ref_of(e) in share.copier.copies]
            )
    tops = [tree.elements[rank].obj for rank in sorted(kids) if tree.elements[rank].parent is None]
    return Selected(tops, edits, {tree.elements[rank].role for rank in kids})


def _kept_kids(share: Share, tree: TagTree, annotations: set[Ref]) -> dict[int, list[_Kid]]:
    kids: dict[int, list[_Kid]] = {}
    pages = share.selection.pages
    for page in pages if share.selection.partial else [None, *pages]:
        for rank, kid in tree.content_at.get(page, ()):
            target = kid[1].get("/Obj") if isinstance(kid[1], Dictionary) else None
            if isinstance(target, Dictionary) and ref_of(target) not in annotations:
                continue
            above: int | None = rank
            while above is not None:
                is_known = above in kids
                kids.setdefault(above, []).append(kid)
                element = tree.elements[above]
                kid, above = (element.place, element.obj), None if is_known else element.parent
    return kids


def _empty_elements(tree: TagTree, ranks: list[int], share: Share) -> Iterator[tuple[int, int]]:
    """Such as a table's blank cells, each with its parent."""
    for rank in ranks:
        for empty in tree.elements[rank].empty_kids:
            element = tree.elements[empty]
            if "/Pg" not in element.obj or element.page in share.pages:
                ranks.append(empty)
                yield rank, empty


def _strip(edit: Obj, *, partial: bool) -> None:
    """An element's texts speak for all its content, also for what is not here."""
    if not partial:
        discard(edit, "/Alt", "/ActualText", "/E")
        return
    keep_only(edit, known_keys.ELEMENT_WITHOUT_TEXT)
    attributes = [item.unparse(True) for item in dictionaries(edit.get("/A"))]
    if not attributes or any(
        b"(" in text or b" R" in text or b"<" in text[2:] for text in attributes
    ):
        discard(edit, "/A")


def _rename(edit: Obj, renames: Renames, present: set[str] | None) -> None:
    """With `present`, cells also stop naming headers that are in another part."""
    if (role := name_of(edit.get("/S"))) in renames.roles:
        edit["/S"] = pikepdf.Object.parse(spell_name(renames.roles[role]))
    if renames.classes and "/C" in edit:
        new = [(renames.classes.get(name_of(item)), item) for item in as_list(edit["/C"])]
        edit["/C"] = Array([pikepdf.Object.parse(spell_name(n)) if n else i for n, i in new])
    if renames.ids and "/ID" in edit:
        edit["/ID"] = _new_id(edit["/ID"], renames)
    attributes = as_list(edit.get("/A"))
    for at, item in enumerate(attributes):
        if isinstance(item, Dictionary) and "/Headers" in item:
            headers = as_list(item["/Headers"])
            kept = [h for h in headers if present is None or id_of(h) in present]
            attributes[at] = item.copy()
            attributes[at]["/Headers"] = Array([_new_id(header, renames) for header in kept])
            edit["/A"] = Array(attributes)


def id_of(value: Obj) -> str:
    return pikepdf.as_bytes(value, b"").decode("latin-1")


def _new_id(value: Obj, renames: Renames) -> Obj:
    name = id_of(value)
    return String(renames.ids.get(name, name).encode("latin-1"))

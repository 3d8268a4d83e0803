"""Bookmarks and named destinations."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from pikepdf import Dictionary

from outlade.casefile.actions import rewrite_actions, settle, stays_within, target_of
from outlade.casefile.objects import Names, Obj, Ref, dictionary, spell, spell_name_tree
from outlade.casefile.share import Share
from outlade.casefile.source import Source
from outlade.typeset.objects import PdfFile

_OWN_KEYS = [(key, key.encode()) for key in ("/Title", "/Dest", "/A", "/C", "/F")]


@dataclass
class _Item:
    node: Obj
    parent: int | None
    page: int | None
    """The page that it leads to."""
    home: int | None
    """That page, or else the one that its nearest ancestor leads to."""


class SourceNavigation:
    """Indexed by page, so that a part costs no more than it holds."""

    def __init__(self, source: Source) -> None:
        self.items: list[_Item] = []
        self.items_at: dict[int | None, list[int]] = defaultdict(list)
        self.destinations_at: dict[int, dict[bytes, Obj]] = defaultdict(dict)
        self.refs: set[Ref] = set()
        self._read_outline(source)
        for name, value in source.named_destinations.items():
            if (destination := source.destination(value)) is not None:
                self.destinations_at[source.index_of[destination[0].unparse()]][name] = destination

    def _read_outline(self, source: Source) -> None:
        for node, parent in walk_outline(source.root, self.refs):
            page = source.leads_to(node.get("/Dest"))
            if page is None or "/A" in node:
                settle(source, node, None)
                page = source.index_of.get(target_of(node))
            home = self.items[parent].home if page is None and parent is not None else page
            self.items_at[home].append(len(self.items))
            self.items.append(_Item(node, parent, page, home))


def walk_outline(root: Obj, seen: set[Ref]) -> Iterator[tuple[Obj, int | None]]:
    """Each bookmark once, in reading order, with its parent's place in that order."""
    pending: list[tuple[Obj, int | None]] = [(dictionary(root, "/Outlines").get("/First"), None)]
    while pending:
        node, parent = pending.pop()
        if isinstance(node, Dictionary) and (ref := node.unparse()) not in seen:
            pending += ((node.get("/Next"), parent), (node.get("/First"), len(seen)))
            seen.add(ref)
            yield node, parent


@dataclass
class Bookmark:
    entries: bytes
    page: Ref | None
    is_open: bool = False
    children: list[Bookmark] = field(default_factory=list)


class Navigation:
    def __init__(self, file: PdfFile) -> None:
        self._file = file
        self._bookmarks: list[Bookmark] = []
        self._names = Names()
        self._destinations: dict[bytes, bytes] = {}
        self._is_bundle = False
        self.bookmark_count = 0
        self.destination_pages: dict[bytes, Ref] = {}

    def add(self, share: Share, found: SourceNavigation) -> None:
        top = self._bookmarks
        if share.title is not None:
            first = share.copier.copies[share.source.refs[share.selection.pages[0]]]
            top.append(Bookmark(b"/Title%b/Dest[%b/Fit]" % (spell(share.title), first), first))
            top = top[-1].children
            self._is_bundle = True
            self.bookmark_count += 1
        if found.items:
            self._add_bookmarks(share, found, top)
        if found.destinations_at:
            self._add_destinations(share, found)

    def _add_bookmarks(self, share: Share, found: SourceNavigation, top: list[Bookmark]) -> None:
        """A title that leads to another page is left out, and its children move up."""
        selection = share.selection
        homes = [*selection.pages] if selection.partial else [None, *selection.pages]
        made: dict[int, Bookmark] = {}
        for rank in sorted(rank for home in homes for rank in found.items_at.get(home, ())):
            item = found.items[rank]
            if item.page is None and selection.partial and item.home not in selection.whole:
                continue
            page = None if item.home is None else share.copier.copies[share.source.refs[item.home]]
            made[rank] = Bookmark(
                _entries(share, item.node), page, item.node.get_int("/Count", 0) > 0
            )
            above = item.parent
            while above is not None and above not in made:
                above = found.items[above].parent
            (top if above is None else made[above].children).append(made[rank])
        self.bookmark_count += len(made)

    def _add_destinations(self, share: Share, found: SourceNavigation) -> None:
        chosen = {
            name.decode("latin-1"): destination
            for index in share.selection.pages
            for name, destination in found.destinations_at.get(index, {}).items()
        }
        renamed = self._names.claim(chosen, _numbered)
        if renamed:
            words = f"{len(renamed):,} of its destinations' names were taken, and got a suffix"
            share.notice("destinations_renamed", words)
        for name, destination in chosen.items():
            key = renamed.get(name, name).encode("latin-1")
            self._destinations[key] = share.copier.translate(destination.unparse(True))
            self.destination_pages[key] = share.copier.copies[destination[0].unparse()]

    def names(self) -> bytes:
        if not self._destinations:
            return b""
        return b"/Dests %d 0 R" % self._file.add(spell_name_tree(self._destinations))

    def entries(self, positions: dict[Ref, int]) -> bytes:
        """A bundle's documents are listed in the order of their pages, however they were added."""
        if not self._bookmarks:
            return b""
        if self._is_bundle:
            self._bookmarks.sort(key=lambda mark: positions.get(mark.page or b"", len(positions)))
        root = Bookmark(b"/Type/Outlines", None, True, self._bookmarks)
        ordered, links = [root], {id(root): b""}
        numbers = {id(root): self._file.reserve()}
        for mark in ordered:
            first = self._file.reserve(len(mark.children))
            for number, child in enumerate(mark.children, first):
                link = b"/Parent %d 0 R" % numbers[id(mark)]
                link += b"/Prev %d 0 R" % (number - 1) if number > first else b""
                link += b"/Next %d 0 R" % (number + 1) if child is not mark.children[-1] else b""
                numbers[id(child)], links[id(child)] = number, link
            ordered += mark.children
        visible: dict[int, int] = {}
        for mark in reversed(ordered):
            count = sum(1 + visible[id(child)] for child in mark.children)
            visible[id(mark)] = count if mark.is_open else 0
            body = mark.entries + links[id(mark)]
            if count:
                ends = (numbers[id(mark.children[0])], numbers[id(mark.children[-1])])
                body += b"/First %d 0 R/Last %d 0 R" % ends
                body += b"/Count %d" % (count if mark.is_open else -count)
            self._file.add(b"<<%b>>" % body, numbers[id(mark)])
        return b"/Outlines %d 0 R/PageMode/UseOutlines" % numbers[id(root)]


def _entries(share: Share, node: Obj) -> bytes:
    if share.selection.partial and "/A" in node:
        node = node.copy()
        rewrite_actions(node, partial(stays_within, share.source, share.pages, fields=False))
    own = [b"%b %b" % (name, node[key].unparse()) for key, name in _OWN_KEYS if key in node]
    return share.copier.translate(b"".join(own))


def _numbered(name: str, number: int) -> str:
    """Names are bytes, here read as Latin-1. One in UTF-16 needs its suffix in UTF-16."""
    encoding = "utf-16-be" if name.startswith("\xfe\xff") else "ascii"
    return name + f"_{number}".encode(encoding).decode("latin-1")

"""Which resources of a part's pages are also within reach of pages that it lacks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import pikepdf

from outlade.casefile.objects import Ref, dictionary, unparse
from outlade.casefile.source import Source

STAMP_FONTS = "OutladeStamp"
"""How the names of the fonts start in which a bundle sets its numbers, and nothing else."""

_REFERENCE = re.compile(rb"/%b\w* \d+ 0 R|\b(\d{1,9}) (\d{1,5}) R\b" % STAMP_FONTS.encode())


class Sharing:
    """Errs toward saying that a thing is shared."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._children: dict[Ref, list[Ref]] = {}
        # Pages that list the same resources are one kind, and are followed once.
        kinds: dict[bytes, int] = {}
        self._kinds = [
            kinds.setdefault(self._listing(i), len(kinds)) for i in range(len(source.pages))
        ]
        self._sizes = Counter(self._kinds)
        self._reach = [self.reach(listing) for listing in kinds]
        self._users: dict[Ref, list[int]] = defaultdict(list)
        for kind, refs in enumerate(self._reach):
            for ref in refs:
                self._users[ref].append(kind)

    def _listing(self, index: int) -> bytes:
        listing: bytes = unparse(self._source.pages[index].get("/Resources"))
        for item in self._source.annotations.get(index, ()):
            listing += b" " + unparse(item["/AP"]) if dictionary(item, "/AP") else b""
        return listing

    def beyond(self, pages: Iterable[int]) -> set[Ref]:
        held = Counter(self._kinds[index] for index in pages)
        whole = {kind for kind, count in held.items() if count == self._sizes[kind]}
        refs = set[Ref]().union(*(self._reach[kind] for kind in held))
        return {ref for ref in refs if not whole.issuperset(self._users[ref])}

    def everything(self) -> set[Ref]:
        return set(self._users)

    def reach(self, text: bytes) -> set[Ref]:
        """All that this refers to, and so on, short of pages."""
        found: set[Ref] = set()
        pending = _references(text)
        while pending:
            if (ref := pending.pop()) not in found and ref not in self._source.index_of:
                found.add(ref)
                if ref not in self._children:
                    self._children[ref] = _references(self._spelt(ref))
                pending += self._children[ref]
        return found

    def _spelt(self, ref: Ref) -> bytes:
        number, generation, _ = ref.split()
        obj = self._source.pdf.get_object(int(number), int(generation))
        if isinstance(obj, pikepdf.Stream):
            obj = obj.stream_dict
        return obj.unparse(True) if isinstance(obj, pikepdf.Object) else b""


def _references(text: bytes) -> list[Ref]:
    return [b"%b %b R" % pair for pair in _REFERENCE.findall(text) if pair[0]]

"""Reading PDF objects from files that may hold anything under any key."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pikepdf
from pikepdf import Array, Dictionary, Name, Stream, String

Obj = Any
"""A pikepdf object or None. Which kind is known only once it has been read."""

Ref = bytes
"""An indirect reference as PDF spells it: b"12 0 R"."""

Box = tuple[float, float, float, float]

_NOTHING = Dictionary()
_MAX_ANCESTORS = 100


def dictionary(holder: Obj, *keys: str) -> Obj:
    """The dictionary at the end of these keys, or an empty one that must not be changed."""
    for key in keys:
        holder = holder.get(key)
        if not isinstance(holder, Dictionary):
            return _NOTHING
    return holder


def as_list(value: Obj) -> list[Obj]:
    """The items of an array. PDF often allows a single item in an array's place."""
    if isinstance(value, Array):
        # Ending an iteration over an array costs a C++ exception.
        return [value[at] for at in range(len(value))]
    return [] if value is None else [value]


def dictionaries(value: Obj) -> list[Obj]:
    return [item for item in as_list(value) if isinstance(item, Dictionary)]


def streams(value: Obj) -> list[Obj]:
    return [item for item in as_list(value) if isinstance(item, Stream)]


def name_of(value: Obj) -> str:
    """A name with its slash, spelt as pikepdf spells keys. Empty for anything else."""
    return bytes(value).decode(errors="surrogateescape") if isinstance(value, Name) else ""


def text_of(value: Obj) -> str:
    if not isinstance(value, String):
        return ""
    try:
        return str(value)
    except UnicodeDecodeError:
        return bytes(value).decode("utf-8-sig", errors="replace")


def ref_of(value: Obj) -> Ref:
    """Empty for a direct object."""
    return value.unparse() if isinstance(value, pikepdf.Object) and value.is_indirect else b""


def number_of(ref: Ref) -> int:
    return int(ref.partition(b" ")[0])


def unparse(value: Obj) -> bytes:
    """Also for the Python values that pikepdf gives for nulls, and for numbers in copies."""
    return Array([value]).unparse()[2:-2]


def spell(text: str | bytes) -> bytes:
    """Text as a PDF string."""
    return String(text).unparse()


def spell_name(key: str) -> bytes:
    raw = key[1:].encode(errors="surrogateescape")
    return b"/" + b"".join(b"%c" % c if bytes([c]).isalnum() else b"#%02x" % c for c in raw)


def spell_array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b" ".join(items)


def spell_name_tree(entries: dict[bytes, bytes]) -> bytes:
    pairs = (b"%b %b" % (spell(key), value) for key, value in sorted(entries.items()))
    return b"<</Names%b>>" % spell_array(pairs)


def numbers(value: Obj, count: int) -> list[float] | None:
    found = [pikepdf.as_float(item) for item in as_list(value)]
    valid = [number for number in found if number is not None]
    return valid if len(valid) == len(found) == count else None


def box_of(value: Obj) -> Box | None:
    """A rectangle, whichever two corners the file names."""
    if (found := numbers(value, 4)) is None:
        return None
    x0, y0, x1, y1 = found
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def discard(holder: Obj, *keys: str) -> None:
    for key in keys:
        if key in holder:
            del holder[key]


def assign(holder: Obj, key: str, value: Obj) -> None:
    if value is None:
        discard(holder, key)
    else:
        holder[key] = value


def inherited(field: Obj, key: str) -> Obj:
    """A form field's own value for a key, or its nearest ancestor's."""
    for _ in range(_MAX_ANCESTORS):
        value = field.get(key)
        field = field.get("/Parent")
        if value is not None or not isinstance(field, Dictionary):
            return value
    return None


def tree_entries(root: Obj, leaves: str) -> Iterator[tuple[Obj, Obj]]:
    """The pairs of a name tree (/Names) or a number tree (/Nums), even of one out of order."""
    pending, seen = [root] if root else [], pikepdf.ObjectSet()
    while pending:
        node = pending.pop()
        if seen.add(node):
            flat = as_list(node.get(leaves))
            yield from zip(flat[::2], flat[1::2], strict=False)
            pending += reversed(dictionaries(node.get("/Kids")))


class Names:
    """Keeps the names of different documents apart: total, total_2, total_3."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def claim(
        self, names: Iterable[str], numbered: Callable[[str, int], str] = "{}_{}".format
    ) -> dict[str, str]:
        """Take one document's names. Returns the new name of each that was already taken."""
        wanted = dict.fromkeys(names)
        clashes = [name for name in wanted if name in self._counts]
        self._counts.update({name: 1 for name in wanted if name not in self._counts})
        renamed = {}
        for name in clashes:
            new = name
            while new in self._counts:
                self._counts[name] += 1
                new = numbered(name, self._counts[name])
            self._counts[new] = 1
            renamed[name] = new
        return renamed

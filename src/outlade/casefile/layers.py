"""Optional content: which layers are hidden, and one list of layers for a whole output."""

from collections.abc import Iterator

import pikepdf
from pikepdf import Array, String

from outlade.casefile.copier import Copier
from outlade.casefile.objects import (
    Obj,
    Ref,
    as_list,
    dictionaries,
    dictionary,
    ref_of,
    spell,
    spell_array,
)


def hidden_layers(root: Obj) -> set[Ref]:
    """The layers that are off when the file is opened."""
    properties = dictionary(root, "/OCProperties")
    default = dictionary(properties, "/D")
    hidden = _off_in(default, dictionaries(properties.get("/OCGs")))
    for usage in dictionaries(default.get("/AS")):
        if usage.get("/Event") == "/View":
            for layer in dictionaries(usage.get("/OCGs")):
                state = dictionary(layer, "/Usage", "/View").get("/ViewState")
                if state == "/OFF":
                    hidden.add(ref_of(layer))
                elif state == "/ON":
                    hidden.discard(ref_of(layer))
    return hidden - {b""}


def _off_in(configuration: Obj, layers: list[Obj]) -> set[Ref]:
    off = set(map(ref_of, layers)) if configuration.get("/BaseState") == "/OFF" else set()
    off -= set(map(ref_of, as_list(configuration.get("/ON"))))
    return off | set(map(ref_of, as_list(configuration.get("/OFF"))))


class Layers:
    def __init__(self) -> None:
        self._all: list[Ref] = []
        self._default: dict[str, list[bytes]] = {
            key: [] for key in ("/OFF", "/Order", "/Locked", "/RBGroups", "/AS")
        }
        self._alternatives: list[bytes] = []
        self.hidden: set[Ref] = set()

    def add(self, root: Obj, copier: Copier, *, title: str | None, only_used: bool) -> None:
        """With `only_used`, call this after all else is copied: a layer's name can tell too."""
        properties = dictionary(root, "/OCProperties")
        layers = [layer for layer in dictionaries(properties.get("/OCGs")) if layer.is_indirect]
        if only_used:
            layers = [layer for layer in layers if layer.unparse() in copier.copies]
        kept = {layer.unparse(): copier.admit(layer) for layer in layers}
        if not kept:
            return

        def listed(value: Obj) -> list[bytes]:
            return [kept[ref] for ref in map(ref_of, as_list(value)) if ref in kept]

        default = dictionary(properties, "/D")
        off = _off_in(default, layers)
        self._all += kept.values()
        self.hidden |= {kept[ref] for ref in hidden_layers(root) if ref in kept}
        self._default["/OFF"] += [copy for ref, copy in kept.items() if ref in off]
        self._default["/Locked"] += listed(default.get("/Locked"))
        groups = map(listed, as_list(default.get("/RBGroups")))
        self._default["/RBGroups"] += [spell_array(group) for group in groups if group]
        order = list(_order(default.get("/Order"), kept, pikepdf.ObjectSet()))
        self._default["/Order"] += (
            [spell_array([spell(title), *order])] if title and order else order
        )
        for usage in dictionaries(default.get("/AS")):
            if members := listed(usage.get("/OCGs")):
                event, category = (copier.spell(usage.get(k)) for k in ("/Event", "/Category"))
                entry = b"<</Event %b/Category %b/OCGs%b>>"
                self._default["/AS"].append(entry % (event, category, spell_array(members)))
        for other in [] if only_used else dictionaries(properties.get("/Configs")):
            self._alternatives.append(_alternative(other, layers, copier))

    def entries(self) -> bytes:
        if not self._all:
            return b""
        lists = [key.encode() + spell_array(v) for key, v in self._default.items() if v]
        others = b"/Configs" + spell_array(self._alternatives) if self._alternatives else b""
        fields = (spell_array(self._all), b"".join(lists), others)
        return b"/OCProperties<</OCGs%b/D<</Name(Default)%b>>%b>>" % fields


def _alternative(configuration: Obj, layers: list[Obj], copier: Copier) -> bytes:
    """One document's preset must not switch on the layers of the others."""
    limited = configuration.copy()
    if configuration.get("/BaseState") != "/Unchanged":
        off = _off_in(configuration, layers)
        limited["/ON"] = Array([layer for layer in layers if ref_of(layer) not in off])
        limited["/OFF"] = Array([layer for layer in layers if ref_of(layer) in off])
        limited["/BaseState"] = pikepdf.Name.Unchanged
    return copier.spell(limited)


def _order(value: Obj, kept: dict[Ref, Ref], seen: pikepdf.ObjectSet) -> Iterator[bytes]:
    """The viewer's tree of layers, without those that are left out or headings over nothing."""
    if not isinstance(value, Array) or not seen.add(value):
        return
    for item in as_list(value):
        if ref_of(item) in kept:
            yield kept[ref_of(item)]
        elif inner := list(_order(item, kept, seen)):
            heading = [item[0].unparse(True)] if isinstance(item[0], String) else []
            yield spell_array(heading + inner)

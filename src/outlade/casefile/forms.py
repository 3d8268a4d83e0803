"""Form fields: each document's stay apart, and a part gets only those of its own pages."""

import re
from collections import defaultdict
from functools import partial

import pikepdf
from pikepdf import Array, Dictionary, String

from outlade.casefile import known_keys
from outlade.casefile.actions import rewrite_actions
from outlade.casefile.copier import HeldBack
from outlade.casefile.known_keys import keep_only
from outlade.casefile.objects import (
    Names,
    Obj,
    Ref,
    as_list,
    assign,
    dictionaries,
    dictionary,
    discard,
    inherited,
    name_of,
    ref_of,
    spell_array,
    spell_name,
    text_of,
)
from outlade.casefile.share import Share
from outlade.casefile.source import Source, is_widget
from outlade.typeset.objects import PdfFile

# Field flags, ISO 32000-2, 12.7.5.
MULTILINE, PASSWORD, PUSH_BUTTON = 1 << 12, 1 << 13, 1 << 16

_VALUES = ("/V", "/DV", "/RV", "/Opt", "/I")
_FONT_CHOICE = re.compile(rb"/[^\s/()<>\[\]{}%\0]+(?=\s+[-+.\d]+\s+Tf)")


def asks_for_appearances(root: Obj) -> bool:
    return bool(dictionary(root, "/AcroForm").get_bool("/NeedAppearances", False))


def has_flag(field: Obj, flag: int) -> bool:
    return bool(pikepdf.as_int(inherited(field, "/Ff"), 0) & flag)


class FieldTree:
    """Every field and widget of a source, whether its form lists it or only a page does."""

    def __init__(self, source: Source) -> None:
        self.fields: dict[Ref, Obj] = {}
        self.parents: dict[Ref, Ref] = {}
        listed = dictionaries(dictionary(source.root, "/AcroForm").get("/Fields"))
        widgets = [a for items in source.annotations.values() for a in items if is_widget(a)]
        for field in [*listed, *widgets]:
            self._climb(source.indirect(field))
        pending = list(self.fields.items())
        while pending:
            ref, field = pending.pop()
            for kid in dictionaries(field.get("/Kids")):
                if (
                    kid.is_indirect
                    and ref_of(kid) not in self.parents
                    and not self._is_above(kid, ref)
                ):
                    kid["/Parent"] = field
                    self.fields[ref_of(kid)] = kid
                    self.parents[ref_of(kid)] = ref
                    pending.append((ref_of(kid), kid))
        self.ranks = {ref: rank for rank, ref in enumerate(self.fields)}

    def _climb(self, field: Obj) -> None:
        while ref_of(field) not in self.fields:
            self.fields[ref_of(field)] = field
            parent = field.get("/Parent")
            is_field = isinstance(parent, Dictionary) and parent.get("/Type") != "/Page"
            if not is_field or not parent.is_indirect or self._is_above(field, ref_of(parent)):
                return
            self.parents[ref_of(field)] = ref_of(parent)
            field = parent

    def _is_above(self, field: Obj, ref: Ref) -> bool:
        return ref_of(field) in self.lineage(ref)

    def lineage(self, ref: Ref) -> list[Ref]:
        """A field, its parent, and so on up."""
        line = [ref]
        while line[-1] in self.parents:
            line.append(self.parents[line[-1]])
        return line

    def full_name(self, ref: Ref) -> list[str]:
        fields = (self.fields[step] for step in reversed(self.lineage(ref)))
        return [text_of(field["/T"]) for field in fields if "/T" in field]


class Forms:
    def __init__(self, file: PdfFile) -> None:
        self._file = file
        self._names = Names()
        self._font_names = Names()
        self._roots: list[Ref] = []
        self._fonts: list[bytes] = []
        self._asking: list[str] = []
        """The sources that leave it to the viewer to draw their fields."""
        self._undecided: list[tuple[HeldBack, bytes]] = []
        self._has_own_appearances = False

    def add(self, share: Share, tree: FieldTree, annotations: list[Obj]) -> None:
        """`annotations` are those of the selected pages, which are all being edited."""
        widgets = [item for item in annotations if is_widget(item)]
        starts = [item.unparse() for item in widgets]
        if not share.selection.partial:
            starts += [ref for ref, field in tree.fields.items() if "/Kids" not in field]
        starts = [ref for ref in starts if ref not in share.source.removed]
        kept = sorted({r for ref in starts for r in tree.lineage(ref)}, key=tree.ranks.__getitem__)
        edits = {ref: share.copier.edit(tree.fields[ref]) for ref in kept}
        roots = [ref for ref in kept if ref not in tree.parents]
        if kept:
            self._roots += [share.copier.copies[ref] for ref in roots]
            _link(tree, edits, partial=share.selection.partial)
            self._hand_down_defaults(share, [edits[ref] for ref in roots])
            self._note_appearances(share, widgets)
        holders = [*edits.values()]
        holders += [share.copier.edit(item) for item in annotations if not is_widget(item)]
        names = self._keep_names_apart(share, tree, edits)
        scope = [tree.fields[ref] for ref in roots]
        for holder in holders:
            rewrite_actions(holder, partial(_retarget, names, scope))
            if share.selection.partial and "/DR" in holder:
                _keep_own_font(holder)
        self._add_fonts(share, holders)

    def _hand_down_defaults(self, share: Share, roots: list[Obj]) -> None:
        form = dictionary(share.source.root, "/AcroForm")
        for root in roots:
            for key in ("/DA", "/Q"):
                if key in form and key not in root:
                    root[key] = form[key]

    def _keep_names_apart(
        self, share: Share, tree: FieldTree, edits: dict[Ref, Obj]
    ) -> dict[str, str]:
        """Fields of one name share one value. Returns the output's name for each field."""
        paths = {ref: tree.full_name(ref) for ref, field in edits.items() if "/T" in field}
        renamed = self._names.claim(path[0].partition(".")[0] for path in paths.values())
        share.notice_renamed("fields_renamed", "a form field", renamed)
        names = {}
        for ref, path in paths.items():
            first, dot, rest = ".".join(path).partition(".")
            names[first + dot + rest] = new = renamed.get(first, first) + dot + rest
            if first in renamed and len(path) == 1:
                edits[ref]["/T"] = String(new)
        return names

    def _add_fonts(self, share: Share, holders: list[Obj]) -> None:
        """The fonts in which a viewer draws what is typed, under names that do not clash."""
        fonts = dictionary(share.source.root, "/AcroForm", "/DR", "/Font")
        styled = [holder for holder in holders if isinstance(holder.get("/DA"), String)]
        if not fonts or not styled:
            return
        chosen = {name for holder in styled for name in _FONT_CHOICE.findall(bytes(holder["/DA"]))}
        keys = {name: _key(name) for name in chosen}
        used = {
            key for key in fonts if not share.selection.partial or key in {*keys.values(), "/ZaDb"}
        }
        renamed = self._font_names.claim(sorted(used))
        for key in sorted(used):
            font = share.copier.spell(fonts[key]) if key in fonts else b"null"
            self._fonts.append(b"%b %b" % (spell_name(renamed.get(key, key)), font))
        spelt = {name: spell_name(renamed[key]) for name, key in keys.items() if key in renamed}
        for holder in styled if spelt else ():
            style = _FONT_CHOICE.sub(lambda m: spelt.get(m[0], m[0]), bytes(holder["/DA"]))
            holder["/DA"] = String(style)

    def _note_appearances(self, share: Share, widgets: list[Obj]) -> None:
        if not asks_for_appearances(share.source.root):
            self._has_own_appearances |= any("/AP" in widget for widget in widgets)
            return
        self._asking.append(share.source.name)
        for widget in widgets:
            # The appearances of a box or radio button also name its states, so those stay.
            has_states = inherited(widget, "/FT") == "/Btn" and not has_flag(widget, PUSH_BUTTON)
            if "/AP" in widget and not has_states:
                stale = share.source.indirect(dictionary(widget, "/AP"))
                share.copier.edit(widget)["/AP"] = stale
                entry = b" /AP " + share.copier.admit(stale)
                self._undecided.append((share.copier.hold_back(widget), entry))

    @property
    def redrawn(self) -> list[str]:
        """The sources whose request to draw all fields anew would spoil other sources' fields.

        It is left out then. Their own fields get no appearance, which asks for just those.
        """
        return self._asking if self._has_own_appearances else []

    def entries(self) -> bytes:
        for widget, entry in self._undecided:
            widget.write(widget.text.replace(entry, b"") if self.redrawn else widget.text)
        if not self._roots and not self._fonts:
            return b""
        asks = b"/NeedAppearances true" if self._asking and not self.redrawn else b""
        fields = (spell_array(self._roots), b" ".join(self._fonts), asks)
        return b"/AcroForm %d 0 R" % self._file.add(b"<</Fields%b/DR<</Font<<%b>>>>%b>>" % fields)


def _link(tree: FieldTree, edits: dict[Ref, Obj], *, partial: bool) -> None:
    kids: dict[Ref, list[Obj]] = defaultdict(list)
    for ref, edit in edits.items():
        parent = tree.parents.get(ref)
        assign(edit, "/Parent", tree.fields[parent] if parent else None)
        if parent:
            kids[parent].append(tree.fields[ref])
    for ref, found in kids.items():
        listed = {ref_of(kid): at for at, kid in enumerate(as_list(tree.fields[ref].get("/Kids")))}
        found.sort(key=lambda kid: listed.get(ref_of(kid), len(listed)))
        edits[ref]["/Kids"] = Array(found)
    if partial:
        for ref, edit in edits.items():
            keep_only(edit, known_keys.ANNOTATION_OR_FIELD)
            _withhold_values(tree.fields[ref], edit, kids.get(ref, []))


def _withhold_values(field: Obj, edit: Obj, kids: list[Obj]) -> None:
    """A value moves down to the field that shows it, away from a parent that other pages share."""
    if not kids:
        discard(edit, "/Kids")
    all_kids = dictionaries(field.get("/Kids"))
    is_cut = len(kids) < len(all_kids)
    if kids and all("/T" in kid for kid in kids):
        discard(edit, *_VALUES, *(("/TU", "/TM") if is_cut else ()))
        return
    if "/T" in field:
        for key in _VALUES:
            assign(edit, key, inherited(field, key))
    if kids and is_cut and inherited(field, "/FT") == "/Btn":
        states = {state for kid in kids for state in dictionary(kid, "/AP", "/N")}
        for key in ("/V", "/DV"):
            if key in edit and name_of(edit[key]) not in states:
                edit[key] = pikepdf.Name.Off
        present = set(map(ref_of, kids))
        options = zip(as_list(edit.get("/Opt")), all_kids, strict=False)
        mine = [option for option, kid in options if ref_of(kid) in present]
        assign(edit, "/Opt", Array(mine) if mine else None)


def _key(name: bytes) -> str:
    """A name in a field's style, as a key of its fonts."""
    plain = re.sub(rb"#([0-9a-fA-F]{2})", lambda match: bytes.fromhex(match[1].decode()), name)
    return plain.decode(errors="surrogateescape")


def _keep_own_font(field: Obj) -> None:
    """Some fields have resources of their own, which may be a list of the whole file's."""
    style = pikepdf.as_bytes(inherited(field, "/DA"), b"")
    chosen = set(map(_key, _FONT_CHOICE.findall(style)))
    fonts = dictionary(field, "/DR", "/Font").copy()
    keep_only(fonts, frozenset(chosen))
    field["/DR"] = Dictionary(Font=fonts)


def _retarget(names: dict[str, str], roots: list[Obj], action: Obj) -> Obj:
    """Actions name fields: they get the new names, and none of a field that was left out."""
    key = {"/ResetForm": "/Fields", "/Hide": "/T"}.get(name_of(action.get("/S")))
    if key is None:
        return action
    targets = [
        String(names[text_of(target)]) if isinstance(target, String) else target
        for target in as_list(action.get(key))
        if not isinstance(target, String) or text_of(target) in names
    ]
    if key == "/Fields" and (key not in action or action.get_int("/Flags", 0) & 1):
        # "Every field" means this document's.
        spared = {text_of(t) if isinstance(t, String) else ref_of(t) for t in targets}
        if spared:
            action[key] = Array(targets)
            return action
        discard(action, "/Flags")
        targets = roots
    action[key] = Array(targets)
    return action if targets else None

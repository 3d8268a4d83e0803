"""The tag tree, from which a screen reader takes a document's structure and order."""

from functools import cached_property
from itertools import count

import pikepdf
from pikepdf import Array, Dictionary, String

from outlade.casefile.copier import NULL
from outlade.casefile.objects import (
    Names,
    Obj,
    Ref,
    as_list,
    dictionaries,
    dictionary,
    name_of,
    ref_of,
    spell,
    spell_array,
    spell_name,
    spell_name_tree,
    tree_entries,
    unparse,
)
from outlade.casefile.share import Share
from outlade.casefile.source import Source
from outlade.casefile.tag_tree import Renames, Selected, TagTree, id_of, select
from outlade.typeset.objects import PdfFile


class SourceTags:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.root = dictionary(source.root, "/StructTreeRoot")
        self.parents = {
            pikepdf.as_int(key): value
            for key, value in tree_entries(dictionary(self.root, "/ParentTree"), "/Nums")
        }
        self.ids = {
            pikepdf.as_bytes(key, b"").decode("latin-1"): value
            for key, value in tree_entries(dictionary(self.root, "/IDTree"), "/Names")
        }

    @cached_property
    def tree(self) -> TagTree:
        """Read only if elements must be left out or changed."""
        return TagTree(self._source, self.root)


class Tags:
    def __init__(self, file: PdfFile) -> None:
        self._file = file
        self.keys = count()
        self._root = self._document = 0
        self._tops: list[tuple[Ref, list[Ref]]] = []
        """Each source's first page and top elements."""
        self._maps: dict[str, dict[str, bytes]] = {"/RoleMap": {}, "/ClassMap": {}}
        self._names = {key: Names() for key in ("/RoleMap", "/ClassMap", "/IDTree")}
        self._ids: dict[bytes, Ref] = {}
        self._namespaces: list[bytes] = []
        self._gathered: set[Ref] = set()
        self.parents: dict[int, bytes] = {}

    def add(self, share: Share, tags: SourceTags, annotations: set[Ref]) -> None:
        """Admit the elements. `annotations` are those that the output holds."""
        source, copier = share.source, share.copier
        self._root = self._root or self._file.reserve()
        holder = self._root if share.title is None else self._file.reserve()
        all_pages = len(share.pages) == len(source.pages)
        renames = Renames(
            self._clashes(tags, "/RoleMap"),
            self._clashes(tags, "/ClassMap"),
            self._names["/IDTree"].claim(() if share.selection.partial else tags.ids),
        )
        untouched = all_pages and not source.removed and not source.removed_marks
        if untouched and not (renames.roles or renames.classes or renames.ids):
            tops = [source.indirect(top) for top in dictionaries(tags.root.get("/K"))]
            selected = None
        else:
            selected = select(share, tags.tree, annotations, renames)
            tops = selected.tops
        parent = copier.stand_in(b"%d 0 R" % holder)
        for top in tops:
            copier.edit(top)["/P"] = parent
        refs = [copier.admit(top) for top in tops]
        if share.title is not None:
            refs = [self._gather(share, holder, refs)]
        self._tops.append((copier.copies[source.refs[share.selection.pages[0]]], refs))
        self._add_maps(share, tags, renames, selected if share.selection.partial else None)
        self._add_ids(share, tags, renames, selected.edits if selected else None)
        self._namespaces += map(copier.spell, dictionaries(tags.root.get("/Namespaces")))

    def _gather(self, share: Share, number: int, kids: list[Ref]) -> Ref:
        self._document = self._document or self._file.reserve()
        language = share.source.root.get("/Lang")
        entries = b"/Lang" + language.unparse(True) if isinstance(language, String) else b""
        fields = (self._document, spell(share.title or ""), spell_array(kids), entries)
        self._file.add(b"<</Type/StructElem/S/Part/P %d 0 R/T%b/K%b%b>>" % fields, number)
        self._gathered.add(b"%d 0 R" % number)
        return b"%d 0 R" % number

    def _clashes(self, tags: SourceTags, key: str) -> dict[str, str]:
        """New names for the roles or classes that an earlier document defines otherwise."""
        known = self._maps[key]
        own = {name: unparse(value) for name, value in dictionary(tags.root, key).items()}
        differing = [n for n, text in own.items() if known.get(n) != text or b" R" in text]
        return self._names[key].claim(differing)

    def _add_maps(
        self, share: Share, tags: SourceTags, renames: Renames, only_for: Selected | None
    ) -> None:
        for key, renamed in (("/RoleMap", renames.roles), ("/ClassMap", renames.classes)):
            own = dict(dictionary(tags.root, key).items())
            used = _used_names(key, own, only_for) if own and only_for else own
            for name, value in own.items():
                if name in used:
                    text = share.copier.spell(value)
                    if name_of(value) in renamed:
                        text = spell_name(renamed[name_of(value)])
                    self._maps[key].setdefault(renamed.get(name, name), text)

    def _add_ids(
        self, share: Share, tags: SourceTags, renames: Renames, edits: list[Obj] | None
    ) -> None:
        if edits is None:
            listed = {name.encode("latin-1"): element for name, element in tags.ids.items()}
        else:
            old = {new: name for name, new in renames.ids.items()}
            names = [id_of(edit["/ID"]) for edit in edits if "/ID" in edit]
            listed = {name.encode("latin-1"): tags.ids.get(old.get(name, name)) for name in names}
        self._ids |= {key: share.copier.spell(e) for key, e in listed.items() if e is not None}

    def add_parents(self, share: Share, tags: SourceTags) -> None:
        """Map what was copied back to its elements. Copying those can turn up more."""
        copier = share.copier

        def element(value: Obj) -> bytes:
            # This map can name elements that the tree does not, whose pages nobody knows.
            known = copier.copies.get(ref_of(value))
            return known or (NULL if share.selection.partial else copier.spell(value))

        keys, done = copier.tag_keys, 0
        while done < len(keys):
            for old, new in list(keys.items())[done:]:
                value = tags.parents.get(old)
                if isinstance(value, Array):
                    text = spell_array(map(element, as_list(value)))
                    self.parents[new] = b"%d 0 R" % self._file.add(text)
                elif isinstance(value, Dictionary):
                    self.parents[new] = element(value)
                done += 1
            share.copier.drain()

    def entries(self, positions: dict[Ref, int]) -> bytes:
        if not self._root:
            return b""
        self._tops.sort(key=lambda top: positions[top[0]])
        kids = [ref for _, refs in self._tops for ref in refs]
        if self._document:
            gathered = [ref for ref in kids if ref in self._gathered]
            fields = (self._root, spell_array(gathered))
            self._file.add(b"<</Type/StructElem/S/Document/P %d 0 R/K%b>>" % fields, self._document)
            kids = [*(ref for ref in kids if ref not in self._gathered), b"%d 0 R" % self._document]
        numbered = spell_array(b"%d %b" % entry for entry in sorted(self.parents.items()))
        body = b"/K%b/ParentTree %d 0 R/ParentTreeNextKey %d" % (
            spell_array(kids),
            self._file.add(b"<</Nums%b>>" % numbered),
            next(self.keys),
        )
        for key, known in self._maps.items():
            pairs = b" ".join(b"%b %b" % (spell_name(name), text) for name, text in known.items())
            body += b"%b<<%b>>" % (key.encode(), pairs) if known else b""
        body += b"/IDTree" + spell_name_tree(self._ids) if self._ids else b""
        body += b"/Namespaces" + spell_array(self._namespaces) if self._namespaces else b""
        self._file.add(b"<</Type/StructTreeRoot%b>>" % body, self._root)
        return b"/StructTreeRoot %d 0 R/MarkInfo<</Marked true>>" % self._root


def _used_names(key: str, defined: dict[str, Obj], selected: Selected) -> set[str]:
    """Of the roles or classes that a source defines, those that a part needs."""
    if key == "/ClassMap":
        return {name_of(name) for edit in selected.edits for name in as_list(edit.get("/C"))}
    used, pending = set(), list(selected.roles)
    while pending:
        if (role := pending.pop()) in defined and role not in used:
            used.add(role)
            pending.append(name_of(defined[role]))
    return used

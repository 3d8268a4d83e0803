"""Writes one PDF from the pages of sources, each of which can be closed once it is added."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

from pikepdf import Array, Stream, String

from outlade.casefile import known_keys
from outlade.casefile.actions import follow_attachments, rewrite_actions, stays_within, target_of
from outlade.casefile.attachments import Attachments
from outlade.casefile.cleaning import describe_pages
from outlade.casefile.copier import Copier
from outlade.casefile.facts import Expected, ExpectedPage, annotation_facts, geometry_of
from outlade.casefile.forms import Forms, asks_for_appearances
from outlade.casefile.glyphs import drop_unused_glyphs
from outlade.casefile.jbig2 import without_shared_symbols
from outlade.casefile.known_keys import keep_only
from outlade.casefile.labels import Label, runs
from outlade.casefile.layers import Layers
from outlade.casefile.navigation import Navigation
from outlade.casefile.objects import (
    Box,
    Obj,
    Ref,
    assign,
    box_of,
    dictionaries,
    number_of,
    ref_of,
    spell,
    spell_array,
    unparse,
)
from outlade.casefile.prepared import Prepared
from outlade.casefile.resources import has_only_fonts
from outlade.casefile.share import Selection, Share
from outlade.casefile.source import is_widget
from outlade.casefile.tags import Tags
from outlade.evidence.manifest import Notice
from outlade.typeset.objects import PdfFile


class Assembly:
    def __init__(self, write: Callable[[bytes], object]) -> None:
        self.file = PdfFile(write)
        self.notices: list[Notice] = []
        self.pages: list[list[ExpectedPage]] = []
        """For each source, in the order in which they were added."""
        self._page_tree = self.file.reserve()
        self._checksums: dict[int, int] = {}
        self._navigation = Navigation(self.file)
        self._forms = Forms(self.file)
        self._tags = Tags(self.file)
        self._layers = Layers()
        self._attachments = Attachments()
        self._threads: list[bytes] = []
        self._shared: dict[str, dict[object, bytes]] = {"/Lang": {}, "/OutputIntents": {}}
        self._viewer_drawn: dict[Ref, list[Box]] = {}
        self._needs_pdf_2 = False

    def begin(self, prepared: Prepared, selection: Selection, title: str | None = None) -> Share:
        """The caller may still draw on the source's pages before it calls `add`."""
        source = prepared.source
        withheld = prepared.never_by_reference
        if selection.partial:
            withheld = prepared.of_any_page
        elif source.removed or source.removed_marks or len(selection.pages) < len(source.pages):
            withheld = prepared.with_elements
        prunes = selection.partial or "hidden" in source.findings
        common = set[Ref]()
        if source.findings.get("hidden"):
            common = prepared.sharing.everything()
        elif selection.partial:
            common = prepared.sharing.beyond(selection.pages)
        copier = Copier(
            source,
            self.file,
            self._checksums,
            withheld=withheld,
            tag_keys=self._tags.keys if prepared.tags else None,
            prepare=prepared.pruner.prune if prunes else None,
            recode=partial(without_shared_symbols, source.name, common) if common else None,
        )
        return Share(source, selection, copier, frozenset(selection.pages), title, prunes, common)

    def add(self, prepared: Prepared, share: Share) -> list[str]:
        """Write the share. Returns the keys of its attachments in the output."""
        source, copier = share.source, share.copier
        source.require_content(share.selection.pages)
        attached = self._attachments.add(share, prepared.attachments)
        if any(old != new for old, new in attached.items()):
            bookmarks = (item.node for item in prepared.navigation.items)
            for holder in chain(bookmarks, *source.annotations.values()):
                rewrite_actions(holder, partial(follow_attachments, attached))
        annotations = self._add_pages(prepared, share)
        redrawn = set[int | None]()
        if share.common or (share.selection.partial and prepared.pruner.met_type3):
            redrawn |= drop_unused_glyphs(share, prepared)
        every_annotation = [item for items in annotations.values() for item in items]
        if every_annotation or prepared.fields.fields:
            self._forms.add(share, prepared.fields, every_annotation)
        self._navigation.add(share, prepared.navigation)
        if prepared.tags:
            self._tags.add(share, prepared.tags, set(map(ref_of, every_annotation)))
        self._add_catalog_entries(share)
        copier.drain()
        if prepared.tags:
            self._tags.add_parents(share, prepared.tags)
        if "/OCProperties" in source.root:
            self._layers.add(source.root, copier, title=share.title, only_used=share.prunes)
            copier.drain()
        # Where a picture was rebuilt, equal objects prove too little.
        redrawn |= {
            i for f in ("signed", "hidden", "rewritten") for i in source.findings.get(f, ())
        }
        redrawn.update(share.pages if copier.changed_a_stream else ())
        repaired = source.is_damaged()
        self.pages.append(
            [
                self._expect(prepared, share, i, annotations.get(i, []), i in redrawn, repaired)
                for i in share.selection.pages
            ]
        )
        self.notices += share.notices
        return list(attached.values())

    def _add_pages(self, prepared: Prepared, share: Share) -> dict[int, list[Obj]]:
        source, copier, selection = share.source, share.copier, share.selection
        parent = copier.stand_in(b"%d 0 R" % self._page_tree)
        # An output has one output intent, so each page takes its own document's along.
        intents = source.root.get("/OutputIntents") if share.title is not None else None
        annotations, with_dead_links = {}, []
        for index in selection.pages:
            page = source.pages[index]
            # Fonts that no other page lists say nothing of other pages, shown or not.
            if share.prunes and (share.common or not selection.partial or not has_only_fonts(page)):
                prepared.pruner.prune(page, source.annotations.get(index, ()))
            edit = copier.edit(page)
            edit["/Parent"] = parent
            if intents is not None and "/OutputIntents" not in edit:
                edit["/OutputIntents"] = intents
            if selection.partial:
                _keep_to_itself(share, edit)
                for stream in source.contents[index]:
                    copier.allow(stream)
            if index in source.annotations:
                kept = annotations[index] = _add_annotations(share, index)
                assign(edit, "/Annots", Array(kept) if kept else None)
                with_dead_links += [index] * (len(kept) < len(source.annotations[index]))
        if with_dead_links and selection.partial:
            where = describe_pages(with_dead_links)
            share.notice("links_removed", f"links to pages of other parts were removed{where}")
        return annotations

    def _add_catalog_entries(self, share: Share) -> None:
        root, copier = share.source.root, share.copier
        self._needs_pdf_2 |= share.source.pdf.pdf_version >= "2" or root.get("/Version") == "/2.0"
        if "/Threads" in root and not share.selection.partial:
            self._threads += map(copier.spell, dictionaries(root["/Threads"]))
        if isinstance(language := root.get("/Lang"), String):
            self._shared["/Lang"].setdefault(bytes(language), language.unparse(True))
        intents = dictionaries(root.get("/OutputIntents"))
        identity = tuple(map(_identify_intent, intents))
        if identity not in self._shared["/OutputIntents"]:
            spelt = spell_array(map(copier.spell, intents)) if intents else b""
            self._shared["/OutputIntents"][identity] = spelt

    def _expect(
        self,
        prepared: Prepared,
        share: Share,
        index: int,
        annotations: list[Obj],
        redrawn: bool,
        repaired: bool,
    ) -> ExpectedPage:
        source, copies = share.source, share.copier.copies
        page, ref = source.pages[index], copies[source.refs[index]]
        if annotations and asks_for_appearances(source.root):
            rects = [box_of(item.get("/Rect")) for item in annotations if is_widget(item)]
            self._viewer_drawn[ref] = [rect for rect in rects if rect]
        key = page.get_int("/StructParents") if prepared.tags else None
        return ExpectedPage(
            ref,
            len(self.pages),
            index,
            geometry_of(page),
            [self._checksums[number_of(copies[s.unparse()])] for s in source.contents[index]],
            [
                annotation_facts(item, lambda target: copies.get(target, b""))
                for item in annotations
            ],
            bool(prepared.tags and isinstance(prepared.tags.parents.get(key), Array)),
            source.changed_areas.get(index, []),
            index not in source.findings.get("notes_removed", ()),
            redrawn,
            repaired,
        )

    def finish(
        self, pages: Sequence[ExpectedPage], labels: list[Label] | None, identity: bytes
    ) -> Expected:
        """`pages` are all that were added, in the output's order."""
        kids = spell_array(page.ref for page in pages)
        self.file.add(b"<</Type/Pages/Count %d/Kids%b>>" % (len(pages), kids), self._page_tree)
        positions = {page.ref: position for position, page in enumerate(pages)}
        names = self._navigation.names() + self._attachments.names()
        entries = [
            b"/Type/Catalog/Pages %d 0 R" % self._page_tree,
            b"/Version/2.0" if self._needs_pdf_2 else b"",
            b"/Names<<%b>>" % names if names else b"",
            b"/PageLabels<</Nums%b>>" % _spell_labels(labels) if labels else b"",
            b"/Threads" + spell_array(self._threads) if self._threads else b"",
            self._navigation.entries(positions),
            self._forms.entries(),
            self._tags.entries(positions),
            self._layers.entries(),
            self._attachments.entries(),
        ]
        for key, values in self._shared.items():
            agreed = list(values.values())
            entries += (
                [b"%b %b" % (key.encode(), agreed[0])] if len(agreed) == 1 and agreed[0] else []
            )
        self.file.finish(b"<<%b>>" % b"".join(entries), identity)
        for name in self._forms.redrawn:
            words = "only its own form fields, not the bundle's, are drawn anew by a viewer"
            self.notices.append(Notice("form_redrawn", f"{name}: {words}."))
        if self._forms.redrawn:
            drawn = self._viewer_drawn
            pages = [
                p._replace(changed_areas=p.changed_areas + drawn.get(p.ref, [])) for p in pages
            ]
        return Expected(
            list(pages),
            self._checksums,
            labels,
            self._navigation.bookmark_count,
            self._navigation.destination_pages,
            self._attachments.listed,
            self._layers.hidden,
        )


def _keep_to_itself(share: Share, page: Obj) -> None:
    keep_only(page, known_keys.PAGE)
    if "/AA" in page:
        rewrite_actions(page, partial(stays_within, share.source, share.pages, fields=False))


def _add_annotations(share: Share, index: int) -> list[Obj]:
    """Those of a page, without links to pages that the output lacks."""
    source, copier = share.source, share.copier
    within = partial(stays_within, source, share.pages, fields=True)
    all_pages = len(share.pages) == len(source.pages)
    on_page = set() if all_pages else set(map(ref_of, source.annotations[index]))
    kept = []
    for item in source.annotations[index]:
        if not all_pages and _leads_away(share, item, on_page):
            source.changed_areas[index] += filter(None, [box_of(item.get("/Rect"))])
            continue
        edit = copier.edit(item)
        if "/P" in edit:
            edit["/P"] = source.pages[index]
        if item.get("/Subtype") == "/FileAttachment" and ref_of(item.get("/FS")):
            copier.allow(item["/FS"])
        if share.selection.partial:
            rewrite_actions(edit, within)
            keep_only(edit, known_keys.ANNOTATION_OR_FIELD)
        kept.append(item)
    return kept


def _leads_away(share: Share, annotation: Obj, on_page: set[Ref]) -> bool:
    kind = annotation.get("/Subtype")
    if kind == "/Popup":
        return "/Parent" in annotation and ref_of(annotation["/Parent"]) not in on_page
    target = share.source.index_of.get(target_of(annotation)) if kind == "/Link" else None
    return target is not None and target not in share.pages


def _identify_intent(intent: Obj) -> tuple[bytes, int]:
    profile = intent.get("/DestOutputProfile")
    data = profile.read_raw_bytes() if isinstance(profile, Stream) else b""
    return unparse(intent.get("/S")), zlib.crc32(data)


def _spell_labels(labels: list[Label]) -> bytes:
    entries = []
    for index, (prefix, style, number) in runs(labels):
        entry = b"/P" + spell(prefix) if prefix else b""
        entry += b"/S/%b/St %d" % (style.encode(), number) if style else b""
        entries.append(b"%d<<%b>>" % (index, entry))
    return spell_array(entries)

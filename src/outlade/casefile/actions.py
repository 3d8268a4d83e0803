"""Actions and destinations on links, fields and bookmarks."""

import re
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin

import pikepdf
from pikepdf import Array

from outlade.casefile.objects import (
    Obj,
    Ref,
    assign,
    dictionaries,
    dictionary,
    discard,
    name_of,
    ref_of,
    text_of,
)
from outlade.casefile.source import Source

Rewrite = Callable[[Obj], Obj]
"""Given a copy of one action, returns it, changed or not, or None to drop it."""

# A submitted form would also send the values of every other document in the bundle.
_ACTIVE = {"/JavaScript", "/Launch", "/SubmitForm", "/ImportData", "/RichMediaExecute"}
_SELF_CONTAINED = {"/URI", "/GoToR", "/Named", "/SetOCGState", "/Sound", "/Rendition", "/Trans"}
_ON_FIELDS = {"/ResetForm", "/Hide"}
_SCRIPT = "javascript:"
# Browsers skip these in an address.
_IGNORED = re.compile(r"[\x00-\x20]")


def rewrite_actions(holder: Obj, rewrite: Rewrite) -> None:
    """Pass each action of an annotation, field, page or bookmark through `rewrite`."""
    for key in ("/A", "/PA"):
        if key in holder:
            assign(holder, key, _rewrite_chain(holder[key], rewrite))
    if "/AA" in holder:
        events = dictionary(holder, "/AA").copy()
        for event, first in events.items():
            assign(events, event, _rewrite_chain(first, rewrite))
        assign(holder, "/AA", events if len(events) else None)


def _rewrite_chain(first: Obj, rewrite: Rewrite) -> Obj:
    kept = []
    pending, seen = dictionaries(first)[::-1], pikepdf.ObjectSet()
    while pending:
        action = pending.pop()
        if seen.add(action):
            pending += reversed(dictionaries(action.get("/Next")))
            single = action.copy()
            discard(single, "/Next")
            if (single := rewrite(single)) is not None:
                kept.append(single)
    if len(kept) > 1:
        kept[0]["/Next"] = Array(kept[1:])
    return kept[0] if kept else None


def settle(source: Source, holder: Obj, page: int | None) -> None:
    """Drop scripts, and point destinations straight at their pages, where no name can clash."""
    if "/Dest" in holder:
        assign(holder, "/Dest", source.destination(holder["/Dest"]))
    rewrite_actions(holder, partial(_settle_action, source, page))


def _settle_action(source: Source, page: int | None, action: Obj) -> Obj:
    kind = name_of(action.get("/S"))
    address = text_of(action.get("/URI"))
    if kind in _ACTIVE or "/JS" in action or _IGNORED.sub("", address).lower().startswith(_SCRIPT):
        source.findings["scripted"].add(page)
        return None
    if kind == "/GoTo":
        discard(action, "/SD")
        assign(action, "/D", source.destination(action.get("/D")))
        return action if "/D" in action else None
    if address and (base := text_of(dictionary(source.root, "/URI").get("/Base"))):
        # An output can have only one base, so each address takes its own along.
        with suppress(ValueError):
            action["/URI"] = urljoin(base, address).encode()
    return action


def follow_attachments(keys: Mapping[str, str], action: Obj) -> Obj:
    """A Rewrite by which a link into an attachment finds it under its key in the output."""
    target = dictionary(action, "/T")
    if action.get("/S") == "/GoToE" and (key := text_of(target.get("/N"))) in keys:
        action["/T"] = target.copy()
        action["/T"]["/N"] = keys[key]
    return action


def target_of(holder: Obj) -> Ref:
    """The page that a settled link or bookmark leads to. Empty if there is none."""
    destination = holder.get("/Dest")
    if destination is None and dictionary(holder, "/A").get("/S") == "/GoTo":
        destination = holder["/A"].get("/D")
    return ref_of(destination[0]) if isinstance(destination, Array) and len(destination) else b""


def stays_within(source: Source, pages: Container[int], action: Obj, *, fields: bool) -> Obj:
    """A Rewrite for a part. With `fields`, actions on fields pass, to be dealt with by the form."""
    kind = name_of(action.get("/S"))
    if kind == "/GoTo":
        return action if source.index_of[action["/D"][0].unparse()] in pages else None
    return action if kind in _SELF_CONTAINED or (fields and kind in _ON_FIELDS) else None

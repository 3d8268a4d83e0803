"""What one source gives to one output."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from outlade.casefile.copier import Copier
from outlade.casefile.objects import Ref
from outlade.casefile.source import Source
from outlade.evidence.manifest import Notice


@dataclass(frozen=True)
class Selection:
    pages: Sequence[int]
    """Indexes, ascending."""
    partial: bool = False
    """Whether other pages exist of which the output must hold nothing."""
    whole: Container[int] = ()
    """In a partial selection, the pages of the documents that it holds entirely."""
    attachments: Container[str] | None = None
    """Which of the source's attachments go along. None means all."""


@dataclass(frozen=True)
class Share:
    source: Source
    selection: Selection
    copier: Copier
    pages: frozenset[int]
    title: str | None
    """What the source's bookmarks, layers and tags are gathered under, if anything."""
    prunes: bool
    """Whether resources and layers are cut down to those that its pages draw."""
    common: set[Ref]
    """The resources that may also serve what is left out: other pages, or hidden layers."""
    notices: list[Notice] = field(default_factory=list)

    def notice(self, code: str, words: str) -> None:
        self.notices.append(Notice(code, f"{self.source.name}: {words}."))

    def notice_renamed(self, code: str, what: str, renamed: dict[str, str]) -> None:
        shown = [f"{old} is now {new}" for old, new in list(renamed.items())[:5]]
        more = f", and {len(renamed) - 5:,} more" if len(renamed) > 5 else ""
        if renamed:
            self.notice(
                code, f"an earlier document has {what} of the same name: {', '.join(shown)}{more}"
            )

"""Chooses orientation, font size and column widths from what the columns hold.

Widths are in thousandths of the font size, and leave out the padding.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from math import sqrt
from typing import NamedTuple

from outlade.report.fields import ROW_NUMBER, Field
from outlade.report.look import MARGIN, PADDING
from outlade.report.survey import Measure
from outlade.typeset.bulk import LONGEST_WHOLE_WORD

_NARROWEST = 2_000
# Room for the widest thing that cannot be broken, a character spelled [U+10FFFF].
_NARROWEST_TEXT = 6_000
_SHORT_TEXT = 24_000
_SQUEEZED_TEXT = 11_000
_LABEL_LINES = 3
_PARTS_SIZE = 8
_KEY_SHARE = 0.3
_WIDEST_GAP = 2_500


class Need(NamedTuple):
    """A column's width when it is squeezed, when it reads well, and when nothing wraps."""

    least: int
    good: int
    full: int
    weight: float


Part = dict[Field, int]
"""Columns that stand side by side, with their widths."""


class Layout(NamedTuple):
    page: tuple[float, float]
    size: float
    parts: list[Part]
    keys: Sequence[Field] = ()
    """The columns that lead each of several parts."""


# Whether the page is turned, the font size, and which width every column must get.
_CHOICES: tuple[tuple[bool, float, Callable[[Need], int]], ...] = (
    (False, 9, lambda need: need.full),
    (False, 8, lambda need: need.good),
    (True, 8, lambda need: need.good),
    (True, 8, lambda need: need.least),
    (True, 7, lambda need: need.least),
)


def need_of(field: Field, measure: Measure, label: int, label_word: int, total: int) -> Need:
    """`label` is the width of the heading on one line, and `total` that of the last row's cell."""
    if not field.wraps:
        good = least = measure.widest
    else:
        # A block of text takes the least room when its width grows with the root of its length.
        block = max(_SHORT_TEXT, int(70 * sqrt(measure.mean)))
        good = max(measure.word, measure.usual if measure.usual <= _SHORT_TEXT else block)
        good = min(max(good, _NARROWEST_TEXT), measure.widest, LONGEST_WHOLE_WORD)
        least = min(good, max(_SQUEEZED_TEXT, good * 6 // 10))
    floor = max(_NARROWEST, min(label_word, _SHORT_TEXT), label // _LABEL_LINES, total)
    least, good = (min(max(width, floor), LONGEST_WHOLE_WORD) for width in (least, good))
    return Need(least, good, max(good, measure.widest, label, total), sqrt(measure.mean + 1))


def choose_layout(
    paper: tuple[float, float],
    fields: Sequence[Field],
    keys: Sequence[Field],
    needs: Mapping[Field, Need],
) -> Layout:
    """`keys` lead every part, if the columns must be dealt out over several."""
    turned = paper[1], paper[0]
    for turn, size, wanted in _CHOICES:
        page = turned if turn else paper
        widths = {field: wanted(needs[field]) for field in fields}
        if _span(widths) <= _room(page, size):
            return Layout(page, size, [_spread(widths, needs, _room(page, size))])
    room = _room(turned, _PARTS_SIZE)
    lead = {key: min(needs[key].good, int(room * _KEY_SHARE)) for key in keys}
    others = {field: needs[field].good for field in fields if field not in (*keys, ROW_NUMBER)}
    groups = _even_groups(others, room - _span(lead))
    parts = [_spread(lead | group, needs, room) for group in groups]
    return Layout(turned, _PARTS_SIZE, parts, keys)


def left_edges(part: Part, room: int) -> list[int]:
    """Where each column's text starts. What the widths leave over goes between the columns."""
    gap = 2 * PADDING + (room - _span(part)) // max(len(part) - 1, 1)
    return list(accumulate((width + gap for width in part.values()), initial=PADDING))[:-1]


def _room(page: tuple[float, float], size: float) -> int:
    return int((page[0] - 2 * MARGIN) * 1000 / size)


def _span(widths: Part) -> int:
    return sum(widths.values()) + 2 * PADDING * len(widths)


def _even_groups(widths: Part, room: int) -> list[Part]:
    """As few groups as fit, and as alike in width as that allows."""
    groups = _groups(widths, room)
    for percent in range(95, 45, -5):
        tighter = _groups(widths, room * percent // 100)
        if len(tighter) > len(groups):
            break
        groups = tighter
    return groups


def _groups(widths: Part, room: int) -> list[Part]:
    groups: list[Part] = [{}]
    for field, width in widths.items():
        if groups[-1] and _span(groups[-1] | {field: width}) > room:
            groups.append({})
        groups[-1][field] = width
    return groups


def _spread(widths: Part, needs: Mapping[Field, Need], room: int) -> Part:
    """Hands out the spare room: to read well, to wrap less, to the gaps, then to all alike."""
    widths = _grow(widths, {field: needs[field].good for field in widths}, needs, room)
    widths = _grow(widths, {field: needs[field].full for field in widths}, needs, room)
    gaps = _WIDEST_GAP * (len(widths) - 1)
    spare = max(room - _span(widths) - gaps, 0) // len(widths)
    return {field: width + spare for field, width in widths.items()}


def _grow(widths: Part, goals: Part, needs: Mapping[Field, Need], room: int) -> Part:
    """Each column gets a share by its weight. What one does not need goes to the others."""
    grown = dict(widths)
    waiting = sorted(widths, key=lambda field: (goals[field] - widths[field]) / needs[field].weight)
    for index, field in enumerate(waiting):
        share = needs[field].weight / sum(needs[other].weight for other in waiting[index:])
        lacking = max(goals[field] - widths[field], 0)
        grown[field] += min(lacking, int((room - _span(grown)) * share))
    return grown

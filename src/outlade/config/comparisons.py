"""What a query compares a parameter with, as far as its tokens show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_EQUALITIES = {"=", "<=>", "in"}
_OPERATORS = {"=", "<=>", "==", "<>", "!=", "<", "<=", ">", ">=", "between"}
_STARTS_CONDITION = {"where", "on", "having", "and", "&&", "or", "("}
_ENDS_OPERAND = {
    *("", ",", "select", "as", "from", "where", "on", "having", "and", "&&", "or", "not"),
    *("when", "then", "else", "join", "inner", "cross", "left", "right", "natural"),
    *("group", "window", "order", "limit", "union", "except", "intersect"),
    *("straight_join", "lock", "for"),
}
_NAME = r"(?:[^\W\d][\w$]*|`[^`]+`|\[[^\]]+\])"
_COLUMN = re.compile(rf"{_NAME}(?: ?\. ?{_NAME})*")


@dataclass(frozen=True)
class Comparison:
    operand: str
    """The other side: a column, or an expression that holds no parameter."""
    is_on_left: bool
    """Whether the parameter comes first, as in `:cutoff > day`."""
    is_lookup: bool
    """Whether it is a whole condition of the form `column = :name`, which an index may serve."""


def comparison_at(
    tokens: Sequence[str], words: Sequence[str], first: int, last: int
) -> Comparison | None:
    """`tokens` are a statement's code, each with any space after it; `words`, bare in lower case.

    The parameter's are those from `first` to `last`, with the keyword and brackets of `in (:ids)`.
    """
    # The empty word stands after the last token and, as words[-1], before the first.
    words = [*words, ""]
    if words[first] == "in":
        operator, step = first, -1
    elif words[first - 1] in _OPERATORS:
        operator, step = first - 1, -1
    elif first > 3 and (words[first - 3], words[first - 1]) == ("between", "and"):
        operator, step = first - 3, -1
    elif words[last + 1] in _OPERATORS:
        operator, step = last + 1, 1
    else:
        return None
    near = operator + step - (step < 0 and words[operator - 1] == "not")
    end = _operand_end(words, near, step)
    own = tokens[near:end] if step > 0 else tokens[end + 1 : near + 1]
    if not own or any(token.startswith(":") for token in own):
        return None
    operand = "".join(own).strip()
    before, after = (first - 1, end) if step > 0 else (end, last + 1)
    is_whole = words[before] in _STARTS_CONDITION and _ends_operand(words, after, 1)
    is_lookup = is_whole and words[operator] in _EQUALITIES and bool(_COLUMN.fullmatch(operand))
    return Comparison(operand, step > 0, is_lookup)


def _operand_end(words: Sequence[str], start: int, step: int) -> int:
    """The first place past the expression, going from `start` in the direction of `step`."""
    at, depth = min(start, len(words) - 1), 0
    while words[at] and (depth or not _ends_operand(words, at, step)):
        depth += step * ((words[at] == "(") - (words[at] == ")"))
        at += step
    return at


def _ends_operand(words: Sequence[str], at: int, step: int) -> bool:
    word, is_qualified = words[at], words[at - 1] == "."
    is_function = word in ("left", "right") and words[at + 1] == "("
    is_keyword = word in _ENDS_OPERAND and not is_qualified and not is_function
    return is_keyword or word == (")" if step > 0 else "(")

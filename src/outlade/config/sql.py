"""Finds each `:name` in a query, but not in its strings, comments or casts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

from outlade.config.comparisons import Comparison, comparison_at
from outlade.errors import InputError

Dialect = Literal["postgresql", "mysql", "sqlite"]

_SCHEMES: dict[str, Dialect] = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
}
_STANDARD_QUOTES = r"""'[^']*'|(?:"[^"]*")+"""
_QUOTED = {
    "postgresql": r"[eE]'(?:[^'\\]|\\.|'')*'|\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$|"
    + _STANDARD_QUOTES,
    "mysql": r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|/\*M?!\d*""",
    "sqlite": r"`[^`]*`|\[[^\]]*\]|" + _STANDARD_QUOTES,
}
_COMMENT = {
    "postgresql": r"--[^\n\r]*|(?P<nesting>/\*)",
    # MySQL runs what stands in /*! ... */, so that is code.
    "mysql": r"(?:--(?=\s|\Z)|\#)[^\n]*|/\*(?!M?!).*?\*/",
    "sqlite": r"--[^\n]*|/\*.*?(?:\*/|\Z)",
}
_COMMENT_MARK = re.compile(r"/\*|\*/")
# Taken for a file's path, it would be repeated with its password. C:\a@b.db is a path.
_MISTYPED_URL = re.compile(r"(?i)password\s*=|(?<!^[a-z]):.*@|^[a-z]:(?![\\/]).*@")
_READS = ("select", "with", "values", "table", "(")


@dataclass(frozen=True)
class Placeholder:
    name: str
    membership: Literal["in", "not in"] | None
    """Set for `in :ids` and `in (:ids)`, whose keywords and brackets the placeholder stands for."""
    follows: tuple[str, ...]
    """The two tokens before it, in lower case."""
    comparison: Comparison | None


def dialect_of(url: str) -> Dialect:
    scheme, separator, _ = url.partition("://")
    # SQLAlchemy's URLs name a driver too: postgresql+psycopg://.
    dialect = _SCHEMES.get(scheme.partition("+")[0].lower()) if separator else "sqlite"
    looks_like_settings = not separator and _MISTYPED_URL.search(url)
    if dialect is None or not url or looks_like_settings:
        raise bad_url("It is not of a kind that Outlade reads")
    return dialect


def bad_url(reason: str) -> InputError:
    """Never repeats the URL, which may hold a password."""
    return InputError(
        "bad_database_url",
        f"The database URL cannot be used. {reason}.",
        "Give postgresql://USER:PASSWORD@HOST/DATABASE, mysql://..., or the path of a SQLite file."
        " In a password, write @ / ? # % as %40 %2F %3F %23 %25.",
    )


@lru_cache(maxsize=256)
def split_query(sql: str, dialect: Dialect) -> tuple[str | Placeholder, ...]:
    """The text and placeholders of a single reading statement, without its final `;`."""
    tokens = list(_tokens(sql, dialect))
    code = [index for index, (kind, _) in enumerate(tokens) if kind != "gap"]
    while code and tokens[code[-1]][1] == ";":
        code.pop()
    words = [tokens[index][1].lower() for index in code]
    _refuse_unless_one_read(words, sql)
    gaps = {index for index, (kind, _) in enumerate(tokens) if kind == "gap"}
    spaced = [tokens[index][1] + " " * (index + 1 in gaps) for index in code]
    pieces: list[str | Placeholder] = []
    copied = 0
    for at, index in enumerate(code):
        kind, text = tokens[index]
        if kind == "placeholder":
            first, last, membership = _extent(words, at)
            pieces.append("".join(text for _, text in tokens[copied : code[first]]))
            follows = tuple(words[max(at - 2, 0) : at])
            compared = comparison_at(spaced, words, first, last)
            pieces.append(Placeholder(text[1:], membership, follows, compared))
            copied = code[last] + 1
    return (*pieces, "".join(text for _, text in tokens[copied : code[-1] + 1]))


def parameter_names(sql: str, dialect: Dialect) -> set[str]:
    return {piece.name for piece in split_query(sql, dialect) if isinstance(piece, Placeholder)}


@lru_cache(maxsize=256)
def has_own_limit(sql: str, dialect: Dialect) -> bool:
    depth = 0
    for _, text in _tokens(sql, dialect):
        depth += (text == "(") - (text == ")")
        if not depth and text.lower() in ("limit", "fetch"):
            return True
    return False


def not_a_query(reason: str) -> InputError:
    return InputError(
        "not_a_query", reason, "Give one SELECT statement; an export never changes the database."
    )


def _refuse_unless_one_read(words: list[str], sql: str) -> None:
    if not words:
        raise not_a_query("The query is empty.")
    if ";" in words:
        raise not_a_query("The query holds more than one statement.")
    if words[0] not in _READS:
        raise not_a_query(f"The query starts with {words[0][:40]!r}, so it does not just read.")
    # A read-only transaction lets MySQL write a file on the server.
    if any(word == "into" and words[at - 1] not in ("as", ".") for at, word in enumerate(words)):
        raise not_a_query("The query writes its rows somewhere, with INTO.")
    if "\x00" in sql:
        raise not_a_query("The query holds a NUL character.")


def _extent(words: list[str], at: int) -> tuple[int, int, Literal["in", "not in"] | None]:
    bracketed = words[at - 1] == "(" and words[at + 1 : at + 2] == [")"]
    keyword = at - 1 - bracketed
    if words[keyword] != "in":
        return at, at, None
    if words[keyword - 1] == "not":
        return keyword - 1, at + bracketed, "not in"
    return keyword, at + bracketed, "in"


def _tokens(sql: str, dialect: Dialect) -> Iterator[tuple[str, str]]:
    position = 0
    while match := _token_pattern(dialect).match(sql, position):
        nests = match.groupdict().get("nesting")
        position = _comment_end(sql, match.start()) if nests else match.end()
        text = sql[match.start() : position]
        if dialect == "sqlite" and len(text) > 1 and text[0] == '"':
            # SQLite reads a misspelt "column" as a string, and would fill the export with it.
            text = "`" + text[1:-1].replace('""', '"').replace("`", "``") + "`"
        yield str(match.lastgroup), text


@cache
def _token_pattern(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<gap>\s+|{_COMMENT[dialect]})"
        r"|(?P<placeholder>(?<![\w:]):[^\W\d]\w*)"
        rf"|(?P<code>{_QUOTED[dialect]}|\w[\w$]*|[<>=!]+|&&|.)",
        re.DOTALL,
    )


def _comment_end(sql: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)

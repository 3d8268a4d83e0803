"""What the rows should be: a Frictionless Table Schema, or a dataset's columns."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from outlade.errors import InputError, file_errors
from outlade.evidence.canonical import JsonObject

# Each Table Schema type, and the column type in which its values are given back.
STORED_TYPES = {
    "string": "text",
    "any": "text",
    "integer": "integer",
    "year": "integer",
    "number": "decimal",
    "boolean": "boolean",
    "date": "date",
    "time": "time",
    "datetime": "datetime",
    "yearmonth": "text",
    "duration": "interval",
    "object": "json",
    "array": "array",
}
_FIELD_TYPES = {
    **{stored: name for name, stored in reversed(STORED_TYPES.items())},
    "float": "number",
    "timestamp": "datetime",
    "json": "string",
}
_CONSTRAINTS = {
    "required": bool,
    "unique": bool,
    "enum": list,
    "pattern": str,
    "minLength": int,
    "maxLength": int,
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), object),
}


@dataclass(frozen=True)
class Field:
    name: str
    type: str = "string"
    stored: str = "text"
    """The name of a ColumnType."""
    labels: tuple[str, ...] = ()
    """Other headers that mean this field."""
    format: str = "default"
    constraints: Mapping[str, Any] = field(default_factory=dict)
    missing_values: tuple[str, ...] = ("",)
    true_values: tuple[str, ...] = ("true", "yes", "y", "t", "1")
    false_values: tuple[str, ...] = ("false", "no", "n", "f", "0")
    decimal_char: str | None = None
    group_char: str | None = None
    bare_number: bool = True
    from_database: bool = False
    """Whether it may hold what only a database does, such as the date `infinity`."""

    @property
    def required(self) -> bool:
        return bool(self.constraints.get("required"))


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    keys: tuple[tuple[str, ...], ...] = ()
    """The sets of fields whose values no two rows may share."""
    references: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    """Sets of fields, each with the fields that must hold their values in some row."""
    is_partial: bool = False
    """Whether a file may lack some fields and have other columns, both at once."""

    @property
    def spellings(self) -> dict[str, str]:
        """The name of the field that each header stands for, with headers spelt `loosely`."""
        return {loosely(text): f.name for f in self.fields for text in (*f.labels, f.name)}


def read_descriptor(source: str | Path | Mapping[str, Any]) -> JsonObject:
    if isinstance(source, Mapping):
        return dict(source)
    try:
        with file_errors():
            descriptor = json.loads(Path(source).read_bytes(), parse_float=str)
    except (ValueError, RecursionError) as error:
        raise bad_schema(f"{source} is not JSON: {error}") from None
    return dict(_expect(descriptor, dict, str(source)))


def sent_descriptor(sent: str | bytes | bytearray) -> JsonObject | None:
    """One that came with a request. None unless it is a JSON object that can be stored."""
    try:
        # As in a request's body, a fraction stays text and keeps every digit.
        descriptor = json.loads(sent, parse_float=str, parse_constant=str)
        json.dumps(descriptor, ensure_ascii=False).encode()  # Refuses half a surrogate pair.
    except ValueError, RecursionError:
        return None
    return descriptor if isinstance(descriptor, dict) else None


def resource_for(package: JsonObject, name: str, *, or_only: bool) -> JsonObject | None:
    """The entry for the file of this name in a datapackage.json."""
    resources = [r for r in _expect(package["resources"], list, "resources") if isinstance(r, dict)]
    named = [r for r in resources if Path(str(r.get("path"))).stem == Path(name).stem]
    return next(iter(named or (resources if or_only and len(resources) == 1 else ())), None)


def parse_schema(descriptor: JsonObject, resource: object = None) -> Schema:
    """`resource` is the table's name in its data package."""
    if not (entries := _expect(descriptor.get("fields"), list, "fields")):
        raise bad_schema("it has no fields")
    primary = _names(descriptor.get("primaryKey", []), "primaryKey")
    missing = descriptor.get("missingValues", [""])
    fields = tuple(_field(_expect(e, dict, "a field"), missing, primary) for e in entries)
    others = _expect(descriptor.get("uniqueKeys", []), list, "uniqueKeys")
    keys = [primary, *(_names(key, "uniqueKeys") for key in others)]
    keys += [(f.name,) for f in fields if f.constraints.get("unique")]
    links = _expect(descriptor.get("foreignKeys", []), list, "foreignKeys")
    references = tuple(_reference(_expect(link, dict, "a foreign key"), resource) for link in links)
    names = {f.name for f in fields}
    if len(names) < len(fields):
        raise bad_schema("two fields have the same name")
    if unknown := sorted(set(chain(*keys, *chain(*references))) - names):
        raise bad_schema(f"a key names {unknown[0]!r}, which is not a field")
    distinct = tuple(dict.fromkeys(filter(None, keys)))
    is_partial = descriptor.get("fieldsMatch") == "partial"
    return Schema(fields, distinct, references, is_partial)


def _reference(link: JsonObject, resource: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    target = _expect(link.get("reference"), dict, "a foreign key's reference")
    own, theirs = (_names(part.get("fields"), "a foreign key's fields") for part in (link, target))
    if not own or len(own) != len(theirs):
        raise bad_schema("a foreign key needs as many fields as its reference")
    if target.get("resource") not in (None, "", "self", resource):
        raise InputError(
            "bad_schema",
            f"The foreign key {', '.join(own)} refers to {target['resource']!r}, which an import"
            " of one file cannot check.",
            "Remove it from foreignKeys, or list the allowed values in the field's enum.",
        )
    return own, theirs


def dataset_descriptor(
    columns: Sequence[JsonObject], labels: Mapping[str, str | None], key: str | None
) -> JsonObject:
    """A dataset as a Table Schema. `columns` are as a manifest lists them."""
    fields = [
        {"name": column["name"], "title": labels.get(column["name"]), "outlade": column}
        for column in columns
    ]
    return {"fields": fields, **({"primaryKey": key} if key else {})}


def _field(entry: JsonObject, missing: object, primary: tuple[str, ...]) -> Field:
    name = _expect(entry.get("name"), str, "a field's name")
    kind = _expect(entry.get("type", "string"), str, f"the type of {name!r}")
    if kind not in STORED_TYPES:
        raise bad_schema(f"the type of {name!r} is {kind!r}, not one of {', '.join(STORED_TYPES)}")
    stored = STORED_TYPES[kind]
    if ours := entry.get("outlade"):
        stored = _expect(_expect(ours, dict, "outlade").get("type"), str, "outlade.type")
        name, kind = str(ours.get("name", name)), _FIELD_TYPES.get(stored, "string")
    spelling = {
        attribute: read(entry[key], f"{key} of {name!r}")
        for key, attribute, read in _SPELLING
        if key in entry
    }
    titles = [entry["title"]] if entry.get("title") else []
    return Field(
        name,
        kind,
        stored,
        _texts(titles, "title") + _texts(entry.get("aliases", []), "aliases"),
        constraints=_constraints(entry, name) | ({"required": True} if name in primary else {}),
        missing_values=_texts(entry.get("missingValues", missing), "missingValues"),
        from_database=bool(ours),
        **spelling,
    )


def _constraints(entry: JsonObject, name: str) -> dict[str, Any]:
    constraints = dict(_expect(entry.get("constraints", {}), dict, f"constraints of {name!r}"))
    if "categories" in entry:
        constraints.setdefault("enum", list(_texts(entry["categories"], "categories")))
    for key, value in constraints.items():
        if key not in _CONSTRAINTS:
            raise bad_schema(f"{key!r} of {name!r} is not one of {', '.join(_CONSTRAINTS)}")
        _expect(value, _CONSTRAINTS[key], f"{key} of {name!r}")
    return constraints


def _names(value: object, subject: str) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else _texts(value, subject)


def _texts(value: object, subject: str) -> tuple[str, ...]:
    items = _expect(value, list, subject)
    return tuple(str(item.get("value") if isinstance(item, dict) else item) for item in items)


def _text(value: object, subject: str) -> str:
    return str(_expect(value, str, subject))


def _expect(value: object, kind: type, subject: str) -> Any:
    if not isinstance(value, kind):
        wanted = {list: "a list", dict: "an object", str: "text", bool: "true or false"}
        raise bad_schema(f"{subject} should be {wanted.get(kind, 'a whole number')}")
    return value


_SPELLING: tuple[tuple[str, str, Any], ...] = (
    ("format", "format", _text),
    ("trueValues", "true_values", _texts),
    ("falseValues", "false_values", _texts),
    ("decimalChar", "decimal_char", _text),
    ("groupChar", "group_char", _text),
    ("bareNumber", "bare_number", lambda value, subject: _expect(value, bool, subject)),
)


def bad_schema(reason: str) -> InputError:
    return InputError(
        "bad_schema",
        f"The schema cannot be used: {reason}.",
        "Give a Frictionless Table Schema in JSON, such as "
        '{"fields": [{"name": "id", "type": "integer"}]}.',
    )


def loosely(name: str) -> str:
    """A header without what people vary freely: letter case, spaces, hyphens, underscores."""
    return re.sub(r"[\s_\-.*:\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())

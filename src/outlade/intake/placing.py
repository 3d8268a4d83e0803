"""Which column of the file gives each field of the result."""

from outlade.errors import InputError
from outlade.intake.extract import Extract
from outlade.intake.header import match_columns
from outlade.intake.report import shortened
from outlade.intake.schema import Field, Schema


def text_fields(table: Extract) -> list[tuple[Field, int | None]]:
    """Every column that has a header or a value, under a name of its own."""
    wanted = {n: table.headers[n] for n in table.own_columns if table.headers[n]}
    wanted |= {position: f"column_{position + 1}" for position in table.unnamed_with_data()}
    taken, fields = set(wanted.values()), dict[str, int]()
    for position, name in sorted(wanted.items()):
        if name in fields:
            while name in taken:
                name = f"{name}_{position + 1}"
            taken.add(name)
        if name != table.headers[position] and table.layout.header_row:
            reason = "repeats a header" if table.headers[position] else "has no header"
            table.report.note("column_named", f"Column {position + 1} {reason}, and is {name!r}.")
        fields[name] = position
    return [(Field(name), position) for name, position in fields.items()]


def matched_fields(table: Extract, schema: Schema) -> list[tuple[Field, int | None]]:
    found = match_columns(table.headers, schema.fields, table.name)
    absent = [field for field in schema.fields if field.name not in found]
    unused = sorted(set(table.own_columns) - set(found.values()))
    strangers = [repr(table.headers[position]) for position in unused if table.headers[position]]
    strangers += [f"column {position + 1}" for position in table.unnamed_with_data()]
    others = shortened(", ".join(strangers))
    # With a stranger beside it, an absent field may only be misspelt, and its values would be lost.
    may_be_misnamed = bool(strangers) and not schema.is_partial
    if lacking := [f.name for f in absent if f.required or may_be_misnamed or not found]:
        raise InputError(
            "missing_column",
            f"{table.name} has no column for {shortened(', '.join(map(repr, lacking)))}"
            + (f", and the schema no field for {others}." if strangers else "."),
            "Rename the column, add it (empty, if it is optional), or list its header in the"
            " field's aliases.",
        )
    if absent:
        names = shortened(", ".join(repr(field.name) for field in absent))
        table.report.note("columns_absent", f"The file has no column for {names}, so it is null.")
    if strangers:
        table.report.note("columns_ignored", f"The schema has no field for {others}.")
    return [(field, found.get(field.name)) for field in schema.fields]

"""Records in columns, for the commands that look into the service."""

from collections.abc import Mapping, Sequence

from outlade.cli.display import plain, print_json


def print_records(records: Sequence[Mapping[str, object]], empty: str, *, as_json: bool) -> None:
    if as_json:
        print_json(records)
        return
    if not records:
        print(empty)
        return
    lines = [[name.replace("_", " ").upper() for name in records[0]]]
    lines += [[shown(value) for value in record.values()] for record in records]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ",".join(map(shown, value)) or "-"
    return "-" if value is None else plain(str(value))

"""Where the rows of an export or a batch ended up, read from its manifest."""

from outlade.errors import InputError
from outlade.evidence.canonical import JsonObject
from outlade.report.origins import pages_of_row, rows_of_page


def trace_row(predicate: JsonObject, file: str | None, row: int) -> JsonObject:
    """The snapshot that a row came from, and each file and page that holds it."""
    files = _files_named(predicate, file)
    dataset = _only_dataset(predicate, files)
    if not 1 <= row <= dataset["rows"]:
        raise _bad_trace(
            f"{dataset['name']} has {dataset['rows']:,} rows, so no row {row:,}.",
            "Count from 1, without the header.",
        )
    places = [
        {"name": entry["name"], "pages": _pages(entry, row)}
        for entry in files
        if entry.get("row") == row or dataset["name"] in entry.get("datasets", ())
    ]
    return {"row": row, **_origin(dataset), "files": places}


def trace_rows_of_page(predicate: JsonObject, file: str | None, page: int | None) -> JsonObject:
    """The rows that a page of a report, or of a batch's document, shows."""
    if page is None:
        raise _bad_trace("Only bundles have labels.", "Give --page or --row.")
    documents = [entry for entry in _files_named(predicate, file) if "pages" in entry]
    if len(documents) != 1:
        raise _bad_trace(f"There are {len(documents):,} PDFs to look in.", "Name one with --file.")
    (entry,) = documents
    if not 1 <= page <= entry["pages"]:
        raise _bad_trace(
            f"{entry['name']} has {entry['pages']:,} pages, so no page {page:,}.", "Count from 1."
        )
    rows = (entry["row"], entry["row"]) if "row" in entry else rows_of_page(entry, page)
    origin = _origin(_only_dataset(predicate, documents))
    return {"file": entry["name"], "page": page, "rows": rows and list(rows), **origin}


def _files_named(predicate: JsonObject, name: str | None) -> list[JsonObject]:
    files = [entry for entry in predicate["files"] if name in (None, entry["name"])]
    if not files:
        raise _bad_trace(f"The package has no file {name!r}.", "Name one that its manifest lists.")
    return files


def _only_dataset(predicate: JsonObject, files: list[JsonObject]) -> JsonObject:
    datasets: list[JsonObject] = predicate["datasets"]
    if not datasets:
        raise _bad_trace(f"This {predicate['kind']} has no snapshot.", "Give --page or --label.")
    if len(datasets) > 1:
        held = {name for entry in files for name in entry.get("datasets", ())}
        datasets = [dataset for dataset in datasets if dataset["name"] in held]
    if len(datasets) != 1:
        names = ", ".join(dataset["name"] for dataset in predicate["datasets"])
        raise _bad_trace(
            f"The package holds several datasets: {names}.", "Name the file of one with --file."
        )
    return datasets[0]


def _pages(entry: JsonObject, row: int) -> list[int] | None:
    if "page_rows" in entry:
        return pages_of_row(entry, row)
    return list(range(1, entry["pages"] + 1)) if "pages" in entry else None


def _origin(dataset: JsonObject) -> JsonObject:
    snapshot = dataset["snapshot"]
    return {
        "dataset": dataset["name"],
        "snapshot": {
            "id": snapshot["id"],
            "captured_at": snapshot["captured_at"],
            "digest": dataset["digest"],
        },
    }


def _bad_trace(message: str, remedy: str) -> InputError:
    return InputError("bad_trace", message, remedy)

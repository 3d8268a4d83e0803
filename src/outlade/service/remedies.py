"""The pipeline's messages name the command line's options. A caller of the service has fields."""

import re

from outlade.errors import OutladeError

_SAME_NAME = (
    *("after", "bates", "by-document", "file", "index", "labels", "max-size", "numbering"),
    *("pages", "profile", "reason"),
    *("csv-profile", "date-order", "decimal", "delimiter", "encoding", "exact", "first-year"),
    *("format", "header-row", "last-row", "max-bytes", "pad-rows", "sheet", "timezone", "totals"),
    *("column-range", "first-row"),
    # A template's settings.
    *("key", "nested"),
)
_FIELDS = {option: option.replace("-", "_") for option in _SAME_NAME}
_FIELDS |= {"accept-difference": "accept_differences", "amend": "amends"}
# Whole commands and quoted values are matched too, so that they stay as they are.
_OPTION = re.compile(rf"""`[^`]*`|(?<!\S)(?:(['"]).*?\1|--({"|".join(_FIELDS)})(?![\w-]))""")
_REMEDIES = {
    "missing_parameter": "Put it in `params`.",
    "pdf_locked": "Upload it with its password in the header Outlade-Pdf-Password.",
    "query_timeout": "Ask for fewer rows, or have the operator add an index or raise the"
    " source's timeout_seconds.",
    "unknown_dataset": "Have the operator define it in outlade.toml.",
}


def with_fields(text: str) -> str:
    return _OPTION.sub(lambda found: f"`{_FIELDS[found[2]]}`" if found[2] else found[0], text)


def remedy_of(error: OutladeError) -> str:
    if error.code in _REMEDIES and re.search(r"[ (]--\w", error.remedy):
        return _REMEDIES[error.code]
    remedy = error.remedy.replace(", or name a .toml file of your own", "")
    return with_fields(re.sub(r"Give --\w+, or over HTTP", "Send", remedy))

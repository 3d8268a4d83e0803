"""Whether a template parses, which can be told without a row."""

import re

from outlade.errors import InputError
from outlade.templates.pinning import Template

_PARSED = "outlade-parsed"
_LINE = re.compile(r"┌─.*:(\d+):\d+$", re.MULTILINE)


def check_syntax(template: Template) -> None:
    import typst

    for name in template.files:
        if name != template.name and not name.endswith(".typ"):
            continue
        # Typst reports a file's syntax errors before it runs any of it.
        source = f'#panic("{_PARSED}");'.encode() + (template.folder / name).read_bytes()
        try:
            typst.compile(source, ignore_system_fonts=True)
        except typst.TypstError as error:
            if _PARSED not in error.message:
                line = _LINE.search(error.diagnostic)
                place = f"{name}:{line[1]}" if line else name
                message = f"{place}: {error.message}."
                raise InputError("bad_template", message, "Correct the Typst source.") from None

"""Numbers as people write them, read without a float so that no digit is lost."""

import re
import unicodedata
from decimal import Decimal

from outlade.intake.convention import Question

DECIMAL_MARK = Question(
    "ambiguous_number",
    "Say which with --decimal point or --decimal comma, or with the field's decimalChar.",
    {"point": "written with a decimal point", "comma": "written with a decimal comma"},
)
PLAIN_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?$"
SPECIAL_NUMBERS = {
    "nan": "NaN",
    **dict.fromkeys(("inf", "+inf", "infinity", "+infinity"), "Infinity"),
    **dict.fromkeys(("-inf", "-infinity"), "-Infinity"),
}

_CURRENCY = re.compile(r"\s?((?:US|[ACR])?[$€£¥₹₽₩₺৳]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD)\s{0,20}")
_SIGNED = re.compile(r"\((?P<bracketed>.+)\)|(?P<trailed>.+)-|(?P<sign>[-+]?) ?(?P<led>.+)")
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'", "٫": "."})


def _figure(point: str, separator: str) -> re.Pattern[str]:
    # Thousands, or India's lakhs. No grouped number starts with 0, so 0,125 is a fraction.
    grouped = r"[1-9]\d?(?:(?P<lakh>,)\d\d)+,\d{3}|" if separator == "," else ""
    grouped += rf"[1-9]\d{{0,2}}(?P<group>[{separator} '])\d{{3}}(?:(?P=group)\d{{3}})*"
    return re.compile(
        rf"(?P<whole>{grouped}|\d*)(?:[{point}](?P<fraction>\d*))?(?P<power>[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )


_FIGURES = {"point": _figure(".", ","), "comma": _figure(",", ".")}


def number_readings(text: str) -> dict[str, str]:
    """The plain digits under each decimal mark with which the text is a number."""
    if not text.isascii():
        # Not all of NFKC, which would turn 10² into 102.
        text = "".join(map(_plain_character, text))
    if not (signed := _SIGNED.fullmatch(_CURRENCY.sub("", text, count=1))):
        return {}
    is_negative = signed["led"] is None or signed["sign"] == "-"
    unsigned = signed["led"] or signed["bracketed"] or signed["trailed"]
    readings = {}
    for mark, figure in _FIGURES.items():
        parts = figure.fullmatch(unsigned)
        if not parts or not (parts["whole"] or parts["fraction"]):
            continue
        if parts["power"] and parts["group"]:
            continue
        digits = f"{re.sub('[^0-9]', '', parts['whole']).lstrip('0') or 0}"
        digits += f".{parts['fraction']}" if parts["fraction"] else ""
        digits = f"{Decimal(digits + parts['power']):f}" if parts["power"] else digits
        readings[mark] = f"-{digits}" if is_negative else digits
    return readings


def currency_of(text: str) -> str | None:
    return found[1] if (found := _CURRENCY.search(text)) else None


def _plain_character(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if character.isspace() or "！" <= character <= "～":
        return unicodedata.normalize("NFKC", character)
    return character.translate(_PLAIN_SIGNS)

"""Dates and times as people write them."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache

from outlade.intake.convention import Question, Unfit
from outlade.tables.zones import load_zone

DATE_ORDER = Question(
    "ambiguous_date",
    "Say which with --date-order dmy, mdy or ymd, or with the field's format.",
    {"dmy": "day first", "mdy": "month first", "ymd": "year first"},
)

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_NUMERIC = re.compile(r"(\d{1,4})([-/. ]) ?(\d\d?)\2 ?(\d{1,4})\.?", re.ASCII)
_YEAR_FIRST = re.compile(
    r"(\d{4})(\d\d)(\d\d)|(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", re.ASCII
)
_WORDS = re.compile(r"(\d+)(?:st|nd|rd|th|er)?|([^\W\d_]+)|[-/., ]+")
_FILLERS = re.compile(r"of|de|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?")
_CLOCK = re.compile(
    r"(?:^|T|,? {1,3}(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<zone>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)?$",
    re.ASCII | re.IGNORECASE,
)


def split_clock(text: str) -> tuple[str, str | None, str | None]:
    """The day as written, the time of day as 09:30:00.25, and the zone as written."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    if not (found := _CLOCK.search(text)):
        return text, None, None
    hour, minute, second = int(found["hour"]), found["minute"], found["second"] or "00"
    if hour > (12 if found["half"] else 23) or minute > "59" or second > "59":
        raise Unfit("has no such time of day")
    if half := found["half"]:
        hour = hour % 12 + (12 if half[0] in "pP" else 0)
    fraction = f".{found['part'] or ''}".rstrip("0").removesuffix(".")
    return text[: found.start()], f"{hour:02d}:{minute}:{second}{fraction}", found["zone"]


@lru_cache(maxsize=1 << 16)
def day_readings(text: str, first_year: int) -> tuple[dict[str, str], int | None]:
    """The ISO date under each order with which the text is a day, and its two-digit years."""
    readings, short_years = {}, []
    for order, (year, month, day) in _parts(text).items():
        if len(year) not in (2, 4) or len(day) > 2:
            continue
        full_year = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
        try:
            readings[order] = date(full_year, int(month), int(day)).isoformat()
        except ValueError, OverflowError:
            continue
        short_years += [int(year)] if len(year) == 2 else []
    return readings, max(short_years, default=None)


def _parts(text: str) -> dict[str, tuple[str, str, str]]:
    if numeric := _NUMERIC.fullmatch(text):
        a, _, b, c = numeric.groups()
        if len(a) == 4:
            return dict.fromkeys(DATE_ORDER.wordings, (a, b, c))
        return {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    if compact := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, compact.groups())
        return dict.fromkeys(DATE_ORDER.wordings, (year, month, day))
    if _WORDS.sub("", text := text.casefold()):
        return {}
    tokens = _WORDS.findall(text)
    numbers = [number for number, _ in tokens if number]
    words = [word for _, word in tokens if word and not _FILLERS.fullmatch(word)]
    if len(numbers) != 2 or len(words) != 1 or words[0] not in _MONTHS:
        return {}
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return dict.fromkeys(DATE_ORDER.wordings, (year, str(_MONTHS[words[0]]), day))


def in_utc(local: str, zone: str) -> str:
    """2026-10-25T01:30:00.25 at an offset as written, such as +0100, as an instant."""
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    if digits[:2] > "18" or digits[2:] > "59":
        raise Unfit("has no such offset from UTC")
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    clock = timezone(-offset if "-" in zone else offset)
    return _spelled(datetime.fromisoformat(local[:19]).replace(tzinfo=clock), local)


def instant_of(local: str, timezone: str) -> str:
    """What the clocks of a named zone show, as an instant."""
    moment = datetime.fromisoformat(local[:19]).replace(tzinfo=load_zone(timezone))
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Unfit(f"is skipped or repeated when the clocks of {timezone} change; add its offset")
    return _spelled(moment, local)


def _spelled(moment: datetime, local: str) -> str:
    try:
        return f"{moment.astimezone(UTC).isoformat()[:19]}{local[19:]}Z"
    except OverflowError:
        raise Unfit("is outside the years 1 to 9999") from None

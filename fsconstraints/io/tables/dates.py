"""Dates as text: their forms, the order of day and month, and the century of short years."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date

_TIME = r"(?:[ T]\d\d?:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
    rf"|{_MONTH} \d\d?, \d\d|\d\d{_MONTH}\d\d(?:\d\d)?)" + _TIME,
    re.IGNORECASE,
)
LOCAL_DATE = re.compile(
    rf"(?=\d\d?/|\d\d?.\d\d?.\d{{4}}|\d\d.\d\d.)(\d\d?)([-/.])(\d\d?)\2(?:\d{{4}}|\d\d){_TIME}"
)
_YEAR = re.compile(
    rf"(\d\d?[-/.]\d\d?[-/.]|\d\d?[ -]?{_MONTH}[ -]?|{_MONTH} \d\d?,? )(\d{{4}}|\d\d)(?!\d)(.*)",
    re.IGNORECASE,
)
_YEARS_AHEAD = 10


def is_date(text: str) -> bool:
    return bool(PLAIN_DATE.fullmatch(text) or LOCAL_DATE.fullmatch(text))


def day_order(texts: Iterable[str]) -> bool | None:
    """Whether most dates that show it have the day first."""
    dates = filter(None, (LOCAL_DATE.fullmatch(t) for t in texts if not t[:4].isdigit()))
    votes = sum((int(found[1]) > 12) - (int(found[3]) > 12) for found in dates)
    return votes > 0 if votes else None


def are_codes(dates: Sequence[re.Match[str]]) -> bool:
    """Whether texts such as 20-45-77 or 01.00.02 include some that no calendar has."""
    pairs = (sorted([int(d[1]), int(d[3])]) for d in dates if d[2] != "/" and len(d[0]) == 8)
    return any(not (0 < low <= 12 and high <= 31) for low, high in pairs)


def century_of(texts: Iterable[str]) -> int | None:
    """The first of the hundred years that two-digit years stand for. None if there are none."""
    year_last = (text for text in texts if not text[:4].isdigit())
    years = {found[2] for found in map(_YEAR.fullmatch, year_last) if found}
    short = {int(year) for year in years if len(year) == 2}
    full = {int(year) for year in years if len(year) == 4}
    return first_year(short, full, date.today().year) if short else None


def with_century(text: str, start: int) -> str:
    found = _YEAR.fullmatch(text)
    if found is None or len(found[2]) > 2:
        return text
    return f"{found[1]}{start + (int(found[2]) - start) % 100}{found[3]}"


def first_year(short: Collection[int], full: Collection[int], now: int) -> int:
    """The first of the hundred years in which a column's two-digit years lie.

    They lie around its four-digit years if it has any. Otherwise they lie as close together as
    they can, and end at most ten years from now. Failing that, none is in the future.
    """
    if full:
        start = (min(full) + max(full)) // 2 - 49
        return min(start, max(*full, now + _YEARS_AHEAD) - 99)
    latest = now + _YEARS_AHEAD
    ends = (latest - (latest - year) % 100 for year in short)
    span, end = min((max((end - year) % 100 for year in short), -end) for end in ends)
    if -end - span < now - 110:
        return now - 99
    return -end - span - (99 - span) // 2

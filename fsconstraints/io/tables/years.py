"""The century of years that are written with two digits."""

from __future__ import annotations

from collections.abc import Collection

_YEARS_AHEAD = 10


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

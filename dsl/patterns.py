"""Globs and regular expressions over names, within a time limit."""

from __future__ import annotations

import bisect
import fnmatch
import math
import re
from collections.abc import Sequence

from fsconstraints.dsl import limits
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.diagnostics import LimitExceeded, StatementError
from fsconstraints.runtime.clock import Clock


def matching(pattern: s.Text | s.Regex, names: Sequence[str]) -> list[int]:
    """The positions of the names that match. `names` is sorted."""
    if isinstance(pattern, s.Regex):
        return list(captures(pattern, names, required=False))
    glob = pattern.text
    prefix = re.split(r"[*?\[]", glob, maxsplit=1)[0]
    start = bisect.bisect_left(names, prefix)
    end = bisect.bisect_right(names, prefix, lo=start, key=lambda name: name[: len(prefix)])
    fits = re.compile(fnmatch.translate(glob)).match
    return [j for j in range(start, end) if fits(names[j]) or names[j] == glob]


def captures(pattern: s.Regex, names: Sequence[str], required: bool) -> dict[int, str | None]:
    """The positions of the names that match, with the one capture if that is `required`."""
    import regex

    _check_repeats(pattern)
    try:
        compiled = regex.compile(pattern.pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        advice = 'Correct it, or use a glob in quotes, as in "Soil_*".'
        raise StatementError(pattern.span, f"this is not a valid regex: {error}", advice) from None
    if required and compiled.groups != 1:
        message = f"this needs a regex with one capture, and it has {compiled.groups}"
        advice = "Bracket the part that gives the value, as in /^(.+)_/. (?:...) does not capture."
        raise StatementError(pattern.span, message, advice)
    found = {}
    clock = Clock(limits.PATTERN_SECONDS)
    try:
        for j, name in enumerate(names):
            if match := compiled.search(name, timeout=clock.remaining):
                found[j] = match[1] if required else None
    except (TimeoutError, MemoryError):
        message = f"this regex runs for more than {limits.PATTERN_SECONDS} seconds"
        advice = "Avoid a repeat inside a repeat, as in (a+)+."
        raise LimitExceeded(pattern.span, message, advice) from None
    return found


def _check_repeats(pattern: s.Regex) -> None:
    counts = re.findall(r"\{0*(\d{1,9})", re.sub(r"\s", "", pattern.pattern))
    if math.prod(max(int(count), 1) for count in counts) > limits.PATTERN_REPEATS:
        message = f"the repeat counts of this regex multiply to over {limits.PATTERN_REPEATS:,}"
        raise StatementError(pattern.span, message, "Use + or * in place of large counts.")

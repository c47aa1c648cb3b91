"""What a user should know about a result that its sets do not show."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from fsconstraints.dsl.logic import Members
from fsconstraints.featureset import Catalog
from fsconstraints.quality.base import Quality
from fsconstraints.result import Selection, Stop

_NAMES_SHOWN = 8
_CUT_SHORT = {
    "time_limit": "The time limit passed",
    "interrupted": "The search was interrupted",
    "evaluations": "The evaluations ended",
}


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def on_left_out(catalog: Catalog, reasons: Mapping[int, str], named: Members) -> Iterator[str]:
    for reason in sorted(set(reasons.values())):
        features = {j for j, its_reason in reasons.items() if its_reason == reason}
        if out := catalog.in_table_order(features - named):
            yield f"Left out as {reason}: {listed(out)}."
        if kept := catalog.in_table_order(features & named):
            yield f"Named in a rule, so selectable although {reason}, at quality 0: {listed(kept)}."


def on_stop(stop: Stop, found: int, asked: int, doubt: str) -> Iterator[str]:
    if stop in _CUT_SHORT:
        count = f" with {found} of {asked} sets found" if found < asked else ""
        yield f"{_CUT_SHORT[stop]}{count}.{doubt}"


def on_sets(sets: Sequence[Selection], quality: Quality, stop: Stop, asked: int) -> Iterator[str]:
    unproven = any(selection.status != "optimal" for selection in sets)
    yield from on_stop(stop, len(sets), asked, " Better sets may exist, within the gap." * unproven)
    if quality.shape == "jmi":  # A feature may be worthless alone and not in a pair.
        return
    numbers = [set(selection.features.numbers) for selection in sets]
    valued = [frozenset(j for j in s if quality.scores[j] > quality.negligible) for s in numbers]
    alike = sorted(range(len(sets)), key=lambda i: valued.index(valued[i]))
    for _, group in itertools.groupby(alike, key=valued.__getitem__):
        *others, last = (str(i + 1) for i in group)
        if others:
            which = f"{', '.join(others)} and {last}"
            yield f"Sets {which} differ only in features of no measured value."

"""A new table's categories, matched to those that a model was fitted on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from decimal import Decimal, InvalidOperation

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.io.tables.cells import TRUTH, tidy
from fsconstraints.runtime.clock import progress

_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_FEWEST_ROWS = 10


def places_among(levels: Sequence[str], labels: Sequence[str]) -> Ints:
    """Each label's place, or -1. Readers spell values differently, so `007` also finds `7.0`."""
    exact = dict(zip(levels[::-1], range(len(levels))[::-1], strict=True))
    if exact.keys() >= set(labels):
        return np.array([exact[label] for label in labels], np.int64)
    meanings = {level: _meaning(level) for level in exact}
    counts = Counter(meanings.values())
    alike = {meant: exact[level] for level, meant in meanings.items() if counts[meant] == 1}
    return np.array([exact.get(x, alike.get(_meaning(x), -1)) for x in labels], np.int64)


def note_unseen(name: object, places: Ints) -> None:
    """Warn if most of a column's values have no place, which points to another spelling."""
    if len(places) >= _FEWEST_ROWS and (share := np.mean(places < 0)) > 0.5:
        message = "%.0f%% of the values in %r were not seen in training, and count as unknown."
        progress.warning(message, 100 * share, name)


def _meaning(label: str) -> Hashable:
    text = tidy(label)
    if _DATE.fullmatch(text) and pd.notna(date := pd.to_datetime(text, utc=True, errors="coerce")):
        return date
    try:
        number = Decimal(text)
    except InvalidOperation:
        return TRUTH.get(text.casefold(), text)
    return number if number.is_finite() else text

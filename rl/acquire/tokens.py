"""Values as weighted tokens: the sparse input of a level's first layer.

A missing value or a category that training never met has no token, and so counts as unknown.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtri

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import quantile_ranks
from fsconstraints.data.schema import labels_in, note_unseen, numbers_in, places_among
from fsconstraints.rl.acquire.records import Items
from fsconstraints.rl.acquire.schema import Kind
from fsconstraints.runtime.clock import Clock

_KNOTS = 33
_STEPS = 8
_STEP_ROWS = 8000
_TEXT_BINS = 4096
_TEXT_LENGTH = 2000
_LABELS = 2000


class TokenEncoder(Protocol):
    def tokens(self, column: pd.Series[Any]) -> Any:
        """Return a sparse row for each value of one field."""


@dataclass(frozen=True)
class FieldEncoder:
    """How one field's values become tokens. Token 0 stands for a missing value."""

    kind: Kind
    has_gaps: bool
    labels: Sequence[str] = ()
    knots: Sequence[float] = ()
    scores: Sequence[float] = ()
    """The normal score of each knot's rank, which tames skew and outliers."""
    steps: Sequence[float] = ()
    """Thresholds at which the classes change, as a network alone finds sharp ones slowly."""
    bins: int = 0

    @property
    def width(self) -> int:
        return 1 + len(self.labels) + self.bins + 2 * bool(self.knots) + len(self.steps)

    def tokens(self, column: pd.Series[Any]) -> Any:
        """A sparse row for each value."""
        if self.kind in ("category", "text"):
            codes, labels = labels_in(column)
            rows = self._of_labels(labels)
            if self.labels:
                note_unseen(column.name, np.diff(rows.indptr)[codes[codes >= 0]] - 1)
            return rows[codes]
        values = numbers_in(column, self.kind)
        rows, missing = np.zeros((len(values), self.width), np.float32), np.isnan(values)
        if self.knots:
            rows[:, 1], rows[:, 2] = 0.5, np.interp(values, self.knots, self.scores)
            rows[:, 3:] = np.where(values[:, None] > np.array(self.steps), 0.5, -0.5)
        rows[missing] = 0
        rows[missing, 0] = self.has_gaps
        return sparse.csr_array(rows)

    def _of_labels(self, labels: Sequence[str]) -> Any:
        """A row for each label, and a last one for a missing value."""
        if self.bins:
            found = [_hashed(label, self.bins) for label in labels]
        else:
            found = [[j + 1] if j >= 0 else [] for j in places_among(self.labels, labels).tolist()]
        found.append([0] if self.has_gaps else [])
        counts = np.fromiter(map(len, found), np.int64)
        weights = np.repeat(np.maximum(counts, 1) ** -0.5, counts).astype(np.float32)
        tokens = np.fromiter((token for row in found for token in row), np.int64)
        starts = np.append(0, np.cumsum(counts))
        return sparse.csr_array((weights, tokens, starts), shape=(len(found), self.width))


def _hashed(text: str, bins: int) -> list[int]:
    """The whole text, its words, and their trigrams."""
    words = re.findall(r"\w+", text[:_TEXT_LENGTH].lower())
    parts = {f"={text}", *(f":{word}" for word in words)}
    if len(words) <= 8:
        parts.update(f" {word} "[i : i + 3] for word in words for i in range(len(word)))
    return sorted(1 + zlib.crc32(part.encode(errors="replace")) % bins for part in parts)


def fit_encoders(
    levels: Sequence[Items], labels: Ints, weights: Floats, unread: Collection[str], clock: Clock
) -> list[list[FieldEncoder]]:
    """Fit an encoder for each field of each level, on the cases whose weight is not 0.

    Once the clock has run out, numbers get no steps.
    """
    encoders = []
    for items in levels:
        used = np.flatnonzero((weights[items.case] > 0) & ~items.blank)
        case = items.case[used]
        shares = weights[case] / np.bincount(case, minlength=1)[case]
        encoders.append(
            [
                FieldEncoder(field.kind, has_gaps=False)
                if field.name in unread
                else _fit(field.kind, column.iloc[used], labels[case], shares, clock)
                for field, column in items.columns.items()
            ]
        )
    return encoders


def _fit(
    kind: Kind, column: pd.Series[Any], labels: Ints, weights: Floats, clock: Clock
) -> FieldEncoder:
    if kind in ("category", "text"):
        codes, names = labels_in(column)
        has_gaps = bool((codes < 0).any())
        if kind == "text":
            return FieldEncoder(kind, has_gaps, bins=min(_TEXT_BINS, 64 + 8 * len(names)))
        return FieldEncoder(kind, has_gaps, labels=sorted(commonest(codes, names, _LABELS)))
    values = numbers_in(column, kind)
    finite, has_gaps = np.isfinite(values), bool(np.isnan(values).any())
    if not finite.any():
        return FieldEncoder(kind, has_gaps)
    knots, ranks = quantile_ranks(values[finite], _KNOTS)
    scores = ndtri(ranks).clip(-2.5, 2.5)
    stepped = len(knots) > 2 and not clock.expired
    steps = _steps(values[finite], labels[finite], weights[finite]) if stepped else []
    return FieldEncoder(kind, has_gaps, knots=knots.tolist(), scores=scores.tolist(), steps=steps)


def commonest(codes: Ints, labels: Sequence[str], count: int) -> list[str]:
    """Return the commonest labels in order. Those that are equally common come by name."""
    sizes = pd.Series(np.bincount(codes[codes >= 0], minlength=len(labels)), list(labels))
    return list(sizes.sort_index().nlargest(count).index)


def _steps(values: Floats, labels: Ints, weights: Floats) -> list[float]:
    """The splits of a small tree that save more bits than it takes to describe them."""
    from sklearn.tree import DecisionTreeClassifier

    rows = np.lexsort((weights, labels, values))[:: 1 + len(values) // _STEP_ROWS]
    distinct, ranks = np.unique(values[rows], return_inverse=True)
    n_cases = min(len(rows), weights.sum() ** 2 / (weights**2).sum(), weights.sum())
    least = (np.log2(n_cases + 1) + 2 * len(np.unique(labels))) / n_cases
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=_STEPS + 1, min_impurity_decrease=least, random_state=0
    ).fit(ranks[:, None], labels[rows], weights[rows])
    below = np.sort(tree.tree_.threshold[tree.tree_.feature >= 0]).astype(np.int64)
    steps: list[float] = (distinct[below] / 2 + distinct[below + 1] / 2).tolist()
    return steps


@dataclass(frozen=True, eq=False)
class Tokens:
    """One level's tokens, by cell: an object's fields, one object after another."""

    cells: Ints
    """Where each cell's tokens start."""
    tokens: NDArray[np.int32]
    weights: NDArray[np.float32]
    starts: Ints
    blank: NDArray[np.bool_]


def tokenise(encoders: Sequence[Sequence[TokenEncoder]], levels: Sequence[Items]) -> list[Tokens]:
    found = []
    for own, items in zip(encoders, levels, strict=True):
        parts = [e.tokens(column) for e, column in zip(own, items.columns.values(), strict=True)]
        counts = np.column_stack([np.diff(part.indptr) for part in parts])
        whole = sparse.hstack(parts, format="csr")
        cells = np.append(0, np.cumsum(counts, dtype=np.int64))
        tokens = whole.indices.astype(np.int32)
        found.append(Tokens(cells, tokens, whole.data, items.starts, items.blank))
    return found

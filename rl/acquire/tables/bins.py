"""Turns each field of a table into a few columns of bins, which is all that the models read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import ndtri

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.data.schema import labels_in, note_unseen, numbers_in, places_among
from fsconstraints.data.splits import Split
from fsconstraints.evaluation.quick.trees import BINS, Bytes
from fsconstraints.rl.acquire.preparation import TableData
from fsconstraints.rl.acquire.schema import Kind
from fsconstraints.rl.acquire.tokens import FieldEncoder, commonest

CURVES = 3
_FEW_LEVELS = CURVES + 1
_MOST_SCORES = 3
_RIDGE_ROWS = 5


@dataclass(frozen=True, eq=False)
class FieldBins:
    """How one field's values become bins. Bin 0 holds missing values and unknown categories.

    A number has one column, and so has a category for its commonest `labels`. Text and categories
    of many levels also get a column for each of a few linear scores of their tokens.
    """

    kind: Kind
    labels: Sequence[str] = ()
    edges: Sequence[Floats] = ()
    """The upper ends of the bins of the number, or of each score."""
    encoder: FieldEncoder | None = None
    loadings: Floats | None = None

    @property
    def width(self) -> int:
        return bool(self.labels) + len(self.edges)

    def bins(self, column: pd.Series[Any], numbers: Floats | None = None) -> Bytes:
        """Return a row of bins for each value. `numbers` replaces the number or the scores."""
        found = []
        if self.labels:
            codes, names = labels_in(column)
            places = np.append(places_among(self.labels, names), -1)[codes]
            found.append(1 + places)
            if self.encoder is None:
                note_unseen(column.name, places[codes >= 0])
        if numbers is None and self.encoder is not None:
            numbers = self.encoder.tokens(column) @ self.loadings
        elif numbers is None and self.edges:
            numbers = numbers_in(column, self.kind)[:, None]
        for edges, values in zip(self.edges, () if numbers is None else numbers.T, strict=True):
            found.append(np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values)))
        return np.array(found, np.uint8).reshape(self.width, len(column)).T

    def tokens(self, column: pd.Series[Any]) -> Any:
        """Return a sparse row for each value, with one token for each of its bins."""
        tokens = (self.bins(column) + BINS * np.arange(self.width)).ravel()
        parts = np.ones(len(tokens), np.float32), tokens, self.width * np.arange(len(column) + 1)
        return sparse.csr_array(parts, shape=(len(column), BINS * self.width))


@dataclass(frozen=True, eq=False)
class Binned:
    """All the cases of a fit as bins, with the training rows first."""

    encoders: Sequence[FieldBins]
    bins: Bytes
    """A row for each case."""
    owners: Ints
    """The field of each column."""
    curves: Floats
    """For each column and bin, the values of a few standardised curves, for the linear model."""

    @classmethod
    def of(cls, data: TableData, folds: Sequence[Split]) -> Binned:
        n = data.dataset.n_rows
        scored = _leading_outputs(np.eye(len(data.classes))[data.labels[:n]])
        fitted = [
            _fit(encoder, column, scored, folds)
            for encoder, column in zip(data.encoders, data.items.columns.values(), strict=True)
        ]
        encoders, bins = [each for each, _ in fitted], np.hstack([own for _, own in fitted])
        is_code = [bool(e.labels) and not k for e in encoders for k in range(e.width)]
        curves = np.array(list(map(_curves, bins[:n].T, is_code))).reshape(-1, BINS, CURVES)
        return cls(encoders, bins, owners_of(encoders), curves)

    def columns_of(self, fields: Flags) -> Ints:
        return np.flatnonzero(fields[self.owners])


def owners_of(encoders: Sequence[FieldBins]) -> Ints:
    """Return the field of each column."""
    return np.repeat(np.arange(len(encoders)), [encoder.width for encoder in encoders])


def _fit(
    encoder: FieldEncoder, column: pd.Series[Any], Y: Floats, folds: Sequence[Split]
) -> tuple[FieldBins, Bytes]:
    """Fit to the first `len(Y)` values. Their scores come from the other folds' labels."""
    n, kind = len(Y), encoder.kind
    if encoder.knots:
        values = numbers_in(column, kind)
        fitted = FieldBins(kind, edges=(_edges(values[:n], encoder.steps),))
        return fitted, fitted.bins(column, values[:, None])
    labels = commonest(*labels_in(column.iloc[:n]), BINS - 1) if encoder.labels else []
    if len(labels) <= _FEW_LEVELS and not encoder.bins:
        fitted = FieldBins(kind, tuple(labels))
        return fitted, fitted.bins(column)
    tokens = encoder.tokens(column).astype(np.float64)
    loadings = _ridge(tokens[:n], Y)
    scores = tokens @ loadings
    for train, test in folds:
        scores[test] = tokens[test] @ _ridge(tokens[train], Y[train])
    edges = tuple(_edges(own, ()) for own in scores[:n].T)
    fitted = FieldBins(kind, tuple(labels), edges, encoder, loadings)
    return fitted, fitted.bins(column, scores)


def _ridge(tokens: Any, Y: Floats) -> Floats:
    damp = _RIDGE_ROWS**0.5
    return np.column_stack([lsqr(tokens, y - y.mean(), damp, iter_lim=30)[0] for y in Y.T])


def _leading_outputs(flags: Floats) -> Floats:
    """Reduce the flags of the classes to the few combinations that vary most."""
    centred = flags - flags.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1]
    return np.asarray(centred @ directions[:, -min(_MOST_SCORES, flags.shape[1] - 1) :])


def _edges(values: Floats, steps: Sequence[float]) -> Floats:
    """Cut at the thresholds where the classes change, and with the other bins at quantiles."""
    ordered = np.sort(values[np.isfinite(values)])
    distinct = np.unique(ordered)
    if len(distinct) < BINS:
        return np.asarray(distinct[:-1] / 2 + distinct[1:] / 2)
    counts = np.diff(np.searchsorted(ordered, distinct), append=len(ordered))
    ordered = np.repeat(distinct, np.minimum(counts, 1 + len(ordered) // BINS))  # Ties waste bins.
    ranks = np.linspace(0, 1, BINS - len(steps))[1:-1]
    ranks = (ranks + (1 - np.cos(np.pi * ranks)) / 2) / 2  # The tails get narrower bins.
    below = np.searchsorted(distinct, ordered[(ranks * len(ordered)).astype(int)])
    below = below[below < len(distinct) - 1]
    return np.union1d(distinct[below] / 2 + distinct[below + 1] / 2, steps)


def _curves(bins: Bytes, is_code: bool) -> Floats:
    """Flags for the commonest categories, or a number's normal score, its square and its gaps."""
    counts, each = np.bincount(bins, minlength=BINS), np.arange(BINS)
    if is_code:
        curves = (each[:, None] == 1 + np.arange(CURVES)) * 1.0
    else:
        known = counts * (each > 0)
        score = ndtri((known.cumsum() - known / 2 + 0.5) / (known.sum() + 1)) * (each > 0)
        curves = np.column_stack([score, score**2 * (np.count_nonzero(known) > 2), each == 0])
    shares = counts / counts.sum()
    curves -= shares @ curves
    spread = np.sqrt(shares @ curves**2)
    # The ridge penalty is the same for all, so the smaller curves are shrunk more.
    sizes = 0.5 if is_code else np.array([1, 0.3, 0.3])
    return np.asarray(curves * sizes * (spread > 1e-9) / np.maximum(spread, 0.2))

"""White-box qualities: what a feature set is worth, as a formula that a solver can optimise."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.screen import constants
from fsconstraints.data.tiles import measured_now
from fsconstraints.evaluation.spec import Linear
from fsconstraints.quality import filters, gain
from fsconstraints.quality.base import Quality
from fsconstraints.quality.given import given, quality_from_scores
from fsconstraints.quality.linear import linear

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.summed import SummedLeastSquares

__all__ = [
    "QUALITIES",
    "Quality",
    "fit_quality",
    "quality_from_scores",
    "shares_credit",
]

_FITTERS = {
    "gain": gain.gain,
    "mi": filters.mi,
    "correlation": filters.correlation,
    "f": filters.f,
    "importance": gain.importance,
    "fcbf": filters.fcbf,
    "mrmr": filters.mrmr,
    "jmi": filters.jmi,
}
QUALITIES = tuple(_FITTERS)
_SUMS = ("mi", "correlation", "f", "fcbf", "mrmr", "jmi")
"""The qualities that are sums over rows, and so need no sample of a partitioned table."""


def shares_credit(quality: Any) -> bool:
    """Whether a feature's score depends on which other features the quality is fitted with."""
    if isinstance(quality, str):
        return quality in ("gain", "importance")
    if not hasattr(quality, "fit") or isinstance(quality, type):
        return False
    from fsconstraints.quality.estimator import is_fitted

    return not is_fitted(quality)


def fit_quality(
    quality: Any,
    dataset: Dataset,
    without: frozenset[int] = frozenset(),
    weights: Floats | None = None,
    sample_suffices: bool = False,
) -> Quality:
    """Fit a quality's name, an estimator or given scores to the training rows.

    Features in `without`, left out, or constant in those rows take no part and score 0. If the
    table has a sample, a sum over rows still uses all of them, unless the `sample_suffices`.
    """
    if not dataset.is_sampled or isinstance(quality, pd.Series | Mapping):
        return _fitted(quality, dataset, dataset.train, without, weights)
    summed = None
    if isinstance(quality, Linear):
        from fsconstraints.evaluation.linear.summed import summed_least_squares

        summed = summed_least_squares(dataset, quality.coding, weights)
    is_sum = bool(summed) or (isinstance(quality, str) and quality in _SUMS and not sample_suffices)
    rows = dataset.all_train if is_sum else dataset.train
    found = _fitted(quality, dataset, rows, without, weights, summed)
    for pairs in filter(None, [found.pairs, found.clashes] * is_sum):
        measured_now(pairs)
    notice = f"The quality {found.name} was computed on " + (
        f"all {len(rows):,} training rows."
        if is_sum
        else "the sample, so an optimal set is proven to be the best only on those rows."
    )
    return replace(found, notices=(notice, *found.notices), of_sample=not is_sum)


def _fitted(
    quality: Any,
    dataset: Dataset,
    rows: Ints,
    without: frozenset[int],
    weights: Floats | None,
    summed: SummedLeastSquares | None = None,
) -> Quality:
    training = dataset.subset(rows) if len(rows) < dataset.n_rows else dataset
    usable = np.ones(len(dataset.names), bool)
    usable[[*without, *dataset.left_out]] = False
    if training.table.rows is not None:
        usable[constants(training.table, np.flatnonzero(usable))] = False
    used = np.flatnonzero(usable)
    if isinstance(quality, Linear):
        from fsconstraints.evaluation.linear.case_control import likelihood_weights

        own = None if summed else likelihood_weights(dataset, quality.coding, weights)
        return linear(training, used, quality, own, summed)
    if isinstance(quality, str):
        return _FITTERS[one_of("quality", quality, ("auto", *QUALITIES, "linear", "model"))](
            training, used
        )
    if isinstance(quality, pd.Series | Mapping):
        return given(quality, training, used)
    if hasattr(quality, "fit") and not isinstance(quality, type):
        from fsconstraints.quality.estimator import model_importance

        return model_importance(quality, training, used, held_out=training is not dataset)
    raise Error(
        f"The quality must be one of {', '.join(QUALITIES)}, a ModelScore, a Linear, an estimator, "
        f"or scores by feature name (a Series or a mapping), not {type(quality).__name__}."
    )

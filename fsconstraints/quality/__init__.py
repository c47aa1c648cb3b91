"""White-box qualities: what a feature set is worth, as a formula that a solver can optimise."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, one_of
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.screen import constants
from fsconstraints.evaluation.spec import Linear
from fsconstraints.quality import filters, gain
from fsconstraints.quality.base import Quality
from fsconstraints.quality.given import given, quality_from_scores
from fsconstraints.quality.linear import linear

__all__ = ["QUALITIES", "Quality", "fit_quality", "quality_from_scores", "shares_credit"]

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
) -> Quality:
    """Fit a quality's name, an estimator or given scores to the training rows.

    Features in `without`, left out, or constant in those rows take no part and score 0.
    """
    training = dataset.training()
    usable = np.ones(len(dataset.names), bool)
    usable[[*without, *dataset.left_out]] = False
    if training.table.rows is not None:
        usable[constants(training.table, np.flatnonzero(usable))] = False
    used = np.flatnonzero(usable)
    if isinstance(quality, Linear):
        return linear(training, used, quality, None if weights is None else weights[dataset.train])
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

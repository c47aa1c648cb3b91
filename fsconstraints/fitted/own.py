"""The user's own estimator after its fit, given a new table in the form that it was fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.schema import find_columns
from fsconstraints.data.target import Target
from fsconstraints.evaluation.metrics import Weights
from fsconstraints.evaluation.model import class_flags

if TYPE_CHECKING:
    from fsconstraints.evaluation.estimator import BoundEstimator


@dataclass(frozen=True, eq=False)
class OwnModel:
    """A fitted copy of the estimator in a `ModelScore`."""

    estimator: Any
    names: tuple[str, ...]
    """The set's features."""
    template: Any
    """One row of the frame or array that it was fitted on."""
    places: tuple[int, ...]
    """Where each feature is in that row. Any other column is constant."""
    classes: Any

    @classmethod
    def fit(
        cls,
        bound: BoundEstimator,
        dataset: Dataset,
        names: tuple[str, ...],
        whole: bool,
        target: Target,
        weights: Weights,
    ) -> OwnModel:
        """Fit to the training rows. `whole` says that the estimator gets every feature's column."""
        train: Ints = dataset.train
        estimator = bound.fit(train, bound.labels(target, train, weights), weights, checked=False)
        places = tuple(map(dataset.columns.index, names) if whole else range(len(names)))
        return cls(estimator, names, bound.rows(train[:1]), places, target.classes)

    def predict(self, frame: pd.DataFrame) -> Any:
        predicted = np.asarray(self.estimator.predict(self._input(frame)))
        return predicted.ravel() if predicted.shape[1:] == (1,) else predicted

    def probabilities(self, frame: pd.DataFrame) -> Floats:
        """A column for each class, in the order of `classes`."""
        if not hasattr(self.estimator, "predict_proba"):
            raise Error(f"{type(self.estimator).__name__} gives no probabilities. Use predict.")
        places = class_flags(self.estimator.classes_, self.classes)
        return np.asarray(self.estimator.predict_proba(self._input(frame)) @ places)

    def _input(self, frame: pd.DataFrame) -> Any:
        rows = pd.DataFrame(self.template).take(np.zeros(len(frame), np.int64))
        for place, at in zip(self.places, find_columns(self.names, frame), strict=True):
            values, dtype = frame.iloc[:, at], rows.dtypes.iloc[place]
            if isinstance(dtype, pd.CategoricalDtype):  # Some estimators read only the codes.
                values = values.astype(object).where(values.isin(dtype.categories)).astype(dtype)
            rows.isetitem(place, values.array)
        is_frame = isinstance(self.template, pd.DataFrame)
        return rows.set_axis(frame.index) if is_frame else rows.to_numpy()

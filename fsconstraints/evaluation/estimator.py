"""The user's own estimator, made ready to be fitted to many sets of their columns."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fsconstraints.core.arrays import Ints, Numbers
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.target import Target
from fsconstraints.evaluation.metrics import Weights

_READ_FRAMES = ("ColumnTransformer", "FunctionTransformer")
_BY_COLUMN = (
    "transformers",
    "categorical_features",
    "interaction_cst",
    "monotone_constraints",
    "monotonic_cst",
)
"""Parameters that refer to columns, so that the table must keep its shape."""


@dataclass(frozen=True, eq=False)
class BoundEstimator:
    """The estimator with one set's columns and no others, as it may be sent to a worker."""

    prototype: Any
    X: Any
    weight_key: str
    ridge: float | None
    """The penalty, if the fit is linear least squares."""

    def rows(self, rows: Ints) -> Any:
        return self.X.take(rows, axis=0)

    def labels(self, target: Target, rows: Ints, weights: Weights) -> Any:
        return labels_for(self.prototype, target, rows, weights)

    def fit(self, train: Ints, y: Any, weights: Weights, checked: bool) -> Any:
        """Fit a copy. `checked` says that an earlier fit has accepted the parameters."""
        weighted = {} if weights is None else {self.weight_key: weights}
        model = for_outputs(copy.deepcopy(self.prototype), y)
        routing = {} if weights is None else {"enable_metadata_routing": False}  # For the key.
        with config_context(skip_parameter_validation=checked, **routing):
            model.fit(self.rows(train), y, **weighted)
        return model


class UserEstimator:
    """A seeded copy of the user's estimator, and the form in which it needs the table."""

    def __init__(self, estimator: Any, dataset: Dataset, weighted: bool, may_see_frames: bool):
        """`may_see_frames` says that other code of the user's gets the columns too."""
        self.prototype = seeded_clone(estimator, dataset.random_state)
        self.whole = refers_to_columns(estimator)
        """Whether the table must keep its shape, with the other columns made constant."""
        self.final, path = self.prototype, ""
        while isinstance(self.final, Pipeline):
            step, self.final = self.final.steps[-1]
            path += f"{step}__"
        self._weight_key = f"{path}sample_weight"
        if weighted and not has_fit_parameter(self.final, "sample_weight"):
            raise Error(
                f"{type(self.final).__name__} takes no sample weights. Use another model, or "
                "drop sample_weight."
            )
        self._dataset, self._rows = dataset, np.arange(dataset.n_rows)
        self._arrays_suffice = not (may_see_frames or self.whole) and _takes_frames_as_arrays(
            self.prototype
        )
        self._numbers: dict[int, Any] = {}

    @property
    def default_scoring(self) -> str | None:
        """The name of what its `score` method gives, if that is the usual."""
        of_regressors = "concordance" if self._dataset.task == "survival" else "r2"
        usual = {ClassifierMixin.score: "accuracy", RegressorMixin.score: of_regressors}
        return usual.get(getattr(type(self.final), "score", None))

    def on(self, features: Numbers) -> BoundEstimator:
        names = [self._dataset.names[j] for j in features]
        if self.whole:
            X = whole_table(self._dataset, set(names), self._rows)
        elif self._arrays_suffice and all(self._column(j) is not None for j in features):
            X = np.column_stack([self._numbers[j] for j in features])
        else:
            X = self._dataset.original(names, self._rows)
        plain = self._arrays_suffice and isinstance(X, np.ndarray) and X.dtype.kind in "if"
        ridge = _ridge_penalty(self.prototype) if plain and np.isfinite(X).all() else None
        return BoundEstimator(
            self.prototype, X if ridge is None else X.astype(float), self._weight_key, ridge
        )

    def _column(self, j: int) -> Any:
        """The column as an array, if it holds plain numbers."""
        if j not in self._numbers:
            column = pd.DataFrame(self._dataset.original([self._dataset.names[j]], self._rows))
            dtype = column.dtypes.iloc[0]
            plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
            self._numbers[j] = column.to_numpy()[:, 0] if plain else None
        return self._numbers[j]


def labels_for(estimator: Any, target: Target, rows: Ints, weights: Weights = None) -> Any:
    """Return the `y` to fit. For survival, a plain regressor gets martingale residuals."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    is_plain = getattr(type(estimator), "score", None) is RegressorMixin.score
    if target.task == "survival" and is_plain:
        return target.residuals(rows, weights)
    return target.labels(rows)


def for_outputs(estimator: Any, y: Any) -> Any:
    """Wrap an estimator that takes one target in a `MultiOutputRegressor`, if `y` has several."""
    if y.ndim == 1 or not hasattr(estimator, "__sklearn_tags__"):
        return estimator
    takes_several = estimator.__sklearn_tags__().target_tags.multi_output
    return estimator if takes_several else MultiOutputRegressor(estimator)


def seeded_clone(estimator: Any, random_state: int) -> Any:
    """Return an unfitted copy in which every `random_state` that was None has this seed."""
    unseeded = {
        key: random_state % 2**32
        for key, value in estimator.get_params().items()
        if value is None and key.rpartition("__")[2] == "random_state"
    }
    return clone(estimator).set_params(**unseeded)


def refers_to_columns(estimator: Any) -> bool:
    """Whether a parameter lists columns. A transformer may pick its own with a function."""
    for key, value in estimator.get_params().items():
        name = key.rpartition("__")[2]
        if name == "transformers" and all(callable(part[-1]) for part in value):
            continue
        if name in _BY_COLUMN and pd.api.types.is_list_like(value):
            return True
    return False


def whole_table(dataset: Dataset, used: set[str], rows: Ints) -> Any:
    """Return these rows of every feature, with each column outside `used` made constant."""
    X = dataset.original(dataset.columns, rows)
    frame = pd.DataFrame(X)
    for place, name in enumerate(dataset.columns):
        if name not in used:
            column = frame.iloc[:, place]
            frame.isetitem(place, column.array[np.full(len(frame), column.notna().argmax())])
    return frame if isinstance(X, pd.DataFrame) else frame.to_numpy()


def _takes_frames_as_arrays(estimator: Any) -> bool:
    """Whether it is scikit-learn's own code throughout, which makes arrays of numeric frames."""
    return all(
        type(part).__module__.startswith("sklearn.") and type(part).__name__ not in _READ_FRAMES
        for part in (estimator, *estimator.get_params().values())
        if hasattr(part, "fit") or (callable(part) and not isinstance(part, type))
    )


def _ridge_penalty(model: Any) -> float | None:
    """Return the penalty if `least_squares` gives the same fit as this model, or else None."""
    if type(model) not in (LinearRegression, Ridge) or not model.fit_intercept or model.positive:
        return None
    if type(model) is LinearRegression:
        return 0.0
    exact = model.solver in ("auto", "cholesky", "svd") and isinstance(model.alpha, int | float)
    return float(model.alpha) if exact and model.alpha >= 0 else None

"""The built-in models, which are chosen by name. They accept text and missing values."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import Style, fit_encoder
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.boosting import boost, scaled_labels
from fsconstraints.evaluation.metrics import Weights
from fsconstraints.evaluation.predictors import (
    Affine,
    EachTarget,
    NearestRows,
    OnEncoded,
    Predictor,
    SameForAll,
)
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.evaluation.spec import Linear
from fsconstraints.evaluation.trees import of_sklearn

if TYPE_CHECKING:
    from fsconstraints.evaluation.linear.case_control import CaseControl
    from fsconstraints.evaluation.linear.model import LinearModels
    from fsconstraints.evaluation.linear.plan import CodingPlan

Predict = Callable[[Ints], Floats]
"""Takes row numbers. Returns the quantity, a risk, or a column for each class or target."""

_MOST_FOR_LIKELIHOOD = 300
"""With this many features or more, a penalised fit replaces maximum likelihood."""
_COX = Linear(ridge=1)
"""The named linear model of survival. Its ridge keeps every fit finite."""


@dataclass(frozen=True, eq=False)
class NamedModel:
    """A model with one set's columns and no others, as it may be sent to a worker."""

    name: str
    table: Table
    target: Target
    random_state: int
    linear: Linear | None = None
    """The maximum likelihood model that stands in for "linear", where it can be fitted."""
    tested: bool = False
    """Whether that model also keeps what its standard errors and p-values need."""
    plan: CodingPlan | None = None
    """How that model codes these columns."""
    of_all_rows: Callable[..., LinearModels] | None = None
    """Gives that model for all training rows of a partitioned table, in place of a sample's."""
    sampling: CaseControl | None = None
    """How that model allows for a sample that favours rare classes."""

    def predictor(self, train: Ints, weights: Weights) -> Predict:
        """Fit the model to these rows, and return a function that predicts any rows."""
        fitted = self.fit(train, weights)
        return lambda rows: self.table.take(rows).by_rows(fitted)

    def fit(self, train: Ints, weights: Weights) -> Predictor:
        """Fit the model to these rows. The result predicts any table that has these columns."""
        if self.target.several is not None:
            each = (self._of_one(*pair) for pair in enumerate(self.target.each))
            return EachTarget(tuple(one.fit(train, weights) for one in each))
        if self.target.task == "survival":
            return self._fit_survival(train, weights)
        y, classes = self.target.values[train], self.target.classes
        if not len(self.table.values) or np.ptp(y) == 0:
            return self._without_features(y, weights)
        if self.name == "lightgbm":
            return boost(self.table, self.target, train, 100, self.random_state, weights)
        if self.linear and (self.of_all_rows or self._is_narrow(train)):
            return self._by_likelihood(self.linear, train, weights)
        style: Style = "linear" if self.name in ("linear", "knn") else "trees"
        encoder, X = fit_encoder(self.table.take(train), self.target.take(train), style)
        weighted = {} if weights is None else {"sample_weight": weights}
        if classes is not None:
            model = self._estimator(len(train)).fit(X, y, **weighted)
            places = np.eye(len(classes))[model.classes_.astype(np.int64)]
            return OnEncoded(encoder, self._as_arrays(model), places)
        if self.name == "linear":
            coefficients, intercept = least_squares(X, y, weights, ridge=1e-3)
            return OnEncoded(encoder, Affine(coefficients[:, None], np.array([intercept])))
        labels, _, scale = scaled_labels(self.target, train)
        assert scale is not None
        model = self._estimator(len(train)).fit(X, labels[:, 0], **weighted)
        return OnEncoded(encoder, self._as_arrays(model), None, scale)

    def _of_one(self, output: int, target: Target) -> NamedModel:
        """This model for one of several targets."""
        summed = self.of_all_rows and functools.partial(self.of_all_rows, output=output)
        return replace(self, target=target, of_all_rows=summed)

    def _fit_survival(self, train: Ints, weights: Weights) -> Predictor:
        """Boosting and Cox regression fit the hazard. Other models fit martingale residuals."""
        counted = train if weights is None else train[weights > 0]
        if not (len(self.table.values) and len(counted) and self.target.take(counted).varies):
            return SameForAll(np.zeros(()))
        if self.name == "lightgbm":
            return boost(self.table, self.target, train, 100, self.random_state, weights)
        if self.name == "linear" and self._is_narrow(train):
            return self._by_likelihood(self.linear or _COX, train, weights)
        residuals = np.zeros(self.table.n_rows)
        residuals[train] = self.target.residuals(train, weights)
        return replace(self, target=Target(residuals)).fit(train, weights)

    def _is_narrow(self, train: Ints) -> bool:
        return len(self.table.values) < min(_MOST_FOR_LIKELIHOOD, len(train))

    def _by_likelihood(self, spec: Linear, train: Ints, weights: Weights) -> Predictor:
        from fsconstraints.evaluation.linear.model import LinearModels
        from fsconstraints.evaluation.linear.predictor import LinearPredictor

        used = np.arange(len(self.table.values))
        if self.of_all_rows is not None:
            models = self.of_all_rows()
        else:
            table, target = self.table.take(train), self.target.take(train)
            if self.sampling is not None and weights is not None:
                weights = self.sampling.unweighted(weights, target.values)
            models = LinearModels.of(table, target, used, weights, spec.ridge, self.plan)
        fitted = LinearPredictor.of(models, models.fit(used), self.tested)
        return fitted if self.sampling is None else self.sampling.corrected(fitted)

    def _without_features(self, y: Floats, weights: Weights) -> Predictor:
        if self.target.classes is None:
            return SameForAll(np.asarray(np.average(y, weights=weights)))
        counts = np.bincount(y.astype(np.int64), weights, len(self.target.classes))
        return SameForAll(counts / counts.sum())

    def _as_arrays(self, model: Any) -> Callable[[Floats], Floats]:
        """The fitted estimator as plain arrays, which can be saved. Neighbours stay as they are."""
        if self.name == "knn":
            return NearestRows(model)
        if self.name != "linear":
            return of_sklearn([each.tree_ for each in getattr(model, "estimators_", [model])])
        against_first = [(0, 0), (len(model.classes_) - len(model.coef_), 0)]
        coefficients = np.pad(model.coef_.T, against_first)
        return Affine(coefficients, np.pad(model.intercept_, against_first[1]), softmax=True)

    def _estimator(self, n_rows: int) -> Any:
        from sklearn import ensemble, linear_model, neighbors, tree

        kind = "Regressor" if self.target.classes is None else "Classifier"
        seed, leaf = self.random_state % 2**31, min(5, max(1, n_rows // 10))
        match self.name:
            case "linear":
                return linear_model.LogisticRegression(max_iter=1000)
            case "knn":
                return getattr(neighbors, f"KNeighbors{kind}")(leaf)
            case "tree":
                return getattr(tree, f"DecisionTree{kind}")(
                    min_samples_leaf=leaf, random_state=seed
                )
        return getattr(ensemble, f"RandomForest{kind}")(random_state=seed)

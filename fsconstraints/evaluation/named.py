"""The models that go by name. They take text and missing values as they come."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.data.encoding import Style, fit_encoder
from fsconstraints.data.table import Table
from fsconstraints.data.target import Target
from fsconstraints.evaluation.boosting import boost, scaled_labels
from fsconstraints.evaluation.metrics import Weights
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.evaluation.spec import Linear

Predict = Callable[[Ints], Floats]
"""From rows to the quantity, to a risk, or to a column for each class or target."""

_MOST_FOR_LIKELIHOOD = 300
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

    def predictor(self, train: Ints, weights: Weights) -> Predict:
        """Fit the model to these rows, and return a function that predicts any rows."""
        if self.target.several is not None:
            each = [replace(self, target=t).predictor(train, weights) for t in self.target.each]
            return lambda rows: np.column_stack([predict(rows) for predict in each])
        if self.target.task == "survival":
            return self._of_risks(train, weights)
        y, classes = self.target.values[train], self.target.classes
        if not len(self.table.values) or np.ptp(y) == 0:
            return self._without_features(y, weights)
        if self.name == "lightgbm":
            return boost(self.table, self.target, train, 100, self.random_state, weights).predict
        if self.linear and self._is_narrow(train):
            return self._by_likelihood(self.linear, train, weights)
        style: Style = "linear" if self.name in ("linear", "knn") else "trees"
        encoder, X = fit_encoder(self.table.take(train), self.target.take(train), style)
        weighted = {} if weights is None else {"sample_weight": weights}
        if classes is not None:
            model = self._estimator(len(train)).fit(X, y, **weighted)
            places = np.eye(len(classes))[model.classes_.astype(np.int64)]
            return lambda rows: model.predict_proba(encoder(self.table.take(rows))) @ places
        if self.name == "linear":
            coefficients, intercept = least_squares(X, y, weights, ridge=1e-3)
            return lambda rows: encoder(self.table.take(rows)) @ coefficients + intercept
        labels, _, scale = scaled_labels(self.target, train)
        assert scale is not None
        model = self._estimator(len(train)).fit(X, labels[train, 0], **weighted)
        return lambda rows: scale[0] + scale[1] * model.predict(encoder(self.table.take(rows)))

    def _of_risks(self, train: Ints, weights: Weights) -> Predict:
        """Boosting and Cox regression fit the hazard. The others fit the martingale residuals."""
        counted = train if weights is None else train[weights > 0]
        if not (len(self.table.values) and len(counted) and self.target.take(counted).varies):
            return lambda rows: np.zeros(len(rows))
        if self.name == "lightgbm":
            return boost(self.table, self.target, train, 100, self.random_state, weights).predict
        if self.name == "linear" and self._is_narrow(train):
            return self._by_likelihood(self.linear or _COX, train, weights)
        residuals = np.zeros(self.table.n_rows)
        residuals[train] = self.target.residuals(train, weights)
        return replace(self, target=Target(residuals)).predictor(train, weights)

    def _is_narrow(self, train: Ints) -> bool:
        return len(self.table.values) < min(_MOST_FOR_LIKELIHOOD, len(train))

    def _by_likelihood(self, spec: Linear, train: Ints, weights: Weights) -> Predict:
        from fsconstraints.evaluation.linear.model import LinearModels

        table, used = self.table.take(train), np.arange(len(self.table.values))
        models = LinearModels.of(table, self.target.take(train), used, weights, spec.ridge)
        fit = models.fit(used)
        return lambda rows: models.predict(fit, self.table.take(rows))

    def _without_features(self, y: Floats, weights: Weights) -> Predict:
        if self.target.classes is None:
            return lambda rows: np.full(len(rows), np.average(y, weights=weights))
        counts = np.bincount(y.astype(np.int64), weights, len(self.target.classes))
        return lambda rows: np.tile(counts / counts.sum(), (len(rows), 1))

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

"""Wraps a fitted named model as an estimator, so that scikit-learn's scorers can call it."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from fsconstraints.evaluation.named import Predict


class RowRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A named model as a scorer expects it. Its input is a column of row numbers."""

    def __init__(self, function: Predict) -> None:
        self.function = function

    def predict(self, X: Any) -> Any:
        return self.function(X[:, 0])


class RowClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A named model of classes as a scorer expects it. Its classes are sorted."""

    def __init__(self, function: Predict, labels: Any) -> None:
        self.function, self.labels = function, labels
        self.classes_ = np.sort(labels)

    def predict_proba(self, X: Any) -> Any:
        return self.function(X[:, 0])[:, np.argsort(self.labels)]

    def predict(self, X: Any) -> Any:
        return self.labels[self.function(X[:, 0]).argmax(axis=1)]

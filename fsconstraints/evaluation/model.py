"""Fits a model to some features on some rows, and scores it on other rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.target import Target
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.intervals import bootstrap_rows
from fsconstraints.evaluation.metrics import Metric, Weights
from fsconstraints.evaluation.named import NamedModel
from fsconstraints.evaluation.ridge import least_squares
from fsconstraints.evaluation.scorer import as_score
from fsconstraints.evaluation.scoring import Scoring, scoring_for
from fsconstraints.evaluation.spec import Linear, ModelScore

if TYPE_CHECKING:
    from fsconstraints.evaluation.estimator import BoundEstimator, UserEstimator


@dataclass(frozen=True, eq=False)
class SplitScore:
    """How a fitted model does on some test rows."""

    predictions: Floats | None
    """For each test row the quantity, or a probability for each of the target's classes."""
    metric: str
    score: float
    rescore: Callable[[Ints], float]
    """The score on the test rows at these positions."""

    def on_sample(self, positions: Ints) -> float:
        """Return the score on a bootstrap sample, or NaN if the scorer misses a class in it."""
        try:
            return self.rescore(positions)
        except ValueError:
            return math.nan


@dataclass(frozen=True, eq=False)
class SetEvaluator:
    """A model, the columns of one set, and a metric: all that a worker needs to score the set."""

    model: NamedModel | BoundEstimator
    target: Target
    weights: Weights
    metric: Metric | Scoring

    def evaluate(self, train: Ints, test: Ints, checked: bool = False) -> SplitScore:
        """Fit and score. `checked` says that an earlier fit has accepted the parameters."""
        from joblib import parallel_config

        with parallel_config(prefer=None):  # Forests cannot predict if processes are preferred.
            if isinstance(metric := self.metric, Scoring):
                return self._by_scorer(metric, train, test, checked)
            predicted, truth = self._predict(train, test, checked), self.target.values[test]
        if self.target.is_compound:
            truth = self.target.labels(test)

        def rescore(at: Ints | slice) -> float:
            return metric.score(truth[at], predicted[at], self._weights(test[at]))

        return SplitScore(predicted, metric.name, rescore(slice(None)), rescore)

    def _predict(self, train: Ints, test: Ints, checked: bool) -> Floats:
        model, weights, classes = self.model, self._weights(train), self.target.classes
        if isinstance(model, NamedModel):
            return model.predictor(train, weights)(test)
        y, X = model.labels(self.target, train, weights), model.rows(test)
        if model.ridge is not None and classes is None and y.ndim == 1:
            coefficients, intercept = least_squares(model.rows(train), y, weights, model.ridge)
            return np.asarray(X @ coefficients + intercept)
        fitted = model.fit(train, y, weights, checked)
        if classes is None:
            return np.asarray(fitted.predict(X), float).reshape(len(test), *y.shape[1:])
        if self.metric == metrics.ACCURACY:
            return class_flags(np.ravel(fitted.predict(X)), classes)
        return np.asarray(fitted.predict_proba(X) @ class_flags(fitted.classes_, classes))

    def _by_scorer(self, scoring: Scoring, train: Ints, test: Ints, checked: bool) -> SplitScore:
        from fsconstraints.evaluation.adapters import RowClassifier, RowRegressor

        model, classes = self.model, self.target.classes
        if isinstance(model, NamedModel):
            predict = model.predictor(train, self._weights(train))
            fitted = RowRegressor(predict) if classes is None else RowClassifier(predict, classes)
        else:
            weights = self._weights(train)
            fitted = model.fit(train, model.labels(self.target, train, weights), weights, checked)

        def rescore(at: Ints | slice) -> float:
            rows = test[at]
            X = rows[:, None] if isinstance(model, NamedModel) else model.rows(rows)
            weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
            return as_score(scoring.scorer(fitted, X, self.target.labels(rows), **weighted))

        return SplitScore(None, scoring.name, rescore(slice(None)), rescore)

    def _weights(self, rows: Ints) -> Weights:
        return None if self.weights is None else self.weights[rows]


def class_flags(labels: Any, classes: Any) -> Floats:
    """One-hot encode the labels, with a column for each of the classes."""
    flags = np.asarray(labels)[:, None] == classes
    if not flags.any(axis=1).all():
        raise ValueError("the model predicts values that are not classes of the target")
    return np.asarray(flags, np.float64)


class ModelEvaluator:
    """Scores any set of a table's features by one model and one scoring.

    `weights` has an entry for each of the dataset's rows.
    """

    def __init__(
        self, dataset: Dataset, spec: ModelScore | Linear | None = None, weights: Weights = None
    ):
        self.linear = spec if isinstance(spec, Linear) else None
        spec = ModelScore("linear") if isinstance(spec, Linear) else spec
        self.dataset, self.spec, self.weights = dataset, spec or ModelScore(), weights
        self.own: UserEstimator | None = None
        self._plan = None
        self._summed = self._sampling = None
        if self.linear:
            from fsconstraints.evaluation.linear.case_control import CaseControl
            from fsconstraints.evaluation.linear.plan import CodingPlan
            from fsconstraints.evaluation.linear.summed import summed_least_squares

            self._plan = CodingPlan.of(self.linear, dataset)
            self._summed = summed_least_squares(dataset, self.linear.coding, weights)
            self._sampling = CaseControl.of(dataset, self.linear.coding)
        classes, scoring = dataset.target.classes, self.spec.scoring
        # Scikit-learn refuses numbers and booleans that are held as objects.
        labels = None if classes is None else pd.Series(classes).infer_objects().to_numpy()
        self._target = replace(dataset.target, classes=labels)
        if self.spec.named is None:
            from fsconstraints.evaluation.estimator import UserEstimator

            weighted = weights is not None
            self.own = UserEstimator(self.spec.estimator, dataset, weighted, callable(scoring))
            scoring = scoring or self.own.default_scoring
        elif self.spec.named == "knn" and weights is not None:
            raise Error("knn takes no sample weights. Use another model, or drop sample_weight.")
        self._asked = None
        if scoring or self.own:
            self._asked = scoring_for(scoring, self._target, self.spec.estimator, self.name)

    @property
    def name(self) -> str:
        if self.own is not None:
            return type(self.own.final).__name__
        if self.spec.named == "linear" and self.dataset.task == "survival":
            return "the Cox model"
        return "LightGBM" if self.spec.named == "lightgbm" else f"the {self.spec.named} model"

    def metric(self, *tests: Ints) -> Metric | Scoring:
        """Return the metric that was asked for, or else one that is defined on each of `tests`."""
        return self._asked or metric_for(self.dataset, *tests)

    @property
    def n_fitted(self) -> int:
        """The number of rows to which a set's final model is fitted."""
        return len(self.dataset.train if self._summed is None else self.dataset.all_train)

    def for_set(
        self, features: Numbers, metric: Metric | Scoring, final: bool = True
    ) -> SetEvaluator:
        """Bind the model to these features' columns, in a form that can be sent to a worker.

        A `final` model is one for the dataset's `train`, as opposed to a fold of those rows.
        """
        dataset, chosen = self.dataset, sorted(set(features))
        if self.own:
            return SetEvaluator(self.own.on(chosen), self._target, self.weights, metric)
        used = [j for j in chosen if j not in dataset.left_out]
        table, plan = dataset.table.pick(used), self._plan and self._plan.pick(used)
        of_all_rows = None
        if final and self.linear and self._summed:
            places = np.array(used, np.int64), np.arange(len(used))
            of_all_rows = functools.partial(self._summed.models, *places, self.linear.ridge)
        model = NamedModel(
            self.spec.named or "",
            table,
            dataset.target,
            dataset.random_state,
            self.linear,
            plan=plan,
            of_all_rows=of_all_rows,
            sampling=self._sampling,
        )
        return SetEvaluator(model, self._target, self.weights, metric)

    def evaluate(self, features: Numbers, train: Ints, test: Ints) -> SplitScore:
        """Fit on these features of `train`, and score on `test`. A failed fit scores NaN."""
        metric = self.metric(test)
        try:
            return self.for_set(features, metric, train is self.dataset.train).evaluate(train, test)
        except Exception:
            if self.own is None and self.spec.scoring is None:  # None of the user's code ran.
                raise
            return SplitScore(None, metric.name, math.nan, lambda _: math.nan)


def bootstrap(
    dataset: Dataset, models: Sequence[SplitScore], units: Ints, rng: np.random.Generator
) -> Iterator[list[float] | None]:
    """Yield every model's score on one bootstrap sample of the held-out rows after another.

    `units` is as for `bootstrap_rows`. A sample on which a score is undefined gives None.
    """
    usual = metric_for(dataset, dataset.test)
    for rows in bootstrap_rows(units, rng):
        if metric_for(dataset, dataset.test[rows]) != usual:
            yield None
        else:
            scores = [model.on_sample(rows) for model in models]
            # A model whose fit failed is NaN on every sample, and must not spoil the others.
            failed = sum(math.isnan(model.score) for model in models)
            yield scores if np.isnan(scores).sum() <= failed else None


def metric_for(dataset: Dataset, *tests: Ints) -> Metric:
    """Return the default metric: concordance for survival, else ROC AUC or R².

    If the target is constant in one of the `tests`, those two are undefined, and accuracy or the
    absolute error is used.
    """
    if dataset.task == "survival":
        return metrics.CONCORDANCE
    varies = all(dataset.target.take(test).varies for test in tests)
    if dataset.target.several is not None:
        return metrics.MEAN_R2 if varies else metrics.MEAN_NEGATIVE_MAE
    if dataset.target.classes is None:
        return metrics.R2 if varies else metrics.NEGATIVE_MAE
    if not varies:
        return metrics.ACCURACY
    return metrics.AUC if len(dataset.target.classes) == 2 else metrics.MACRO_AUC

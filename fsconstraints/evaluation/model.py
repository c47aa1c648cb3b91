"""The model evaluator: fit some features on some rows, and score them on others."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats, Ints, Numbers
from fsconstraints.core.errors import Error, suggest
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.target import Target
from fsconstraints.evaluation import metrics
from fsconstraints.evaluation.metrics import Metric, Weights
from fsconstraints.evaluation.named import Named, Predict
from fsconstraints.evaluation.scorer import as_score
from fsconstraints.evaluation.spec import ModelScore

if TYPE_CHECKING:
    from fsconstraints.evaluation.own import Own, OwnEstimator

_OF_ONE_CLASS = ("f1", "precision", "recall", "jaccard")


@runtime_checkable
class RowModel(Protocol):
    """A model that holds its table and target, so that it needs only row numbers."""

    def predictor(self, train: Ints, weights: Weights) -> Predict: ...


@dataclass(frozen=True)
class Scoring:
    """A scikit-learn scorer, which needs the fitted estimator and not only its predictions."""

    name: str
    scorer: Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictions: Floats | None
    """For each test row the quantity, or a probability for each of the target's classes."""
    metric: str
    score: float
    rescore: Callable[[Ints], float]
    """The score on the test rows at these positions."""


@dataclass(frozen=True, eq=False)
class Case:
    """All that it takes to score one set."""

    model: RowModel | Own
    target: Target
    weights: Weights
    metric: Metric | Scoring

    def evaluate(self, train: Ints, test: Ints, checked: bool = False) -> Evaluation:
        """`checked` says that an earlier fit has accepted the estimator's parameters."""
        from joblib import parallel_config

        with parallel_config(prefer=None):  # Forests cannot predict if processes are preferred.
            return self._evaluate(train, test, checked)

    def _evaluate(self, train: Ints, test: Ints, checked: bool) -> Evaluation:
        metric = self.metric
        if isinstance(metric, Scoring):
            return self._by_scorer(metric, train, test, checked)
        predicted = self._predictor(train, checked)(test)
        truth = self.target.values[test]

        def rescore(at: Ints | slice) -> float:
            return metric.score(truth[at], predicted[at], self._weights(test[at]))

        return Evaluation(predicted, metric.name, rescore(slice(None)), rescore)

    def _predictor(self, train: Ints, checked: bool) -> Predict:
        own, weights, classes = self.model, self._weights(train), self.target.classes
        if isinstance(own, RowModel):
            return own.predictor(train, weights)
        if own.ridge is not None and classes is None:
            return own.solve(train, self.target.values[train], weights)
        fitted = own.fit(train, self._labels(train), weights, checked)
        if classes is None:
            return lambda rows: np.asarray(fitted.predict(own.rows(rows)), float).reshape(len(rows))
        if self.metric == metrics.ACCURACY:
            return lambda rows: _flags(np.ravel(fitted.predict(own.rows(rows))), classes)
        return lambda rows: fitted.predict_proba(own.rows(rows)) @ _flags(fitted.classes_, classes)

    def _by_scorer(self, scoring: Scoring, train: Ints, test: Ints, checked: bool) -> Evaluation:
        from fsconstraints.evaluation.own import Classes, Quantities

        own, classes = self.model, self.target.classes
        if isinstance(own, RowModel):
            predict = own.predictor(train, self._weights(train))
            fitted = Quantities(predict) if classes is None else Classes(predict, classes)
        else:
            fitted = own.fit(train, self._labels(train), self._weights(train), checked)

        def rescore(at: Ints | slice) -> float:
            rows = test[at]
            X = rows[:, None] if isinstance(own, RowModel) else own.rows(rows)
            weighted = {} if self.weights is None else {"sample_weight": self.weights[rows]}
            return as_score(scoring.scorer(fitted, X, self._labels(rows), **weighted))

        return Evaluation(None, scoring.name, rescore(slice(None)), rescore)

    def _labels(self, rows: Ints) -> Any:
        values, classes = self.target.values[rows], self.target.classes
        return values if classes is None else classes[values.astype(np.int64)]

    def _weights(self, rows: Ints) -> Weights:
        return None if self.weights is None else self.weights[rows]


def _flags(labels: Any, classes: Any) -> Floats:
    flags = np.asarray(labels)[:, None] == classes
    if not flags.any(axis=1).all():
        raise ValueError("the model predicts values that are not classes of the target")
    return np.asarray(flags, np.float64)


def _has_positive(classes: Any) -> bool:
    return len(classes) == 2 and 1 in classes.tolist()


class Judge:
    """A model and a scoring for one table. `weights` has one for each of the dataset's rows."""

    def __init__(self, dataset: Dataset, spec: ModelScore | None = None, weights: Weights = None):
        self.dataset, self.spec, self.weights = dataset, spec or ModelScore(), weights
        self.own: OwnEstimator | None = None
        classes, scoring = dataset.target.classes, self.spec.scoring
        # Scikit-learn refuses numbers and booleans that are held as objects.
        labels = None if classes is None else pd.Series(classes).infer_objects().to_numpy()
        self._target = Target(dataset.target.values, labels)
        if self.spec.named is None:
            from fsconstraints.evaluation.own import OwnEstimator

            weighted = weights is not None
            self.own = OwnEstimator(self.spec.estimator, dataset, weighted, callable(scoring))
            scoring = scoring or self.own.default_scoring
        elif self.spec.named == "knn" and weights is not None:
            raise Error("knn takes no sample weights. Use another model, or drop sample_weight.")
        self._asked = self._scoring(scoring) if scoring or self.own else None

    @property
    def name(self) -> str:
        if self.own is not None:
            return type(self.own.final).__name__
        return "LightGBM" if self.spec.named == "lightgbm" else f"the {self.spec.named} model"

    def metric(self, *tests: Ints) -> Metric | Scoring:
        """One metric for all these test rows."""
        return self._asked or metric_for(self.dataset, *tests)

    def case(self, features: Numbers, metric: Metric | Scoring) -> Case:
        chosen = sorted(set(features))
        named = self.spec.named or ""
        model = self.own.on(chosen) if self.own else Named.on(named, self.dataset, chosen)
        return Case(model, self._target, self.weights, metric)

    def evaluate(self, features: Numbers, train: Ints, test: Ints) -> Evaluation:
        """The model on these features of the `train` rows. If it fails, the score is NaN."""
        metric = self.metric(test)
        try:
            return self.case(features, metric).evaluate(train, test)
        except Exception:
            if self.own is None and self.spec.scoring is None:  # None of the user's code ran.
                raise
            return Evaluation(None, metric.name, math.nan, lambda _: math.nan)

    def _scoring(self, scoring: Any) -> Metric | Scoring:
        if isinstance(scoring, str) and (quick := self._quick(scoring)):
            return quick
        from sklearn.metrics import check_scoring, get_scorer, get_scorer_names

        if isinstance(scoring, FunctionType) and scoring.__module__.startswith("sklearn.metrics"):
            raise Error(f"{scoring.__name__} is a metric. Give make_scorer({scoring.__name__}).")
        if callable(scoring):
            return Scoring(getattr(scoring, "__name__", "score"), scoring)
        if scoring is None:
            if not hasattr(self.spec.estimator, "score"):
                raise Error(f"{self.name} has no score method. Name a scoring, such as 'r2'.")
            return Scoring("score", check_scoring(self.spec.estimator))
        if scoring not in get_scorer_names():
            raise Error(
                f"Unknown scoring {scoring!r}.{suggest(scoring, get_scorer_names())} Use one of "
                "scikit-learn's names, such as accuracy, roc_auc, f1_macro or r2."
            )
        classes = self._target.classes
        if scoring in _OF_ONE_CLASS and classes is not None and not _has_positive(classes):
            raise Error(
                f"The scoring {scoring} needs two classes, one of them 1 or true. Use "
                f"{scoring}_macro or {scoring}_weighted, or recode the target."
            )
        return Scoring(scoring, get_scorer(scoring))

    def _quick(self, name: str) -> Metric | None:
        classes = self._target.classes
        if classes is None:
            return metrics.FOR_QUANTITIES.get(name)
        # Scikit-learn's AUC would rank by the decision function.
        by_odds = not hasattr(self.spec.estimator, "decision_function")
        if name == "roc_auc" and len(classes) == 2 and by_odds:
            return metrics.AUC
        return metrics.ACCURACY if name == "accuracy" else None


def holdout_scores(
    dataset: Dataset, sets: Sequence[Numbers], judge: Judge | None = None
) -> tuple[str, list[float]]:
    """The metric's name, and each set's score on the held-out rows."""
    if not len(dataset.test):
        raise Error("No rows are held out. Give a holdout share, such as 0.25.")
    judge = judge or Judge(dataset)
    scores = [judge.evaluate(features, dataset.train, dataset.test).score for features in sets]
    return judge.metric(dataset.test).name, scores


def evaluate(dataset: Dataset, features: Numbers, train: Ints, test: Ints) -> Evaluation:
    """LightGBM on these features of the `train` rows, judged on the `test` rows."""
    return Judge(dataset).evaluate(features, train, test)


def bootstrap(
    dataset: Dataset, models: Sequence[Evaluation], units: Ints, rng: np.random.Generator
) -> Iterator[list[float] | None]:
    """Endless draws of the held-out rows' units, with every model's score on each draw.

    A draw is None if the metric is undefined on it.
    """
    usual, n = metric_for(dataset, dataset.test), int(units.max()) + 1
    while True:
        copies = np.bincount(rng.integers(n, size=n), minlength=n)
        rows = np.repeat(np.arange(len(units)), copies[units])
        try:
            defined = metric_for(dataset, dataset.test[rows]) == usual
            scores = [model.rescore(rows) for model in models] if defined else None
        except ValueError:  # A scorer that needs every class.
            scores = None
        yield scores


def metric_for(dataset: Dataset, *tests: Ints) -> Metric:
    """ROC AUC or R², unless the target is constant in some test rows and both are undefined."""
    varies = all(np.ptp(dataset.target.values[test]) > 0 for test in tests)
    if dataset.target.classes is None:
        return metrics.R2 if varies else metrics.CLOSENESS
    if not varies:
        return metrics.ACCURACY
    return metrics.AUC if len(dataset.target.classes) == 2 else metrics.MACRO_AUC

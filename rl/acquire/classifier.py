"""The scikit-learn face of costly classification. It imports torch on use."""

from __future__ import annotations

import copy
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error, whole
from fsconstraints.dsl.logic import Rule
from fsconstraints.estimators import seed_of
from fsconstraints.explain.wording import counted
from fsconstraints.io.files import File
from fsconstraints.problem.lineage import Carried
from fsconstraints.rl.acquire.curve import Curve, Evaluation, Point
from fsconstraints.rl.acquire.labels import class_numbers, labelled, name_in
from fsconstraints.rl.acquire.preparation import Prepared, prepare, read_schema
from fsconstraints.rl.acquire.records import Given, as_given
from fsconstraints.rl.acquire.terms import Terms
from fsconstraints.rl.acquire.trace import Acquisition
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import show_progress
from fsconstraints.runtime.pytorch import require_torch

if TYPE_CHECKING:
    from fsconstraints.rl.acquire.buyer import Buyer
    from fsconstraints.rl.acquire.session import Session

_WORTH = 0.05
"""By default, spending all there is to spend has to gain this much accuracy."""
_HURRIED = "The time limit cut the training short. More time may give a better model."
_CURVE_WORTHS = (0.02, 0.07, 0.2, 0.6, 1.5)


class CostlyClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Buys fields one at a time for each case, within the rules, until it knows enough.

    `X` is a table, or a list of records with lists and objects at any depth. The policy maximises
    accuracy less `cost_weight` times the mean cost, and no case ever costs more than `budget`.
    `cost` names another price than the attribute `cost`, such as a budget rule with shared fees.
    `updates` is the length of training, unless `time_limit` seconds cut it short.

    After `fit`, `catalog_` has the fields, `classes_` the labels, `cost_weight_` the weight used,
    `full_cost_` the mean cost of buying everything, and `notices_` what else there is to know.
    """

    def __init__(
        self,
        rules: dsl.Rules = None,
        *,
        attributes: Any = None,
        budget: float | None = None,
        cost_weight: float | None = None,
        schema: Any = None,
        cost: Any = None,
        class_weight: Any = None,
        ignore: Any = (),
        updates: int = 600,
        time_limit: float | None = 180,
        device: str = "cpu",
        random_state: Any = 0,
    ) -> None:
        self.rules = rules
        self.attributes = attributes
        self.budget = budget
        self.cost_weight = cost_weight
        self.schema = schema
        self.cost = cost
        self.class_weight = class_weight
        self.ignore = ignore
        self.updates = updates
        self.time_limit = time_limit
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, validation: Any = None, groups: Any = None) -> Self:
        """Learn from complete cases. `y` has their labels, or names the field that does.

        A fifth of them choose the checkpoint, unless `validation` gives others as `(X, y)`.
        Cases with the same value in `groups` stay on one side of that split.
        """
        self.__dict__.pop("_buyer", None)
        weights = [None if self.cost_weight is None else _weight(self.cost_weight)]
        with show_progress():
            (point,) = self._train(X, y, validation, groups, weights)
        self.__dict__.update(vars(point.model), cost_weight=self.cost_weight)
        return self

    def curve(
        self,
        X: Any,
        y: Any = None,
        cost_weights: Iterable[float] | None = None,
        *,
        validation: Any = None,
        groups: Any = None,
    ) -> Curve:
        """A fitted copy for each weight, from one pretraining. Each has the time limit anew."""
        given = list(cost_weights) if isinstance(cost_weights, Iterable) else [cost_weights]
        weights = None if cost_weights is None else list(map(_weight, given))
        if weights == []:
            raise Error("Give at least one cost weight.")
        with show_progress():
            points = list(copy.copy(self)._train(X, y, validation, groups, weights))
        return Curve.of(points, points[0].model.full_cost_)

    def acquire(self, X: Any) -> list[Acquisition]:
        """Each case's prediction, cost, features and purchases. Only those values sway it."""
        return list(self.buyer_.acquire(self._cases(X)))

    def start(self) -> Session:
        """A new case of which nothing is known, to be answered one value at a time."""
        from fsconstraints.rl.acquire.session import Session

        return Session(self.buyer_)

    def predict_proba(self, X: Any) -> Floats:
        return self.buyer_.outcomes(self._cases(X))[0]

    def predict(self, X: Any) -> Any:
        return self.buyer_.classes[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, whatever it costs."""
        if sample_weight is None:
            return self.evaluate(X, y).accuracy
        return float(super().score(X, y, sample_weight))

    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """The accuracy and the cost on labelled cases. By default, `y` is the field of `fit`."""
        buyer, given = self.buyer_, labelled(self._cases(X), self.target_ if y is None else y)
        chances, costs = buyer.outcomes(given.cases)
        labels = class_numbers(buyer.classes, given.y)
        if (labels < 0).all():
            raise Error(f"No label is among the model's classes: {buyer.classes.tolist()!r:.200}.")
        right, weights = chances.argmax(axis=1) == labels, np.append(buyer.weights, 1)[labels]
        evenly = 1 / np.bincount(labels + 1)[labels + 1]
        accuracies = (np.average(right, weights=w) for w in (None, evenly, weights))
        figures = *accuracies, costs.mean(), costs.max(), 1 / evenly.min() / len(right)
        return Evaluation(len(right), *map(float, figures))

    def save(self, file: File) -> None:
        from fsconstraints.rl.acquire import stored

        buyer = self.buyer_
        about = {
            name: getattr(self, f"{name}_")
            for name in ("cost_weight", "full_cost", "notices", "target", "spelling")
        }
        stored.save(buyer, about, file)

    @classmethod
    def load(cls, file: File, functions: dsl.Rules = None) -> Self:
        """A saved model, ready for use. To fit one anew, give its rules and costs again.

        A file holds no code, so rules that are Python functions are given again as `functions`.
        """
        require_torch("CostlyClassifier needs")
        from fsconstraints.rl.acquire import stored

        given = [entry for entry in dsl.load(functions).entries if isinstance(entry, Rule)]
        buyer, about = stored.load(file, given)
        budget = None if buyer.shop.budget is None else float(buyer.shop.budget)
        return cls(_Loaded(), budget=budget)._holding(buyer, **about)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.dict = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_buyer")

    @property
    def buyer_(self) -> Buyer:
        check_is_fitted(self)
        return self._buyer

    def _cases(self, X: Any) -> Given:
        width = getattr(self, "n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2 and width not in (None, X.shape[1]):
            raise Error(f"X has {X.shape[1]} columns, but the model was fitted on {width}.")
        return as_given(X)

    def _holding(
        self,
        buyer: Buyer,
        cost_weight: float,
        full_cost: float,
        notices: list[str],
        target: str | None,
        spelling: Mapping[str, Any] | None = None,
    ) -> Self:
        """`spelling` is that of the file which the command line trained it on."""
        self.spelling_ = dict(spelling or {})
        self._buyer, self.classes_, self.catalog_ = buyer, buyer.classes, buyer.shop.schema.catalog
        self.cost_weight = self.cost_weight_ = cost_weight
        self.full_cost_, self.notices_, self.target_ = full_cost, notices, target
        return self

    def _train(
        self, X: Any, y: Any, validation: Any, groups: Any, weights: Sequence[float | None] | None
    ) -> Iterator[Point]:
        """A weight of None is the default, and no weights are those of the default curve."""
        clock, updates = Clock(self.time_limit), whole("updates", self.updates)
        require_torch("CostlyClassifier needs")
        seed = whole("random_state", seed_of(self.random_state), 0)
        prepared, target, notices = self._prepare(X, y, validation, groups, seed, clock)
        from fsconstraints.rl.acquire.buyer import Buyer
        from fsconstraints.rl.acquire.training import Course

        lessons = prepared.lessons
        course = Course(lessons, prepared.coders, updates, self.device, seed)
        full_cost = lessons.full_cost()
        budget = math.inf if lessons.shop.budget is None else float(lessons.shop.budget)
        outlay = min(full_cost, budget) or 1.0
        course.pretrain(clock.share(0.35))
        for position, weight in enumerate(weights or [worth / outlay for worth in _CURVE_WORTHS]):
            weight = _WORTH / outlay if weight is None else weight
            agent, standing = course.train(weight, Clock(self.time_limit) if position else clock)
            buyer = Buyer(
                lessons.shop, prepared.coders, prepared.classes, lessons.weights, agent.for_use()
            )
            if hurried := course.hurried or prepared.hurried:
                warnings.warn(_HURRIED, stacklevel=3)
            said = notices + [_HURRIED] * hurried
            model = copy.copy(self)._holding(buyer, weight, full_cost, said, target)
            yield Point(weight, standing.cost, standing.accuracy, model)

    def _prepare(
        self, X: Any, y: Any, validation: Any, groups: Any, seed: int, clock: Clock
    ) -> tuple[Prepared, str | None, list[str]]:
        if isinstance(self.rules, _Loaded):
            self.rules(None)
        program, file = dsl.load(self.rules), read_schema(self.schema)
        y = file.label if y is None and file else y
        target, cases = name_in(y), as_given(X)
        ignored = [self.ignore] if self.ignore is None or name_in(self.ignore) else self.ignore
        skip = [str(name) for name in (*ignored, target, name_in(groups)) if name is not None]
        self.__dict__.pop("n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2:
            self.n_features_in_ = X.shape[1]
        if validation is not None and not (isinstance(validation, tuple) and len(validation) == 2):
            raise Error("Give the validation cases as a pair: (X, y).")
        training = labelled(cases, y, groups)
        costs = file.costs if file else {}
        terms = Terms(program, self.attributes, self.cost, self.budget, costs, clock)
        terms.sources = Carried.by(X).sources
        if n_dropped := len(cases) - len(training.kept):
            terms.notices.append(f"Left out for want of a label: {counted(n_dropped, 'case')}.")
        checked = validation and labelled(*validation)
        prepared = prepare(
            training, checked, file.schema if file else None, terms, skip, self.class_weight, seed
        )
        for notice in terms.notices:
            warnings.warn(notice, stacklevel=4)
        return prepared, target, terms.notices


class _Loaded:
    """Stands for the rules of a loaded model, so that fitting it again cannot drop them."""

    def __call__(self, features: object) -> bool:
        raise Error("A loaded model keeps only its bound rules. To fit anew, set rules and costs.")

    def __repr__(self) -> str:
        return "<as saved>"


def _weight(weight: object) -> float:
    if (
        isinstance(weight, bool)
        or not isinstance(weight, numbers.Real)
        or not 0 <= float(weight) < math.inf
    ):
        raise Error(f"A cost weight must be a number from 0, not {weight!r}.")
    return float(weight)

"""The scikit-learn face of costly classification. It imports torch on use."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error, whole
from fsconstraints.dsl.logic import Rule
from fsconstraints.estimators import seed_of
from fsconstraints.explain.wording import counted
from fsconstraints.io.files import File
from fsconstraints.problem.lineage import Carried
from fsconstraints.rl.acquire.binding import CostModelBuilder, non_negative
from fsconstraints.rl.acquire.curve import Curve, Evaluation, Point
from fsconstraints.rl.acquire.labels import class_numbers, labelled, name_in
from fsconstraints.rl.acquire.preparation import TrainingData, prepare
from fsconstraints.rl.acquire.records import Cases, as_cases
from fsconstraints.rl.acquire.schema import read_schema
from fsconstraints.rl.acquire.trace import Acquisition
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.progress import show_progress
from fsconstraints.runtime.pytorch import require_torch

if TYPE_CHECKING:
    from fsconstraints.rl.acquire.inference import Session, TrainedModel

_LEAST_GAIN = 0.05
"""By default, spending all there is to spend has to gain this much accuracy."""
_HURRIED = "The time limit cut the training short. More time may give a better model."
_CURVE_GAINS = (0.02, 0.07, 0.2, 0.6, 1.5)


@documented
@dataclass(eq=False, repr=False)
class CostlyClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Buys fields one at a time for each case, within the rules, until it knows enough.

    `X` is a table, or a list of records with lists and objects at any depth. The policy maximises
    accuracy less `cost_weight` times the mean cost, and no case ever costs more than `budget`.
    `cost` names another price than the attribute `cost`, such as a budget rule with shared fees.
    `updates` is the length of training, unless `time_limit` seconds cut it short.

    After `fit`, `catalog_` has the fields, `classes_` the labels, `cost_weight_` the weight used,
    `full_cost_` the mean cost of buying everything, and `notices_` what else there is to know.
    """

    rules: dsl.Rules = None
    _: KW_ONLY
    attributes: Any = None
    budget: float | None = None
    cost_weight: float | None = None
    schema: Any = None
    cost: Any = None
    class_weight: Any = None
    ignore: Any = ()
    updates: int = 600
    time_limit: float | None = 180
    device: str = "cpu"
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, *, validation: Any = None, groups: Any = None) -> Self:
        """Learn from complete cases. `y` has their labels, or names the field that does.

        A fifth of them choose the checkpoint, unless `validation` gives others as `(X, y)`.
        Cases with the same value in `groups` stay on one side of that split.
        """
        self.__dict__.pop("_trained", None)
        given = self.cost_weight
        weights = [None if given is None else non_negative("A cost weight", given)]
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
        weights = (
            None if cost_weights is None else [non_negative("A cost weight", w) for w in given]
        )
        if weights == []:
            raise Error("Give at least one cost weight.")
        with show_progress():
            points = list(copy.copy(self)._train(X, y, validation, groups, weights))
        return Curve.of(points, points[0].model.full_cost_)

    def acquire(self, X: Any) -> list[Acquisition]:
        """Each case's prediction, cost, features and purchases. Only those values sway it."""
        return self.trained_.acquire(self._cases(X))

    def start(self) -> Session:
        """A new case of which nothing is known, to be answered one value at a time."""
        from fsconstraints.rl.acquire.inference import Session

        return Session(self.trained_)

    def predict_proba(self, X: Any) -> Floats:
        return self.trained_.outcomes(self._cases(X))[0]

    def predict(self, X: Any) -> Any:
        return self.trained_.classes[self.predict_proba(X).argmax(axis=1)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy, whatever it costs."""
        if sample_weight is None:
            return self.evaluate(X, y).accuracy
        return float(super().score(X, y, sample_weight))

    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """The accuracy and the cost on labelled cases. By default, `y` is the field of `fit`."""
        trained, given = self.trained_, labelled(self._cases(X), self.target_ if y is None else y)
        chances, spent = trained.outcomes(given.cases)
        labels = class_numbers(trained.classes, given.y)
        if (labels < 0).all():
            raise Error(
                f"No label is among the model's classes: {trained.classes.tolist()!r:.200}."
            )
        right, weights = chances.argmax(axis=1) == labels, np.append(trained.weights, 1)[labels]
        evenly = 1 / np.bincount(labels + 1)[labels + 1]
        accuracies = (np.average(right, weights=w) for w in (None, evenly, weights))
        figures = *accuracies, spent.mean(), spent.max(), 1 / evenly.min() / len(right)
        return Evaluation(len(right), *map(float, figures))

    def save(self, file: File) -> None:
        from fsconstraints.rl.acquire import saving

        names = "cost_weight", "full_cost", "notices", "target", "spelling"
        saving.save(self.trained_, {name: getattr(self, f"{name}_") for name in names}, file)

    @classmethod
    def load(cls, file: File, functions: dsl.Rules = None) -> Self:
        """A saved model, ready for use. To fit one anew, give its rules and costs again.

        A file holds no code, so rules that are Python functions are given again as `functions`.
        """
        require_torch("CostlyClassifier needs")
        from fsconstraints.rl.acquire import saving

        given = [entry for entry in dsl.load(functions).entries if isinstance(entry, Rule)]
        trained, about = saving.load(file, given)
        budget = None if trained.costs.budget is None else float(trained.costs.budget)
        return cls(_Loaded(), budget=budget)._set_fitted(trained, **about)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.dict = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_trained")

    @property
    def trained_(self) -> TrainedModel:
        check_is_fitted(self)
        return self._trained

    def _cases(self, X: Any) -> Cases:
        width = getattr(self, "n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2 and width not in (None, X.shape[1]):
            raise Error(f"X has {X.shape[1]} columns, but the model was fitted on {width}.")
        return as_cases(X)

    def _set_fitted(
        self,
        trained: TrainedModel,
        cost_weight: float,
        full_cost: float,
        notices: list[str],
        target: str | None,
        spelling: Mapping[str, Any] | None = None,
    ) -> Self:
        """`spelling` is that of the file which the command line trained it on."""
        self.spelling_ = dict(spelling or {})
        self._trained, self.classes_, self.catalog_ = (
            trained,
            trained.classes,
            trained.costs.schema.catalog,
        )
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
        data, target, notices = self._prepare(X, y, validation, groups, seed, clock)
        from fsconstraints.rl.acquire.inference import TrainedModel
        from fsconstraints.rl.acquire.training import Trainer

        trainer = Trainer(data, updates, self.device, seed)
        full_cost = data.full_cost()
        budget = math.inf if data.costs.budget is None else float(data.costs.budget)
        most_spent = min(full_cost, budget) or 1.0
        trainer.pretrain(clock.share(0.35))
        for position, weight in enumerate(weights or [gain / most_spent for gain in _CURVE_GAINS]):
            weight = _LEAST_GAIN / most_spent if weight is None else weight
            agent, score = trainer.train(weight, Clock(self.time_limit) if position else clock)
            parts = data.costs, data.encoders, data.classes, data.weights
            trained = TrainedModel(*parts, agent.for_use())
            if hurried := trainer.hurried or data.hurried:
                warnings.warn(_HURRIED, stacklevel=3)
            said = notices + [_HURRIED] * hurried
            model = copy.copy(self)._set_fitted(trained, weight, full_cost, said, target)
            yield Point(weight, score.cost, score.accuracy, model)

    def _prepare(
        self, X: Any, y: Any, validation: Any, groups: Any, seed: int, clock: Clock
    ) -> tuple[TrainingData, str | None, list[str]]:
        if isinstance(self.rules, _Loaded):
            self.rules(None)
        program, file = dsl.load(self.rules), read_schema(self.schema)
        y = file.label if y is None and file else y
        target, cases = name_in(y), as_cases(X)
        ignored = [self.ignore] if self.ignore is None or name_in(self.ignore) else self.ignore
        skip = [str(name) for name in (*ignored, target, name_in(groups)) if name is not None]
        self.__dict__.pop("n_features_in_", None)
        if isinstance(X, np.ndarray) and X.ndim == 2:
            self.n_features_in_ = X.shape[1]
        if validation is not None and not (isinstance(validation, tuple) and len(validation) == 2):
            raise Error("Give the validation cases as a pair: (X, y).")
        training = labelled(cases, y, groups)
        prices = file.costs if file else {}
        builder = CostModelBuilder(program, self.attributes, self.cost, self.budget, prices, clock)
        builder.sources = Carried.by(X).sources
        if n_dropped := len(cases) - len(training.kept):
            builder.notices.append(f"Left out for want of a label: {counted(n_dropped, 'case')}.")
        checked = validation and labelled(*validation)
        data = prepare(
            training, checked, file.schema if file else None, builder, skip, self.class_weight, seed
        )
        for notice in builder.notices:
            warnings.warn(notice, stacklevel=4)
        return data, target, builder.notices


class _Loaded:
    """Stands for the rules of a loaded model, so that fitting it again cannot drop them."""

    def __call__(self, features: object) -> bool:
        raise Error("A loaded model keeps only its bound rules. To fit anew, set rules and costs.")

    def __repr__(self) -> str:
        return "<as saved>"

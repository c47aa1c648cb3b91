"""The scikit-learn estimator for classification with costly features."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats
from fsconstraints.core.checks import non_negative, one_of, whole
from fsconstraints.core.docstrings import documented
from fsconstraints.core.errors import Error
from fsconstraints.dsl.logic import Rule
from fsconstraints.estimators import FitMixin, NotSaved, seed_of
from fsconstraints.explain.wording import amount, counted
from fsconstraints.io.files import File
from fsconstraints.problem.lineage import Carried
from fsconstraints.rl.acquire.binding import CostModelBuilder
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.curve import Curve, Evaluation, Point
from fsconstraints.rl.acquire.inference import Fit, TrainedModel
from fsconstraints.rl.acquire.labels import balanced_weights, class_numbers, labelled, name_in
from fsconstraints.rl.acquire.paths import Paths
from fsconstraints.rl.acquire.preparation import TableData, TrainingData, prepare
from fsconstraints.rl.acquire.records import Cases, as_cases
from fsconstraints.rl.acquire.schema_file import read_schema
from fsconstraints.rl.acquire.session import Session
from fsconstraints.rl.acquire.trace import Acquisition
from fsconstraints.runtime.clock import Clock
from fsconstraints.runtime.parallel import one_blas_thread
from fsconstraints.runtime.progress import show_progress
from fsconstraints.runtime.pytorch import require_torch

_METHODS = ("auto", "fixed", "greedy", "learnt", "a2c")
_LEAST_GAIN = 0.05
"""By default, the neural agent must gain this much accuracy by spending all that it can."""
_HURRIED = "The time limit cut the training short. More time may give a better model."
_CURVE_GAINS = (0.02, 0.07, 0.2, 0.6, 1.5)


@documented
@dataclass(eq=False, repr=False)
class CostlyClassifier(FitMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that buys fields one at a time for each case, until it knows enough.

    On a table it starts from the best fixed set, and departs from it where validation shows a gain.
    On nested records it trains a neural agent, which needs PyTorch. Every case obeys the rules.

    Parameters
    ----------
    {rules}
    {attributes}
    budget : float, default=None
        The most that any one case may cost.
    mean_cost : float, default=None
        The most that the validation cases may cost on average. Hard cases may cost more.
    cost_weight : float, default=None
        The accuracy that one unit of cost is worth. By default, a table's policy saves only where
        it loses next to nothing. For the neural agent, spending the budget or buying everything,
        whichever is less, must gain 0.05.
    method : {"auto", "fixed", "greedy", "learnt", "a2c"}, default="auto"
        The policy. "auto" validates the next three on a table, and uses "a2c" on nested records.
    schema : path or mapping, default=None
        The fields with their types and costs, in the format of Janisch et al. By default the fields
        are inferred from the cases.
    cost : str, default=None
        The price, if it is not the attribute `cost`: a number in the rule language, or the label of
        a budget rule.
    class_weight : "balanced" or mapping, default=None
        How much a right answer counts for each label.
    {ignore}
    updates : int, default=600
        The length of the neural agent's training, in steps of the optimiser.
    time_limit : float or None, default=180
        The seconds after which `fit` ends, with less training if need be.
    device : str, default="cpu"
        Where to train the neural agent: "cpu", "cuda", or "auto" for a GPU where there is one.
    {random_state}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    catalog_ : Catalog
        The fields, as rules name them.
    cost_weight_ : float
        The cost weight that was used.
    method_ : str
        The method that was used.
    full_cost_ : float
        The mean cost of buying everything that is not forbidden.
    notices_ : list of str
        What the fit has to report, such as fields that were left out.
    """

    _fitted = ("_trained",)

    rules: dsl.Rules = None
    _: KW_ONLY
    attributes: Any = None
    budget: float | None = None
    mean_cost: float | None = None
    cost_weight: float | None = None
    method: str = "auto"
    schema: Any = None
    cost: Any = None
    class_weight: Any = None
    ignore: Any = ()
    updates: int = 600
    time_limit: float | None = 180
    device: str = "cpu"
    random_state: Any = 0

    @documented
    def fit(self, X: Any, y: Any = None, *, validation: Any = None, groups: Any = None) -> Self:
        """Learn what to buy and what to predict from complete cases.

        Parameters
        ----------
        {cases}
        {training_labels}
        {validation_cases}

        Returns
        -------
        CostlyClassifier
            The fitted estimator.
        """
        self._forget_fit()
        given = self.cost_weight
        weights = [None if given is None else non_negative("A cost weight", given)]
        with show_progress():
            (point,) = self._train(X, y, validation, groups, weights)
        self.__dict__.update(vars(point.model), cost_weight=self.cost_weight)
        return self

    @documented
    def curve(
        self,
        X: Any,
        y: Any = None,
        cost_weights: Iterable[float] | None = None,
        *,
        validation: Any = None,
        groups: Any = None,
    ) -> Curve:
        """Fit a copy for each cost weight, with shared groundwork. Each has the whole time limit.

        Parameters
        ----------
        {cases}
        {training_labels}
        cost_weights : iterable of float, default=None
            The weights. By default there are five, scaled to the costs.
        {validation_cases}

        Returns
        -------
        Curve
            The fitted copies, with their accuracy and mean cost on the validation cases.
        """
        weights = None
        if cost_weights is not None:
            given = cost_weights if isinstance(cost_weights, Iterable) else [cost_weights]
            if not (weights := [non_negative("A cost weight", each) for each in given]):
                raise Error("Give at least one cost weight.")
        with show_progress():
            points = list(copy.copy(self)._train(X, y, validation, groups, weights))
        return Curve.of(points, points[0].model.full_cost_)

    @documented
    def acquire(self, X: Any) -> list[Acquisition]:
        """Buy fields for each case and classify it. Unbought values have no influence.

        Parameters
        ----------
        {cases}

        Returns
        -------
        list of Acquisition
            Each case's prediction, cost, features and purchases.
        """
        return self.trained_.acquire(self._cases(X))

    @documented
    def paths(self, X: Any, min_share: float = 0.05) -> Paths:
        """Summarise the purchases for some cases as a small tree.

        Parameters
        ----------
        {cases}
        min_share : float, default=0.05
            Paths that a smaller share of the cases take are shown together.

        Returns
        -------
        Paths
            It prints a line for each branch, with its condition, purchases and prediction.
        """
        if non_negative("min_share", min_share) > 1:
            raise Error(f"min_share is a share from 0 to 1, not {min_share!r}.")
        if not (cases := self.acquire(X)):
            raise Error("Give at least one case to find the paths of.")
        return Paths.of(cases, min_share)

    def start(self) -> Session:
        """Start on a new case, whose values are given one at a time.

        Returns
        -------
        Session
            It asks for each value that the model buys.
        """
        return Session(self.trained_)

    @documented
    def predict_proba(self, X: Any) -> Floats:
        """Estimate the class probabilities from the fields that the model buys.

        Parameters
        ----------
        {cases}

        Returns
        -------
        ndarray of shape (n_cases, n_classes)
            The columns follow `classes_`.
        """
        return self.trained_.outcomes(self._cases(X))[0]

    @documented
    def predict(self, X: Any) -> Any:
        """Classify each case from the fields that the model buys.

        Parameters
        ----------
        {cases}

        Returns
        -------
        ndarray of shape (n_cases,)
            The likeliest label of each case.
        """
        return self.trained_.classes[self.predict_proba(X).argmax(axis=1)]

    @documented
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy, whatever the purchases cost.

        Parameters
        ----------
        {cases}
        {test_labels}
        sample_weight : array-like of shape (n_cases,), default=None
            How much each case counts.

        Returns
        -------
        float
            The share of right predictions.
        """
        if sample_weight is None:
            return self.evaluate(X, y).accuracy
        return float(super().score(X, y, sample_weight))

    @documented
    def evaluate(self, X: Any, y: Any = None) -> Evaluation:
        """Measure the accuracy and the cost on labelled cases.

        Parameters
        ----------
        {cases}
        {test_labels}

        Returns
        -------
        Evaluation
            The accuracies, and the mean and the highest cost.
        """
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
        """Write the fitted model to a file that holds no code.

        Parameters
        ----------
        file : str or Path
            A new file, or a saved model to replace.
        """
        from fsconstraints.rl.acquire import saving

        names = "cost_weight", "full_cost", "notices", "target", "spelling"
        saving.save(self.trained_, {name: getattr(self, f"{name}_") for name in names}, file)

    @classmethod
    def load(cls, file: File, functions: dsl.Rules = None) -> Self:
        """Read a saved model. To fit it anew, set its rules and costs again.

        Parameters
        ----------
        file : str or Path
            A file that `save` wrote.
        functions : callable or list of callables, default=None
            The rules that are Python functions, as the file holds only their names.

        Returns
        -------
        CostlyClassifier
            The fitted model.
        """
        from fsconstraints.rl.acquire import saving

        given = [entry for entry in dsl.load(functions).entries if isinstance(entry, Rule)]
        trained, about = saving.load(file, given)
        budget = None if trained.costs.budget is None else float(trained.costs.budget)
        model: Self = cls(budget=budget).set_params(rules=NotSaved())
        return model._set_fitted(trained, **about)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.dict = True
        return tags

    @property
    def trained_(self) -> TrainedModel:
        """The policy, encoders and cost model that `fit` produced."""
        check_is_fitted(self)
        return self._trained

    @property
    def method_(self) -> str:
        return self.trained_.agent.method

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
        """Set the fitted attributes. `spelling` says how the training file wrote its values."""
        self.spelling_ = dict(spelling or {})
        self._trained, self.classes_ = trained, trained.classes
        self.catalog_ = trained.costs.schema.catalog
        self.cost_weight = self.cost_weight_ = cost_weight
        self.full_cost_, self.notices_, self.target_ = full_cost, notices, target
        return self

    def _train(
        self, X: Any, y: Any, validation: Any, groups: Any, weights: Sequence[float | None] | None
    ) -> Iterator[Point]:
        """Yield a model for each weight. None stands for the default weight or weights."""
        clock, seed = Clock(self.time_limit), whole("random_state", seed_of(self.random_state), 0)
        whole("updates", self.updates)
        if self.mean_cost is not None:
            non_negative("The mean cost", self.mean_cost)
        data, target, notices = self._prepare(X, y, validation, groups, seed, clock)
        full_cost = data.full_cost()
        budget = math.inf if data.costs.budget is None else float(data.costs.budget)
        most_spent = min(full_cost, budget) or 1.0
        weights = weights or [gain / most_spent for gain in _CURVE_GAINS]
        clocks = (Clock(self.time_limit) if k else clock for k in range(len(weights)))
        if isinstance(data, TableData):
            fits = self._fit_table(data, weights, clock, clocks)
        else:
            fits = self._fit_agent(data, weights, clock, clocks, most_spent, seed)
        for fit in fits:
            doubts = [_HURRIED] * (fit.hurried or data.hurried)
            doubts += _on_low_limit(data.costs, self.mean_cost, budget, fit.cost)
            for notice in doubts:
                warnings.warn(notice, stacklevel=3)
            said = notices + doubts
            model = copy.copy(self)._set_fitted(fit.model, fit.weight, full_cost, said, target)
            yield Point(fit.weight, fit.cost, fit.accuracy, model)

    def _fit_table(
        self,
        data: TableData,
        weights: Sequence[float | None],
        clock: Clock,
        clocks: Iterator[Clock],
    ) -> Iterator[Fit]:
        from fsconstraints.rl.acquire.tables.trainer import TableTrainer

        # A cost weight is in units of accuracy, which counts every case alike.
        stakes = data.weights
        if self.class_weight is None and None in weights:
            stakes = balanced_weights(data.classes, data.labels[data.dataset.train])
        with one_blas_thread():
            trainer = TableTrainer(data, stakes, self.mean_cost, self.method, clock)
            fits = list(map(trainer.train, weights, clocks))
        yield from fits

    def _fit_agent(
        self,
        data: TrainingData,
        weights: Sequence[float | None],
        clock: Clock,
        clocks: Iterator[Clock],
        most_spent: float,
        seed: int,
    ) -> Iterator[Fit]:
        require_torch("For nested records and the method a2c, CostlyClassifier needs")
        from fsconstraints.rl.acquire.training import AgentTrainer

        trainer = AgentTrainer(data, self.updates, self.device, seed)
        trainer.pretrain(clock.share(0.35))
        for weight, own in zip(weights, clocks, strict=True):
            weight = _LEAST_GAIN / most_spent if weight is None else weight
            yield trainer.fit(weight, self.mean_cost, own)

    def _prepare(
        self, X: Any, y: Any, validation: Any, groups: Any, seed: int, clock: Clock
    ) -> tuple[TrainingData | TableData, str | None, list[str]]:
        """Return the training data, the name of the target's field, and the notices."""
        self._check_rules_known()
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
        schema, method = file.schema if file else None, one_of("method", self.method, _METHODS)
        data = prepare(training, checked, schema, builder, skip, self.class_weight, seed, method)
        for notice in builder.notices:
            warnings.warn(notice, stacklevel=4)
        return data, target, builder.notices


def _on_low_limit(
    costs: CostModel, mean_cost: float | None, budget: float, spent: float
) -> list[str]:
    """Return a notice if the model pays for nothing because a limit is below every price."""
    name, limit = "budget", budget
    if mean_cost is not None and mean_cost < budget:
        name, limit = "mean cost", mean_cost
    cheapest, unavoidable = costs.cheapest_purchase(), costs.total(np.zeros_like(costs.banned))
    if limit >= cheapest or not math.isclose(spent, unavoidable):
        return []
    return [
        f"The {name} of {amount(limit)} is below the cheapest purchase, which costs "
        f"{amount(cheapest)}, so the model buys nothing that has a price. Raise the {name}."
    ]

"""The sets that a policy may stop at, each with its model and its held-out predictions."""

from __future__ import annotations

import functools
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.data.attributes import as_fraction
from fsconstraints.data.splits import Split, make_folds, resampling_units
from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.quick.trees import Bytes
from fsconstraints.explain.wording import amount
from fsconstraints.quality import Quality
from fsconstraints.rl.acquire.preparation import TableData
from fsconstraints.rl.acquire.tables.bins import Binned
from fsconstraints.rl.acquire.tables.predictor import Predictor, fit_predictor
from fsconstraints.rl.acquire.tables.stages import doubt_of, losses_of, reweighted, with_summaries
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.refining import Refiner
from fsconstraints.search.measured.uncorrected import UncorrectedMeasure
from fsconstraints.search.question import Question
from fsconstraints.solvers.lowering import lower

_FOLDS = 4
_REHEARSED = 2000
_DEFAULT_SIZE = 10


@dataclass(frozen=True, eq=False)
class FittedSet:
    """A set of fields with its model. No row's prediction comes from a model that saw its label."""

    fields: Flags
    cost: float
    bonus: float
    is_valid: bool
    predictor: Predictor
    chances: Floats
    weighted: Floats
    """The probabilities with the classes weighted by their stakes."""
    doubt: Floats
    losses: Floats
    """Each case's class-weighted loss."""
    models: SetModels

    @functools.cached_property
    def in_use(self) -> tuple[Bytes, Floats]:
        """What the stored policy knows here of the cases of the rehearsal, and its doubts."""
        bins, stakes = self.models.bins(self.fields)[self.models.rehearsal], self.models.stakes
        chances = self.predictor(bins)
        return with_summaries(bins, chances, stakes), doubt_of(chances, stakes)

    def within(self, other: FittedSet) -> bool:
        """Whether this is a proper subset of the other."""
        return self is not other and not (self.fields & ~other.fields).any()


class SetModels:
    """Finds valid sets, and fits each one's model once. `stakes` weighs the classes in losses."""

    def __init__(self, data: TableData, stakes: Floats) -> None:
        self.data, self.costs, self.stakes = data, data.costs, stakes
        design, seed = data.dataset.design, data.dataset.random_state
        self.folds, reason = make_folds(design, _FOLDS, seed)
        if not self.folds:
            raise Error(f"The cases cannot be split into folds: {reason}.")
        self.n = n = design.n_rows
        self.binned = Binned.of(data, self.folds)
        self.flags = np.eye(len(stakes))[data.labels]
        others = np.arange(n, len(data.labels))
        self.units = np.append(resampling_units(design, np.random.default_rng(seed)), others)
        """Cases that are not independent of each other share a unit."""
        self.rehearsal = np.random.default_rng(seed).permutation(data.validation)[:_REHEARSED]
        """The validation cases on which a policy is tried as it will be stored."""
        self._fitted: dict[bytes, FittedSet] = {}
        self.first = self.fitted(self.costs.automatic & ~self.costs.banned, Clock())
        """What is known of every case before any purchase."""

    @property
    def halves(self) -> list[Split]:
        """Two folds, for the models of the gain."""
        one = np.concatenate([test for _, test in self.folds[::2]])
        other = np.setdiff1d(np.arange(self.n), one)
        return [(one, other), (other, one)] if len(other) else self.folds

    def fitted(self, fields: Flags, clock: Clock) -> FittedSet:
        if (key := fields.tobytes()) not in self._fitted:
            self._fitted[key] = self._fit(fields, clock)
        return self._fitted[key]

    def bins(self, fields: Flags) -> Bytes:
        return self.binned.bins.take(self.binned.columns_of(fields), axis=1)

    def inputs(self, own: FittedSet) -> Bytes:
        """Return what a policy may know of each case once it has bought this set."""
        return with_summaries(self.bins(own.fields), own.chances, self.stakes)

    def completed(self, fields: Flags, prefer: Flags | None = None) -> Flags | None:
        """Add what the rules demand, avoiding dear fields and those outside `prefer`.

        Return None if no valid set within the budget holds these fields.
        """
        costs = self.costs
        if costs.is_plain:
            fits = costs.budget is None or costs.total(fields) <= float(costs.budget)
            return fields if fits and not (fields & costs.banned).any() else None
        order = np.lexsort((-costs.prices, np.zeros_like(fields) if prefer is None else prefer))
        decided = dict.fromkeys(np.flatnonzero(fields).tolist(), True)
        found = costs.mask.joint_action(order[~fields[order]], fields, decided)
        return None if found is None else self._flags(found)

    def best_fixed(self, mean_cost: float | None, clock: Clock) -> Flags:
        """Return the set that `Problem` selects by default under the rules and both limits."""
        costs, data, first = self.costs, self.data, self.first
        limits = [costs.budget, None if mean_cost is None else as_fraction(mean_cost)]
        rules = (
            *costs.rules,
            *(costs.at_most(Fraction(x), "cost") for x in limits if x is not None),
        )
        catalog, usable = costs.schema.catalog, np.flatnonzero(~costs.banned)
        model = lower(catalog, rules, costs.preferences)
        model.add_at_most(dict.fromkeys(range(1, len(catalog) + 1), -1), -1)
        nothing = Quality("", np.zeros(len(catalog)))
        question = Question(rules, costs.preferences, nothing, model, _DEFAULT_SIZE)
        weights = None if np.ptp(data.weights) == 0 else data.weights[data.labels[: self.n]]
        with suppress(OutOfTime):
            swaps = Refiner(None, lambda _: nothing)
            measure = UncorrectedMeasure(data.dataset, usable, weights, swaps)
            if found := measure.best(question.sized(None, clock), clock):
                return self._flags(found) | first.fields
        least = self.completed(first.fields)
        assert least is not None, "The rules were checked when they were bound."
        if mean_cost is not None and costs.total(least) > mean_cost:
            clock.check()
            raise Error(
                f"No set that obeys the rules costs {amount(mean_cost)} or less. "
                "Raise the mean cost."
            )
        return least

    def _flags(self, numbers: tuple[int, ...] | Ints) -> Flags:
        return np.isin(np.arange(len(self.costs.prices)), numbers)

    def _fit(self, fields: Flags, clock: Clock) -> FittedSet:
        costs, n, bins = self.costs, self.n, self.bins(fields)
        curves = self.binned.curves[self.binned.columns_of(fields)]
        predictor, chances = fit_predictor(bins[:n], curves, self.flags[:n], self.folds, clock)
        if len(bins) > n:
            chances = np.vstack([chances, predictor(bins[n:])])
        weighted = reweighted(chances, self.stakes)
        features = costs.schema.catalog.numbered(np.flatnonzero(fields))
        return FittedSet(
            fields,
            costs.total(fields),
            float(evaluate.bonus(costs.preferences, features)),
            not evaluate.broken(costs.rules, features),
            predictor,
            chances,
            weighted,
            doubt_of(chances, self.stakes),
            (self.flags * self.stakes * losses_of(weighted)).sum(axis=1),
            self,
        )

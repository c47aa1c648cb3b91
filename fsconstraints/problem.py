"""A table, a target and rules, and everything that can be asked of them."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints import dsl, notices
from fsconstraints.clock import Clock, progress
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import AnyOf, Not, PairLimit, Rule
from fsconstraints.errors import Error, OutOfTime, Source, one_of
from fsconstraints.explain import shortage
from fsconstraints.facts import ProblemFacts
from fsconstraints.featureset import Catalog, FeatureSet
from fsconstraints.quality import quality_from_scores
from fsconstraints.result import Holdout, Result, Selection
from fsconstraints.search import heuristics
from fsconstraints.search.best import SOLVERS, load_solver
from fsconstraints.search.distance import DISTANCES, Distance, exact_tau
from fsconstraints.search.question import Question, Size
from fsconstraints.search.request import Outcome, Request
from fsconstraints.search.sequential import sequential
from fsconstraints.solvers.lowering import lower

_SEARCHES: dict[str, Callable[[Request, Clock], Outcome]] = {
    "sequential": sequential,
    "replace": heuristics.replace,
    "balance": heuristics.balance,
}
_SECONDS_TO_EXPLAIN = 5

Names = Iterable[Hashable] | str


class Problem:
    """Which features of `X` best predict `y`, within the rules?

    `y`, `groups` and `time` are matched to the rows by position, or name a column of `X`.
    `rules` is text, a `Path`, rules built in Python, a function of a set, or a list of these.
    With a `holdout` share, sets are chosen on the other rows and scored on those.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        rules: dsl.Rules = None,
        attributes: Any = None,
        quality: Any = "gain",
        *,
        task: str | None = None,
        ignore: Iterable[Hashable] | str = (),
        groups: Any = None,
        time: Any = None,
        holdout: float | None = None,
        random_state: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        program = dsl.load(rules)
        dataset = Dataset(
            X, y, task=task, ignore=ignore, groups=groups, time=time, holdout=holdout,
            random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        self._set_up(dataset.columns, dataset, quality, program, attributes)

    @classmethod
    def from_scores(
        cls, relevance: Any, redundancy: Any = None, rules: dsl.Rules = None, attributes: Any = None
    ) -> Problem:
        """A set's quality is the sum of its scores or, with a redundancy matrix, its mRMR."""
        columns, quality = quality_from_scores(relevance, redundancy)
        problem = cls.__new__(cls)
        problem._set_up(columns, None, quality, dsl.load(rules), attributes)
        return problem

    def _set_up(
        self,
        columns: Sequence[str],
        dataset: Dataset | None,
        quality: Any,
        program: dsl.Program,
        attributes: Any,
    ) -> None:
        values, attribute_notices = attribute_values(attributes, columns)
        self.catalog = catalog = Catalog(columns, values)
        self._program, self._facts = program, ProblemFacts(catalog, dataset, quality)
        self._bound = bound = dsl.bind(program, self._facts)
        self.quality = self._facts.fitted(bound.unfitted)
        self.task = dataset.task if dataset else None
        self.notices = [
            *(dataset.notices if dataset else ()),
            *notices.on_left_out(catalog, dataset.left_out if dataset else {}, bound.named),
            *attribute_notices,
            *self.quality.notices,
        ]
        rules = (*bound.rules, *self._implicit_rules())
        model = lower(catalog, rules, bound.preferences)
        model.add_at_most(dict.fromkeys(range(1, len(catalog) + 1), -1), -1)
        default_size = min(10, max(1, (len(catalog) - len(self._facts.left_out)) // 2))
        self._question = Question(rules, bound.preferences, self.quality, model, default_size)

    def _implicit_rules(self) -> Iterable[Rule]:
        if left_out := self._facts.left_out - self._bound.named:
            names = notices.listed(self.catalog.in_table_order(left_out))
            text = f"constant and identifier columns are left out ({names})"
            yield Rule(Source(text), (Not(AnyOf(left_out)),))
        if self.quality.clashes is not None:
            text = f"the quality {self.quality.name} keeps redundant features apart"
            limit = PairLimit(frozenset(range(len(self.catalog))), 0, self.quality.clashes)
            yield Rule(Source(text), (limit,))

    @property
    def scores(self) -> dict[str, float]:
        """Each feature's quality on its own, which rules read as `quality`."""
        index = self.catalog.index
        return {name: float(self.quality.scores[index[name]]) for name in self.catalog.columns}

    def alternatives(
        self,
        n_sets: int = 3,
        size: Size = None,
        tau: float = 0.5,
        *,
        search: str = "sequential",
        distance: str = "dice",
        over: Any = None,
        away_from: Iterable[Names | Selection] = (),
        solver: str = "auto",
        time_limit: float | None = 60,
        random_state: int = 0,
    ) -> Result:
        """The best `n_sets` valid sets that are each at least `tau` apart.

        `size` is a number, a range (low, high) or None. `over` is what the distance counts:
        "optional", or a group or family. Sets also keep their distance from each of `away_from`.
        `time_limit` is for the whole search. Exact searches need no `random_state`.
        """
        if not isinstance(n_sets, numbers.Integral) or n_sets < 1:
            raise Error(f"The number of sets must be a whole number from 1, not {n_sets!r}.")
        run = _SEARCHES[one_of("search", search, tuple(_SEARCHES))]
        measure = Distance(exact_tau(tau), one_of("distance", distance, DISTANCES))
        given = [features.numbers for features in self._sets(away_from)]
        load_solver(one_of("solver", solver, SOLVERS))
        question = self._question.sized(size, Clock(time_limit))
        question.objective  # noqa: B018  Measuring the pairs is no part of the search's time.
        clock = Clock(time_limit)
        measure = self._measured(measure, question, over, clock)
        request = Request(question, int(n_sets), measure, given, solver)
        return self._result(request, run(request, clock), clock)

    def best(
        self, size: Size = None, *, solver: str = "auto", time_limit: float | None = 60
    ) -> Selection:
        """The one best valid set."""
        return self.alternatives(1, size, solver=solver, time_limit=time_limit)[0]

    def check(self, features: Names | Selection) -> list[Source]:
        """The rules that this set breaks."""
        broken = evaluate.broken(self._bound.rules, self._set(features))
        return [rule.source for rule in broken]

    def _set(self, features: Names | Selection) -> FeatureSet:
        return self.catalog.set(features.features if isinstance(features, Selection) else features)

    def _sets(self, sets: Iterable[Names | Selection] | Selection) -> list[FeatureSet]:
        """Several sets, or one given as its names."""
        given: list[Any] = [sets] if isinstance(sets, str | Selection) else list(sets)
        if given and all(isinstance(item, str | numbers.Integral) for item in given):
            given = [given]
        return [self._set(features) for features in given]

    def _measured(self, measure: Distance, question: Question, over: Any, clock: Clock) -> Distance:
        if isinstance(over, str) and over == "optional":
            measure = replace(measure, groups=shortage.optional_groups(question, clock))
        elif over is not None:
            measure = replace(measure, groups=dsl.bind_units(over, self._program, self._facts))
        if question.size is None:
            floor = 0 if self.quality.shape == "jmi" else self.quality.negligible
            valued = np.flatnonzero(self.quality.scores > floor).tolist()
            measure = replace(measure, valued=frozenset(valued))
        return measure

    def _result(self, request: Request, outcome: Outcome, clock: Clock) -> Result:
        question, found, stop = request.question, outcome.sets, outcome.stop
        to_explain = clock.share(at_most=_SECONDS_TO_EXPLAIN)
        if not found and stop == "exhausted":
            raise shortage.no_set(request, clock)
        if not found and stop == "interrupted":
            raise KeyboardInterrupt
        if not found:
            raise OutOfTime(
                "The time limit passed before any valid set was found. Allow more time."
            )
        own = [each.features for each in found]
        pairs = [*itertools.combinations(own, 2), *itertools.product(own, request.away_from)]
        if not all(itertools.starmap(request.distance.apart, pairs)):
            raise RuntimeError(f"A solver's sets are not alternatives: {own}.")
        sets = [question.selection(each.features, each.gap) for each in found]
        told = [*self.notices, *question.notices]
        told += notices.on_sets(sets, self.quality, stop, request.n_sets)
        used = self.catalog.in_table_order(set().union(*own))
        scores = {name: float(self.quality.scores[self.catalog.index[name]]) for name in used}
        result = Result(tuple(sets), stop, told, self.quality.name, scores, self.task)
        try:
            if stop == "exhausted":
                told.append(shortage.why_no_more(request, found, to_explain))
            result = replace(result, seconds=clock.elapsed)
            return result if stop == "interrupted" else self._scored_on_holdout(result)
        except KeyboardInterrupt:
            return replace(result, stop="interrupted")

    def _scored_on_holdout(self, result: Result) -> Result:
        dataset = self._facts.dataset
        if dataset is None or not len(dataset.test):
            return result
        from fsconstraints.quality.model import holdout_scores

        progress.info("Scoring the sets on the held-out rows")
        everything = [j for j in range(len(self.catalog)) if j not in self._bound.unfitted]
        chosen = [selection.features.numbers for selection in result]
        metric, (*scores, baseline) = holdout_scores(dataset, [*chosen, everything])
        sets = (replace(s, holdout=score) for s, score in zip(result, scores, strict=True))
        holdout = Holdout(metric, len(dataset.test), baseline)
        return replace(result, sets=tuple(sets), holdout=holdout)

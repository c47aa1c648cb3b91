"""What a problem is made of: the table, the bound rules and the fitted quality."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, Source
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl.logic import AnyOf, Not, PairLimit, Rule, RuleSet
from fsconstraints.evaluation.scorer import Features, FunctionScorer, Trial
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.problem import notices
from fsconstraints.problem.derived import checked_sources, widened
from fsconstraints.problem.facts import ProblemFacts
from fsconstraints.problem.lineage import Sources
from fsconstraints.quality import quality_from_scores, shares_credit
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import load_solver
from fsconstraints.search.question import Added, Question, Size
from fsconstraints.search.reach import unreachable
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.model import Model

Names = Iterable[Hashable] | str
TimeLimit = float | Literal["auto"] | None

_SECONDS = 60


class Base:
    _derived: Any = None

    def __init__(
        self,
        X: Any,
        y: Any,
        rules: dsl.Rules = None,
        attributes: Any = None,
        quality: Any = "gain",
        *,
        derived: Any = None,
        task: str | None = None,
        ignore: Names | None = (),
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
        holdout: float | None = None,
        random_state: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        program = dsl.load(rules)
        if isinstance(quality, str) and quality == "model":
            quality = ModelScore()
        if isinstance(quality, ModelScore):
            task = task or quality.task
        elif sample_weight is not None:
            raise Error('Only a model uses sample_weight. Give quality="model" or a ModelScore.')
        named = sample_weight if isinstance(sample_weight, str | numbers.Integral) else None
        table, sources = widened(X, derived)
        dataset = Dataset(
            table, y, task=task, ignore=() if ignore is None else ignore, groups=groups, time=time,
            weights_column=named, holdout=holdout, random_state=random_state, n_jobs=n_jobs,
        )  # fmt: skip
        sources = checked_sources(sources, dataset, derived, program, attributes)
        self._derived = getattr(derived, "formulas_", derived)
        weights = None if sample_weight is None else dataset.weights(sample_weight)
        self._set_up(dataset.columns, dataset, quality, program, attributes, weights, sources)

    @classmethod
    def from_scores(
        cls, relevance: Any, redundancy: Any = None, rules: dsl.Rules = None, attributes: Any = None
    ) -> Self:
        """A set's quality is the sum of its scores or, with a redundancy matrix, its mRMR."""
        columns, quality = quality_from_scores(relevance, redundancy)
        problem = cls.__new__(cls)
        problem._set_up(columns, None, quality, dsl.load(rules), attributes)
        return problem

    @classmethod
    def from_function(
        cls,
        names: Iterable[Hashable],
        function: Callable[[FeatureSet], float],
        rules: dsl.Rules = None,
        attributes: Any = None,
    ) -> Self:
        """A set's quality is what the function gives it. Higher is better."""
        if isinstance(names, str) or not (columns := list(map(str, _names(names)))):
            raise Error(f"Give the features as a list of their names, not as {names!r}.")
        problem, scorer = cls.__new__(cls), FunctionScorer(Catalog(columns), function)
        problem._set_up(columns, None, scorer, dsl.load(rules), attributes)
        return problem

    def _set_up(
        self,
        columns: Sequence[str],
        dataset: Dataset | None,
        quality: Any,
        program: dsl.Program,
        attributes: Any,
        weights: Floats | None = None,
        sources: Sources | None = None,
    ) -> None:
        values, attribute_notices = attribute_values(attributes, columns, sources or ())
        catalog = Catalog(columns, values, sources)
        if isinstance(quality, FunctionScorer):  # Its sets bring their attributes along.
            quality = FunctionScorer(catalog, quality.function)
        self._bind(ProblemFacts(catalog, dataset, quality, weights), program, attribute_notices)

    def _refitted(self, rows: Ints) -> Self:
        """The same problem as if the table had only these rows."""
        facts, problem = self._facts, type(self).__new__(type(self))
        dataset = facts.table("Resampling").subset(rows)
        weights = None if facts.weights is None else facts.weights[rows]
        part = ProblemFacts(self.catalog, dataset, facts.asked_quality, weights)
        problem._bind(part, self._program, ())
        return problem

    def _bind(
        self, facts: ProblemFacts, program: dsl.Program, attribute_notices: Iterable[str]
    ) -> None:
        catalog, dataset = facts.catalog, facts.dataset
        self.catalog, self._program, self._facts = catalog, program, facts
        self._trials: dict[Features, Trial] = {}
        """The sets that a black box has scored so far."""
        bound, rules, model = self._lowered(program)
        facts.model = model.copy([r for r in rules if r.source in bound.reading_quality])
        if bound.reading_quality and dataset is not None and facts.unreachable - bound.unfitted:
            bound, rules, model = self._lowered(program)  # Now the scores leave those out.
        self._bound = bound
        self.quality = facts.fitted(bound.unfitted)
        self.task = dataset.task if dataset else None
        self.notices = [
            *(dataset.notices if dataset else ()),
            *notices.on_left_out(catalog, dataset.left_out if dataset else {}, bound.named),
            *(notices.on_columns(catalog, dataset, bound) if dataset else ()),
            *attribute_notices,
            *self.quality.notices,
        ]
        size = _default_size(len(catalog) - len(facts.left_out))
        self._question = Question(rules, bound.preferences, self.quality, model, size)
        if self.quality.clashes is not None:
            text = f"the quality {self.quality.name} keeps redundant features apart"
            limit = PairLimit(frozenset(range(len(catalog))), 0, self.quality.clashes)
            apart = Added(Source(text), (limit,), remedy="use another quality, such as mi")
            self._question = self._question.adding([apart])

    def _lowered(self, program: dsl.Program) -> tuple[RuleSet, tuple[Rule, ...], Model]:
        """The bound program, its rules with those that the table adds, and their model."""
        catalog, bound = self.catalog, dsl.bind(program, self._facts)
        rules = bound.rules
        if left_out := catalog.users(self._facts.left_out - bound.named):
            names = notices.listed(catalog.in_table_order(left_out))
            text = f"constant and identifier columns are left out unless a rule names them: {names}"
            rules += (Added(Source(text), (Not(AnyOf(left_out)),)),)
        model = lower(catalog, rules, bound.preferences)
        model.add_at_most(dict.fromkeys(range(1, len(catalog) + 1), -1), -1)
        return bound, rules, model

    @property
    def scores(self) -> dict[str, float]:
        """Each feature's quality on its own, which rules read as `quality`."""
        index, scores = self.catalog.index, self._facts.quality(self._bound.unfitted)
        return {name: float(scores[index[name]]) for name in self.catalog.columns}

    def _at(self, size: Size, clock: Clock, *, lifting: bool = False) -> Question:
        """The question at this size. With `lifting`, it is ready to have rules taken away.

        Loading kernels and measuring features take no search time.
        """
        facts, forbidden, question = self._facts, self._bound.unfitted, self._question
        if facts.scorer is None or (size is None and self._bound.rules):
            with clock.stopped():
                load_solver("auto")
        if size is None and self._bound.rules:
            n_candidates = len(self.catalog) - len(facts.unreachable | facts.left_out)
            question = replace(question, k=_default_size(n_candidates))
        question = question.sized(size, clock)
        if facts.scorer is not None:
            return question
        if self._bound.rules and facts.dataset is not None and shares_credit(facts.asked_quality):
            without = forbidden | facts.unreachable | unreachable(question.model)
            with clock.stopped():
                quality = facts.fitted(without)
                quality = facts.widened(quality, forbidden, without) if lifting else quality
            told = [notice for notice in quality.notices if notice not in self.notices]
            question = replace(question, quality=quality, notices=(*question.notices, *told))
        with clock.stopped():
            _ = question.objective
        return question

    def _needs_white_box(self, query: str) -> None:
        if self._facts.scorer is not None:
            raise Error(
                f"{query} needs a quality that is a formula, and this one can only be evaluated. "
                'Ask it of a problem with a white-box quality, such as "gain".'
            )

    def _clock(self, time_limit: TimeLimit) -> Clock:
        """A black box is limited by its evaluations, so by default it has no time limit."""
        if time_limit == "auto":
            return Clock(None if self._facts.scorer else _SECONDS)
        return Clock(time_limit)

    def _set(self, features: Names | Selection) -> FeatureSet:
        return self.catalog.set(_names(features))

    def _sets(self, sets: Any) -> list[FeatureSet]:
        """Several sets, or one given as its names. Columns that are no features do not count."""
        if sets is None:
            return []
        given = [sets] if isinstance(sets, Selection) else _names(sets)
        if given and all(isinstance(item, str | numbers.Integral) for item in given):
            given = [given]
        others = self._facts.other_columns
        found = [self._set([n for n in _names(names) if str(n) not in others]) for names in given]
        if not all(found):
            raise Error("A set to keep away from must name at least one feature.")
        return found


def _default_size(n_features: int) -> int:
    return min(10, max(1, n_features // 2))


def _names(features: object) -> list[Any]:
    if isinstance(features, Selection):
        return list(features.features)
    if not isinstance(features, Iterable):
        raise Error(f"Give a set as a list of feature names, not as {features!r}.")
    return [features] if isinstance(features, str) else list(features)

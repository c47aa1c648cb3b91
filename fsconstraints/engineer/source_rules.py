"""The rules, as far as they limit which columns formulas may be made from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from fsconstraints import dsl
from fsconstraints.core.arrays import Ints
from fsconstraints.core.errors import Infeasible, OutOfTime
from fsconstraints.core.featureset import Catalog, FeatureSet
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import PairLimit, RevealLimit, VifLimit
from fsconstraints.engineer.trees import Tree, columns
from fsconstraints.problem import notices
from fsconstraints.problem.derived import taking_part
from fsconstraints.problem.facts import LearnerFacts
from fsconstraints.problem.lineage import Carried, all_sources
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.sat import Feasibility

Allowed = Callable[[Sequence[Tree]], bool]
"""Whether the rules allow these formulas together."""

_GRACE = 0.5


class SourceRules:
    """Formulas are allowed together if some valid set holds all their sources."""

    def __init__(
        self,
        dataset: Dataset,
        program: dsl.Program,
        attributes: Any,
        clock: Clock,
        carried: Carried | None = None,
    ) -> None:
        given = carried.sources if carried else {}
        derived = all_sources(dataset._frame, program, attributes, given, dataset.other_columns)
        derived = taking_part(derived, dataset)
        values, on_attributes = attribute_values(attributes, dataset.columns, derived)
        self.catalog = catalog = Catalog(dataset.columns, values, derived)
        bound = dsl.bind(program, LearnerFacts(catalog, dataset, "gain"))
        self.notices = [
            *notices.on_left_out(catalog, dataset.left_out, frozenset()),
            *notices.on_columns(catalog, dataset, bound),
            *on_attributes,
        ]
        self._rules, self._clock = bound.rules, clock
        model = lower(catalog, bound.rules)
        model.exclude(dataset.left_out.keys() - bound.named)
        self._engine = Feasibility(model)
        barred = {*catalog.users(dataset.left_out), *bound.unfitted}
        self.usable = np.array([j for j in range(len(catalog)) if j not in barred], np.int64)
        """The columns that may be read at all."""
        self._valid: dict[FeatureSet, FeatureSet | None] = {}
        """For some sources, a valid set that holds them, or None if there is none."""
        clock = Clock(max(clock.remaining, _GRACE))  # However little time there is to search.
        if self._valid_superset(catalog.numbered(()), clock) is None:
            from fsconstraints.explain.conflict import minimal_conflict

            conflict, minimal = minimal_conflict(model, bound.rules, clock)
            raise Infeasible([rule.source for rule in conflict], minimal)

    def allows(self, trees: Sequence[Tree]) -> bool:
        return self._valid_superset(self._sources(trees), self._clock) is not None

    def beside(self, trees: Sequence[Tree], ranked: Ints) -> list[int]:
        """Return the columns that a model may have beside these formulas, favoured as ranked."""
        usable: list[int] = self.usable.tolist()
        if self.allows_all:
            return usable
        found = self._preferring((ranked + 1).tolist(), self._sources(trees))
        return sorted(set(found.numbers).intersection(usable))

    def needed(self, trees: Sequence[Tree]) -> FeatureSet:
        """Return the sources, with no more other columns than the rules then demand."""
        sources = self._sources(trees)
        if evaluate.broken(self._rules, sources):
            others = [-j - 1 for j in range(len(self.catalog)) if j not in sources.numbers]
            sources = self._preferring(others, sources)
        if broken := evaluate.broken(self._rules, sources):
            raise RuntimeError(f"The sources {sources} break {[rule.source for rule in broken]}.")
        return sources

    @cached_property
    def allows_all(self) -> bool:
        """Whether all usable columns may be had at once. Measuring them all would take too long."""
        conditions = (condition for rule in self._rules for condition in rule.conditions)
        if any(isinstance(each, PairLimit | VifLimit | RevealLimit) for each in conditions):
            return False
        return not evaluate.broken(self._rules, self.catalog.numbered(self.usable))

    def _valid_superset(self, sources: FeatureSet, clock: Clock) -> FeatureSet | None:
        if sources not in self._valid:
            found: tuple[int, ...] | None = sources.numbers
            if evaluate.broken(self._rules, sources):
                found = self._engine.complete([j + 1 for j in sources.numbers], clock)
            self._valid[sources] = None if found is None else self.catalog.numbered(found)
        return self._valid[sources]

    def _preferring(self, literals: Sequence[int], sources: FeatureSet) -> FeatureSet:
        """Return a valid set with these sources, and with each literal in turn as far as possible.

        If time is short, any valid set with these sources will do.
        """
        clock = Clock(max(self._clock.remaining / 10, _GRACE / 5))
        with suppress(OutOfTime):
            if found := self._engine.keep(literals, clock, [j + 1 for j in sources.numbers]):
                return self.catalog.numbered(found)
        # Sources that were never asked about are a part of some that were.
        known = (found for found in self._valid.values() if found is not None)
        return next((found for found in known if sources <= found), sources)

    def _sources(self, trees: Iterable[Tree]) -> FeatureSet:
        return self.catalog.set(name for tree in trees for name in columns(tree))

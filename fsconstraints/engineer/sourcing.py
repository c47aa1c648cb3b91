"""The rules, as far as they limit which columns formulas may be made from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fsconstraints import dsl, notices
from fsconstraints.clock import Clock
from fsconstraints.data.attributes import attribute_values
from fsconstraints.data.dataset import Dataset
from fsconstraints.dsl import evaluate
from fsconstraints.engineer.trees import Tree, columns
from fsconstraints.errors import Infeasible
from fsconstraints.facts import ProblemFacts
from fsconstraints.featureset import Catalog, FeatureSet
from fsconstraints.solvers.lowering import lower
from fsconstraints.solvers.sat import Feasibility

_GRACE = 5.0


class Sourcing:
    """Formulas are allowed together if some valid set holds all their sources."""

    def __init__(self, dataset: Dataset, program: dsl.Program, attributes: Any, clock: Clock):
        values, on_attributes = attribute_values(attributes, dataset.columns)
        self.catalog = catalog = Catalog(dataset.columns, values)
        bound = dsl.bind(program, ProblemFacts(catalog, dataset, "gain"))
        self.notices = [
            *notices.on_left_out(catalog, dataset.left_out, frozenset()),
            *on_attributes,
        ]
        self._rules, self._clock = bound.rules, clock
        self._known: dict[FeatureSet, bool] = {}
        model = lower(catalog, bound.rules)
        model.exclude(dataset.left_out.keys() - bound.named)
        self._engine, clock = Feasibility(model), self._with_grace()
        if self._engine.complete([], clock) is None:
            from fsconstraints.explain.conflict import minimal_conflict

            conflict, minimal = minimal_conflict(model, bound.rules, clock)
            raise Infeasible([rule.source for rule in conflict], minimal)
        barred = {*dataset.left_out, *bound.unfitted}
        self.usable = np.array([j for j in range(len(catalog)) if j not in barred], np.int64)
        """The columns that may be read at all."""

    def allows(self, trees: Sequence[Tree]) -> bool:
        sources = self._sources(trees)
        if sources not in self._known:
            self._known[sources] = not evaluate.broken(self._rules, sources) or (
                self._engine.complete([j + 1 for j in sources.numbers], self._clock) is not None
            )
        return self._known[sources]

    def needed(self, trees: Sequence[Tree]) -> FeatureSet:
        """The sources, and no more other columns than the rules then demand."""
        sources = self._sources(trees)
        if evaluate.broken(self._rules, sources):
            others = [-j - 1 for j in range(len(self.catalog)) if j not in sources.numbers]
            found = self._engine.keep(others, self._with_grace(), [j + 1 for j in sources.numbers])
            sources = self.catalog.numbered(found or ())
        if broken := evaluate.broken(self._rules, sources):
            raise RuntimeError(f"The sources {sources} break {[rule.source for rule in broken]}.")
        return sources

    def _with_grace(self) -> Clock:
        """However little time there is to search, the rules are checked."""
        return Clock(max(self._clock.remaining, _GRACE))

    def _sources(self, trees: Iterable[Tree]) -> FeatureSet:
        return self.catalog.set(name for tree in trees for name in columns(tree))

"""A table and its rules, as the search needs them: rows to learn from, and valid column sets."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints import dsl
from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.encoding import unit_of
from fsconstraints.data.schema import ColumnSchema, fit_schema
from fsconstraints.data.splits import Split
from fsconstraints.data.table import as_frame
from fsconstraints.dsl import evaluate
from fsconstraints.evaluation.folds import full_folds
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.explain.diagnosis import no_valid_set
from fsconstraints.problem.facts import LearnerFacts
from fsconstraints.problem.prepared import Prepared, prepare
from fsconstraints.quality.base import Quality
from fsconstraints.rl.automl.fitting import Data
from fsconstraints.rl.automl.preprocessing import cleaned
from fsconstraints.rl.automl.trials import Columns
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.scaling import objective_for
from fsconstraints.solvers.linear import Linearised, fallback_engine
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.sat import Feasibility

# For each second of the time limit:
_ROWS_FOR_TEN_FOLDS, _ROWS_FOR_FIVE_FOLDS = 20, 200
_ROWS, _CELLS = 1500, 100_000
_MOST_CELLS = 20_000_000
_MOST_VALIDATION_ROWS = 30_000
_FEWEST_ROWS = 500
_SECONDS_UNTIMED = 100


class Task:
    """A table and its rules. Columns are positions among the features that the rules allow."""

    def __init__(self, X: Any, y: Any, rules: dsl.Rules, attributes: Any, **options: Any) -> None:
        # With a black box for a quality, nothing is fitted here.
        prepared = prepare(
            X, y, rules, attributes, ModelScore(cv=2), facts_type=LearnerFacts, **options
        )
        self.catalog, self.notices = prepared.catalog, prepared.notices
        self._prepared, self._question, self._bound = prepared, prepared.question, prepared.bound
        self.dataset: Dataset = prepared.facts.table("A model")
        self.dataset.require_one_target("AutoML")
        self.columns, self.named = tuple(self.dataset._position), not self.dataset._from_array
        self.features = np.array(shape_of(self._question.model).possible, np.int64)
        """Each column's feature number."""
        values, labels = self.dataset.target.values, self.dataset.target.classes
        self.classes = None if labels is None else _in_order(labels)
        self.unit = unit_of(values).item() if labels is None else 1.0
        """A quantity is divided by this, so that its squares neither overflow nor vanish."""
        self.y = values / self.unit
        if labels is not None and self.classes is not None:
            places = pd.Index(self.classes).get_indexer(pd.Index(labels))
            self.y = places[values.astype(int)].astype(float)

    def sample(self, time_limit: float | None) -> Data:
        """As many rows and folds as can be searched in this time."""
        seconds = time_limit or _SECONDS_UNTIMED
        n, rng = len(self.dataset.train), np.random.default_rng(self.dataset.random_state)
        cells = min(_CELLS * seconds, _MOST_CELLS)
        most = int(max(_FEWEST_ROWS, min(_ROWS * seconds, cells / max(len(self.features), 1))))
        tiny = n <= _ROWS_FOR_TEN_FOLDS * seconds and 20 * n * len(self.features) < cells
        folds = full_folds(self.dataset, 10 if tiny and time_limit else 5)
        if n > min(most, max(_FEWEST_ROWS, _ROWS_FOR_FIVE_FOLDS * seconds)):
            (train, test), tested = folds[-1], min(most // 2, _MOST_VALIDATION_ROWS)
            folds = [(np.sort(rng.permutation(train)[:most]), rng.permutation(test)[:tested])]
        rows = np.unique(np.concatenate([part for fold in folds for part in fold]))
        return self.data(rows, [(rows.searchsorted(a), rows.searchsorted(b)) for a, b in folds])

    def data(self, rows: Ints, folds: list[Split]) -> Data:
        """These rows as the workers' matrix, with folds that count positions among them."""
        table = self.dataset.table.take(rows).pick(self.features.tolist())
        X = np.ascontiguousarray(cleaned(table.block(np.arange(len(self.features)))).T)
        n_classes = 0 if self.classes is None else len(self.classes)
        return Data(X, table.levels, self.y[rows], n_classes, folds, self.dataset.random_state)

    def inputs(self, columns: Columns) -> list[ColumnSchema]:
        """The schema by which a model reads these columns from a new table."""
        return fit_schema(self.dataset, self.features[list(columns)])

    @property
    def rules(self) -> list[str]:
        """The text of each rule."""
        return list(dict.fromkeys(rule.source.text for rule in self._bound.rules))

    def held_out(self) -> tuple[pd.DataFrame, Floats]:
        """The held-out rows as the user gave them, and their targets."""
        rows = self.dataset.test
        return as_frame(self.dataset.original(self.dataset.columns, rows)), self.y[rows]

    def set_of(self, columns: Iterable[int]) -> FeatureSet:
        """The features at these positions."""
        return self.catalog.numbered(self.features[list(columns)])

    def obeys(self, columns: Columns) -> bool:
        """Check the columns with the plain evaluator, which shares no code with the solvers."""
        return bool(columns) and not evaluate.broken(self._question.rules, self.set_of(columns))

    def bonus(self, columns: Columns) -> float:
        """The total weight of the preferences that these columns meet."""
        return float(evaluate.bonus(self._question.preferences, self.set_of(columns)))

    def budgets(self, columns: Columns) -> list[dict[str, Any]]:
        """What these columns use of each budget, as JSON values."""
        uses = evaluate.budgets(self._question.rules, self.set_of(columns))
        return [{"name": b.name, "used": float(b.used), "limit": float(b.limit)} for b in uses]

    @functools.cached_property
    def is_free(self) -> bool:
        """Whether there is nothing to choose, as all the columns together are valid."""
        return not self._question.preferences and self.obeys(tuple(range(len(self.features))))

    def first_set(self, data: Data, clock: Clock) -> Columns:
        """A fair set to start from, or the error that says why there is none."""
        if self.is_free:
            return tuple(range(len(self.features)))
        at_least = Clock(max(clock.remaining, 1))  # Without a set there is no model at all.
        if (found := self._engine.complete((), at_least)) is None:
            raise no_valid_set(self._question, at_least)
        return self.greedy_set(data.correlations, clock.share(0.1)) or self._columns(found)

    def default_selection(self, clock: Clock) -> Columns | None:
        """The set that `Problem` selects by default, without its default limit on the size."""
        facts = LearnerFacts(self.catalog, self.dataset, "auto")
        with clock.stopped():  # On a machine's first run, this compiles the kernels.
            measure = Prepared(facts, self._prepared.program, is_repeat=True).auto
        found = measure and measure.best(self._question, clock)
        return self._columns(found) if found else None

    def greedy_set(self, weights: Floats, clock: Clock) -> Columns | None:
        """Takes the columns from the weightiest down, each if a valid set is still in reach."""
        wishes = (self.features[np.argsort(-weights, kind="stable")] + 1).tolist()
        with suppress(OutOfTime):
            kept = self._engine.keep(wishes, clock, (), self._engine.n_hard + 5)
            return self._columns(kept or ())
        return None

    def best_set(self, weights: Floats, among: Columns, clock: Clock) -> Columns | None:
        """The valid set of most weight. CP-SAT finds it, as the kernel may need compiling."""
        scores, found = np.zeros(len(self.catalog)), list[tuple[int, ...]]()
        scores[self.features] = np.round(weights / (weights.sum() or 1), 7)
        model = self._question.model.copy()
        model.exclude(np.delete(self.features, among).tolist())
        linear = Linearised(model, objective_for(model, Quality("", scores), 1, False))
        if engine := fallback_engine():
            part = clock.share(0.7)
            linear.optimise(engine, linear.goals, (), part, lambda sets, _: found.extend(sets))
        return self._columns(found[-1]) if found else self.greedy_set(weights, clock)

    @functools.cached_property
    def _engine(self) -> Feasibility:
        return Feasibility(self._question.model)

    def _columns(self, features: Iterable[int]) -> Columns:
        columns = tuple(self.features.searchsorted(sorted(features)).tolist())
        if not self.obeys(columns):
            raise RuntimeError(f"A solver's set {self.set_of(columns)} breaks the rules.")
        return columns


def _in_order(labels: Any) -> Any:
    """Sorted as scikit-learn sorts them, or by their text if they are of mixed types."""
    labels = pd.Series(labels).infer_objects().to_numpy()
    try:
        return np.sort(labels)
    except TypeError:
        return labels[np.argsort(labels.astype(str), kind="stable")]

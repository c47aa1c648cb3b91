"""The search on all rows, and its repeats on folds, which decide how much of it to keep.

A formula picked from thousands looks good on the rows that picked it. So what is validated is the
whole search: it runs again without each fold, and the model is scored on that fold.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import resampling_units
from fsconstraints.engineer.choices import (
    Choice,
    best_by_default,
    best_for_model,
    default_choices,
    model_choices,
    reconciled,
)
from fsconstraints.engineer.gate import Fold, LinearGate, ModelGate, TreeGate, linear_scores
from fsconstraints.engineer.sample import SearchRows, draw
from fsconstraints.engineer.search import Candidates, FormulaSearch
from fsconstraints.engineer.source_rules import SourceRules
from fsconstraints.engineer.trees import Tree, columns
from fsconstraints.evaluation.intervals import bootstrap_z
from fsconstraints.evaluation.scorer import run_folds
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.runtime.clock import Clock, progress

FEWEST_ROWS = 30
_FOLDS, _ENOUGH_ROWS = 4, 2000
"""Folds are tried until so many rows have been validated on."""
_SEARCHED, _FITTED = 3000, 20_000
"""The most rows for a search or a validation, and for the user's model."""
_QUICK_CELLS, _FIRST_ROWS, _GROWTH, _FITS = 100_000, 300, 4, 8
"""A table of more cells has the model timed, on a growing sample, to leave time for these fits."""
_SIGNAL = 2.0
"""The lead over a constant, in standard errors, that shows the target to be more than noise."""


@dataclass(frozen=True)
class Validation:
    """A model's scores without and with the new features, on rows that their search had not seen.

    Attributes
    ----------
    metric : str
        What the scores measure, and for which model. Higher is better.
    plain : float
        The score on the table's own columns.
    engineered : float
        The score with the new features added.
    rows : int
        How many rows were scored.
    kind : str
        "validation" for the folds of the search, or "held-out".
    trees : pair of float, or None
        With no `estimator`, the R2 of boosted trees without and with the new features.
    """

    metric: str
    plain: float
    engineered: float
    rows: int
    kind: str = "validation"
    trees: tuple[float, float] | None = None

    def __str__(self) -> str:
        change = "{:.4g} without them, {:.4g} with.".format
        rows = f"{self.rows:,} {self.kind} rows"
        own = f"{self.metric} on {rows}: {change(self.plain, self.engineered)}"
        return f"{own}\n{TreeGate.metric}: {change(*self.trees)}" if self.trees else own


class _NothingKept(Exception):
    """The search keeps no formula. The message says why."""


class _Trial(NamedTuple):
    """What the search found without one fold, and the scores on that fold."""

    fold: Fold
    choices: list[Choice]
    by_choice: list[Floats]
    linear: Floats


class NestedSearch:
    """Searches for formulas on the training rows, and validates that search on folds of them."""

    def __init__(self, dataset: Dataset, rules: SourceRules, spec: ModelScore | None, most: int):
        self._dataset, self._rules, self._most = dataset, rules, most
        self._gate = LinearGate() if spec is None else ModelGate(spec, dataset)
        self._rng = np.random.default_rng(dataset.random_state)
        self._has_model, self._fitted, self._timed = spec is not None, _FITTED, spec is None
        self.cut_short = False
        """Whether the time limit cut any step short."""

    def run(self, clock: Clock) -> tuple[Sequence[Tree], Validation | None, str]:
        """Return the formulas to keep and their validation or, if there are none, the reason."""
        try:
            return *self._validated(clock), ""
        except _NothingKept as reason:
            return (), None, str(reason)
        except OutOfTime:
            self.cut_short = True
            return (), None, "none could be validated in time"

    def _validated(self, clock: Clock) -> tuple[Sequence[Tree], Validation]:
        rows = self._rng.permutation(self._dataset.train)
        if len(rows) < FEWEST_ROWS:
            raise _NothingKept(f"validation needs at least {FEWEST_ROWS} rows")
        progress.info("Searching for formulas")
        clock.check()
        if not (sample := self._sample(rows, rows[:0])).values:
            raise _NothingKept("no column of numbers may be used")
        if not any(choices := self._search(sample, clock, 0.3)):
            raise _NothingKept("no formula tells more than chance would")
        trials = self._cross_validate(clock)
        folds, _, by_choice, _ = zip(*trials, strict=True)
        if not self._beats_a_constant(trials, clock):
            raise _NothingKept("nothing found predicts the validation rows")
        scores = [_pooled(by_fold) for by_fold in zip(*by_choice, strict=True)]
        if self._has_model:
            trees = self._pruned(choices[best := best_for_model(choices, *scores)], folds, clock)
        else:
            trees = choices[best := best_by_default(choices, *scores)]
        if not trees:
            harm = "" if self._has_model else " or of boosted trees, without harming the trees"
            raise _NothingKept(f"nothing found raises the validation {self._gate.metric}{harm}")
        return trees, self._validation(scores, best, sum(len(fold.test) for fold in folds))

    def _beats_a_constant(self, trials: Sequence[_Trial], clock: Clock) -> bool:
        """Whether a linear model, or else boosted trees, can predict the validation rows at all."""
        constant, *linear = _pooled([trial.linear for trial in trials])
        if any(bootstrap_z(scores - constant) > _SIGNAL for scores in linear):
            return True
        if self._has_model:
            by_trees = [TreeGate().scores(t.fold, t.choices[-1:], clock) for t in trials]
        else:  # The default gate has asked the trees already.
            by_trees = [t.by_choice[-1][-1:] for t in trials]
        return bootstrap_z(_pooled(by_trees)[0] - constant) > _SIGNAL

    def _scores(self, fold: Fold, choices: Sequence[Choice], clock: Clock) -> list[Floats]:
        """Return the scores by the gate and, if the user has named no model, by boosted trees."""
        distinct = list(dict.fromkeys(choices))
        places = list(map(distinct.index, choices))
        by_trees = [] if self._has_model else [TreeGate().scores(fold, distinct, clock)[places]]
        return [self._gate.scores(fold, distinct, clock)[places], *by_trees]

    def _validation(self, scores: Sequence[Floats], best: int, n_rows: int) -> Validation:
        own, *by_trees = ((float(each[0, 0]), float(each[best, 0])) for each in scores)
        return Validation(self._gate.metric, *own, n_rows, trees=next(iter(by_trees), None))

    def _cross_validate(self, clock: Clock) -> list[_Trial]:
        """Search without each fold, and score what was found on it."""
        splits = self._dataset.folds(_FOLDS, quiet=True)[::-1]  # By time, the last has most rows.
        n = int(np.cumsum([len(test) for _, test in splits[:-1]]).searchsorted(_ENOUGH_ROWS)) + 1

        def validate(k: int) -> _Trial:
            progress.info(f"Validating on fold {k + 1} of {n}")
            clock.check()
            fold = self._in_time(self._fold(*splits[k]), clock)
            choices = self._search(fold.sample.training(), clock, 0.5 / (n - k))
            trees = list(dict.fromkeys(itertools.chain(*choices)))
            by_choice = self._scores(fold, choices, clock)
            return _Trial(fold, choices, by_choice, linear_scores(fold, trees, clock))

        results, timeout = run_folds(validate, min(n, len(splits)), catch=OutOfTime)
        self.cut_short |= timeout is not None
        if not results:
            raise OutOfTime
        return results

    def _in_time(self, fold: Fold, clock: Clock) -> Fold:
        """The fold with no more rows than the user's model, which nothing can stop, fits in time.

        On a large table, the model is timed once on ever more rows.
        """
        cells = len(fold.train) * len(self._rules.usable)
        if self._timed or cells < _QUICK_CELLS or math.isinf(clock.remaining):
            return fold
        self._timed, rows = True, _FIRST_ROWS
        while rows < len(fold.train):
            watch, more = Clock(), min(_GROWTH * rows, len(fold.train))
            with suppress(Error):  # So few rows may lack a class.
                self._gate.scores(replace(fold, train=fold.train[:rows]), [()], clock)
            if watch.elapsed * more / rows > clock.remaining / _FITS:
                self._fitted, self.cut_short = rows, True
                return replace(fold, train=fold.train[:rows])
            rows = more
        return fold

    def held_out(self, trees: Sequence[Tree]) -> Validation:
        """Score the kept formulas on the held-out rows, which no search has seen."""
        dataset, used = self._dataset, frozenset().union(*map(columns, trees))
        fold = self._fold(dataset.train, dataset.test)
        sample = draw(
            dataset, self._rules.usable, used.__contains__, fold.train[:_SEARCHED], fold.test
        )
        fold = replace(fold, sample=sample)
        scores = self._scores(fold, [(), tuple(trees)], Clock())
        return replace(self._validation(scores, 1, len(fold.test)), kind="held-out")

    def _fold(self, train: Ints, test: Ints) -> Fold:
        rng = self._rng
        train, test = rng.permutation(train)[: self._fitted], rng.permutation(test)[:_SEARCHED]
        units = resampling_units(self._dataset.design.take(test), rng)
        sample, seed = self._sample(train, test), int(rng.integers(2**31))
        return Fold(train, test, sample, seed, units, self._rules.beside)

    def _sample(self, train: Ints, test: Ints) -> SearchRows:
        usable, allows = self._rules.usable, self._rules.allows
        return draw(self._dataset, usable, lambda name: allows([name]), train[:_SEARCHED], test)

    def _search(self, sample: SearchRows, deadline: Clock, share: float) -> list[Choice]:
        found = Candidates()
        if sample.values:
            search = FormulaSearch(sample, self._most, self._rules.allows, deadline, share)
            found = search.run(self._rng)
            self.cut_short |= search.clock.expired
            # Curves of the columns that a model gets anyway crowd out no other column.
            plain = {self._dataset.names[j] for j in self._rules.beside([], sample.ranked)}
            found = found._replace(curves=tuple(t for t in found.curves if columns(t) <= plain))
        if self._has_model:
            choices = model_choices(found, self._most, self._rules.allows_all)
        else:
            choices = default_choices(found, self._most)
        return [reconciled(choice, found, sample, self._rules.allows) for choice in choices]

    def _pruned(self, trees: Sequence[Tree], folds: Sequence[Fold], clock: Clock) -> Sequence[Tree]:
        """Drop each formula that the model does as well without, though these rows picked it."""

        def score(kept: Sequence[Tree]) -> float:
            return float(_pooled([self._gate.scores(fold, [kept], clock) for fold in folds])[0, 0])

        with suppress(OutOfTime):
            best = score(trees) if len(trees) > 1 else np.inf
            for tree in reversed(trees if len(trees) > 1 else ()):
                fewer = [other for other in trees if other != tree]
                if (without := score(fewer)) >= best:
                    trees, best = fewer, without
        self.cut_short |= clock.expired
        return trees


def _pooled(by_fold: Sequence[Floats]) -> Floats:
    """The mean over the folds on which every score is defined."""
    defined = [scores for scores in by_fold if np.isfinite(scores[:, 0]).all()]
    return np.asarray(np.mean(defined or by_fold, axis=0))

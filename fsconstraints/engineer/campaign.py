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

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import resampling_units
from fsconstraints.engineer.gate import Fold, Gate, ModelGate, lead, linear_scores
from fsconstraints.engineer.sample import Sample, draw
from fsconstraints.engineer.search import Found, Search
from fsconstraints.engineer.sourcing import Sourcing
from fsconstraints.engineer.trees import Tree, columns
from fsconstraints.runtime.clock import Clock, progress

FEWEST_ROWS = 30
_FOLDS, _ENOUGH_ROWS = 4, 1000
"""Folds are tried until so many rows have been validated on."""
_SEARCHED, _FITTED = 3000, 20_000
"""The most rows for a search or a validation, and for the user's model."""
_QUICK_CELLS, _FIRST_ROWS, _GROWTH, _FITS = 100_000, 300, 4, 8
"""A table of more cells has the model timed, on a growing sample, to leave time for these fits."""
_SIGNAL = 2.0
"""The lead over a constant, in standard errors, that shows the target to be more than noise."""
_LEADS = (0.0, 1.0, 0.5)
"""The lead that terms, sums and shortcuts need. Terms have passed a test of their own."""
_MORE_LEAD, _MORE_GAIN = 0.5, 0.1
"""Beside formulas that help already, more need a larger lead, and to add this share to the gain."""


@dataclass(frozen=True)
class Validation:
    """Scores on rows that the search had not seen, without and with what it found."""

    metric: str
    plain: float
    engineered: float
    rows: int
    kind: str = "validation"

    def __str__(self) -> str:
        change = f"{self.plain:.4g} without them, {self.engineered:.4g} with"
        return f"{self.metric} on {self.rows:,} {self.kind} rows: {change}."


@dataclass(frozen=True)
class Outcome:
    trees: Sequence[Tree] = ()
    validation: Validation | None = None
    why_none: str = ""


@dataclass(frozen=True, eq=False)
class _Trial:
    fold: Fold
    by_choice: Floats
    linear: Floats


class Campaign:
    def __init__(self, dataset: Dataset, sourcing: Sourcing, gate: Gate, most: int) -> None:
        self._dataset, self._sourcing, self._gate, self._most = dataset, sourcing, gate, most
        self._rng = np.random.default_rng(dataset.random_state)
        self._fitted, self._timed = _FITTED, not isinstance(gate, ModelGate)
        self.hurried = False
        """Whether the time limit cut any step short."""

    def run(self, clock: Clock) -> Outcome:
        rows = self._rng.permutation(self._dataset.train)
        if len(rows) < FEWEST_ROWS:
            return Outcome(why_none=f"validation needs at least {FEWEST_ROWS} rows")
        progress.info("Searching for formulas")
        clock.check()
        if not (sample := self._sample(rows, rows[:0])).values:
            return Outcome(why_none="no column of numbers may be used")
        choices = self._search(sample, clock, 0.3).choices()
        if not any(choices):
            return Outcome(why_none="no formula tells more than chance would")
        if not (trials := self._trials(clock)):
            raise OutOfTime
        return self._verdict(choices, trials, clock)

    def _verdict(
        self, choices: Sequence[Sequence[Tree]], trials: Sequence[_Trial], clock: Clock
    ) -> Outcome:
        constant, *linear = _pooled([trial.linear for trial in trials])
        if not any(lead(scores, constant) > _SIGNAL for scores in linear):
            return Outcome(why_none="nothing found predicts the validation rows")
        scores = _pooled([trial.by_choice for trial in trials])
        best = _best_choice(choices, scores)
        trees = choices[best]
        if isinstance(self._gate, ModelGate):
            trees = self._pruned(trees, [trial.fold for trial in trials], clock)
        if not trees:
            return Outcome(why_none=f"nothing found raises the validation {self._gate.metric}")
        rows = sum(len(trial.fold.test) for trial in trials)
        plain, engineered = scores[[0, best], 0].tolist()
        return Outcome(trees, Validation(self._gate.metric, plain, engineered, rows))

    def _trials(self, clock: Clock) -> list[_Trial]:
        """The latest fold comes first, since by time it has the most rows to learn from."""
        folds, trials = self._dataset.folds(_FOLDS, quiet=True)[::-1], list[_Trial]()
        rows = np.cumsum([len(test) for _, test in folds])
        folds = folds[: rows.searchsorted(_ENOUGH_ROWS) + 1]
        try:
            for number, (train, test) in enumerate(folds):
                progress.info(f"Validating on fold {number + 1} of {len(folds)}")
                clock.check()
                trials.append(self._trial(train, test, clock, 0.5 / (len(folds) - number)))
        except OutOfTime:
            self.hurried = True
        return trials

    def _trial(self, train: Ints, test: Ints, clock: Clock, share: float) -> _Trial:
        fold = self._in_time(self._fold(train, test), clock)
        choices = self._search(fold.sample.training(), clock, share).choices()
        distinct = list(dict.fromkeys(choices))
        scores = self._gate.scores(fold, distinct, clock)[list(map(distinct.index, choices))]
        trees = list(dict.fromkeys(itertools.chain(*choices)))
        return _Trial(fold, scores, linear_scores(fold, trees, clock))

    def _in_time(self, fold: Fold, clock: Clock) -> Fold:
        """The fold with no more rows than the user's model, which nothing can stop, fits in time.

        On a large table, the model is timed once on ever more rows.
        """
        cells = len(fold.train) * len(self._sourcing.usable)
        if self._timed or cells < _QUICK_CELLS or math.isinf(clock.remaining):
            return fold
        self._timed, rows = True, _FIRST_ROWS
        while rows < len(fold.train):
            watch, more = Clock(), min(_GROWTH * rows, len(fold.train))
            with suppress(Error):  # So few rows may lack a class.
                self._gate.scores(replace(fold, train=fold.train[:rows]), [()], clock)
            if watch.elapsed * more / rows > clock.remaining / _FITS:
                self._fitted, self.hurried = rows, True
                return replace(fold, train=fold.train[:rows])
            rows = more
        return fold

    def held_out(self, trees: Sequence[Tree]) -> Validation:
        """These very formulas on the rows that nothing has seen."""
        dataset, used = self._dataset, frozenset().union(*map(columns, trees))
        fold = self._fold(dataset.train, dataset.test)
        sample = draw(
            dataset, self._sourcing.usable, used.__contains__, fold.train[:_SEARCHED], fold.test
        )
        fold = replace(fold, sample=sample)
        plain, engineered = self._gate.scores(fold, [(), trees], Clock())[:, 0].tolist()
        return Validation(self._gate.metric, plain, engineered, len(fold.test), "held-out")

    def _fold(self, train: Ints, test: Ints) -> Fold:
        rng = self._rng
        train, test = rng.permutation(train)[: self._fitted], rng.permutation(test)[:_SEARCHED]
        units = resampling_units(self._dataset.design.take(test), rng)
        sample, seed = self._sample(train, test), int(rng.integers(2**31))
        return Fold(train, test, sample, seed, units, self._sourcing.beside)

    def _sample(self, train: Ints, test: Ints) -> Sample:
        usable, allows = self._sourcing.usable, self._sourcing.allows
        return draw(self._dataset, usable, lambda name: allows([name]), train[:_SEARCHED], test)

    def _search(self, sample: Sample, deadline: Clock, share: float) -> Found:
        if not sample.values:
            return Found()
        clock = deadline.share(share)
        search = Search(sample, self._most, self._sourcing.allows, clock, deadline)
        found = search.run(self._rng, with_sums=isinstance(self._gate, ModelGate))
        self.hurried |= clock.expired
        return found

    def _pruned(self, trees: Sequence[Tree], folds: Sequence[Fold], clock: Clock) -> Sequence[Tree]:
        """Less each formula that the model does as well without, though these rows picked it."""

        def score(kept: Sequence[Tree]) -> float:
            return float(_pooled([self._gate.scores(fold, [kept], clock) for fold in folds])[0, 0])

        with suppress(OutOfTime):
            best = score(trees) if len(trees) > 1 else np.inf
            for tree in reversed(trees if len(trees) > 1 else ()):
                fewer = [other for other in trees if other != tree]
                if (without := score(fewer)) >= best:
                    trees, best = fewer, without
        self.hurried |= clock.expired
        return trees


def _best_choice(choices: Sequence[Sequence[Tree]], scores: Floats) -> int:
    best, gains = 0, scores[:, 0] - scores[0, 0]
    for at, needed in enumerate(_LEADS, 1):
        sure = lead(scores[at], scores[best]) > needed + _MORE_LEAD * bool(best)
        if sure and choices[at] != choices[best] and gains[at] > gains[best] * (1 + _MORE_GAIN):
            best = at
    return best


def _pooled(by_fold: Sequence[Floats]) -> Floats:
    """The mean over the folds on which every score is defined."""
    defined = [scores for scores in by_fold if np.isfinite(scores[:, 0]).all()]
    return np.asarray(np.mean(defined or by_fold, axis=0))

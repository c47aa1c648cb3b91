"""What a search method is built from, and what it gets for one stage of the search."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.scorer import Features
from fsconstraints.quality.base import Quality
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.score_cache import ScoreCache, ScoredSet
from fsconstraints.search.question import Question
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility

_PATIENCE = 20
"""Hard questions for one proposal. A search may have no time limit, and must not hang."""


@dataclass(frozen=True, eq=False)
class Setting:
    question: Question
    """Its quality is only a name, with scores of 0."""
    dataset: Dataset | None
    """The training rows. None if the quality is a plain function."""
    white_box: Callable[[str], Quality]
    """A quality by name, fitted to the training rows on first use. It needs a dataset."""
    random_state: int
    evaluations: int
    """For all stages together."""


class _Impatient(Feasibility):
    """Once some wishes have been too hard to keep in order, any valid set will do."""

    _in_order = True

    def keep(
        self,
        wishes: Sequence[int],
        clock: Clock,
        decisions: Sequence[int] = (),
        most_hard: float = math.inf,
    ) -> Features | None:
        if not self._in_order:
            return self.complete(decisions, clock)
        most_hard = min(most_hard, self.n_hard + _PATIENCE)
        features = super().keep(wishes, clock, decisions, most_hard)
        self._in_order = self.n_hard < most_hard
        return features


class Stage:
    """`model` has the rules, the size and what this stage adds, such as the distance from other
    sets. `within_stage` is the plain test of what the stage adds."""

    def __init__(
        self,
        model: Model,
        cache: ScoreCache,
        clock: Clock,
        within_stage: Callable[[Features], bool] = lambda _: True,
    ) -> None:
        self.model, self.cache, self.clock = model, cache, clock
        self.engine = _Impatient(model)
        self._within_stage = within_stage
        self._verdicts: dict[Features, bool] = {}
        self._fresh = _Impatient(model.copy())
        self._blocked: set[Features] = set()

    def allows(self, features: Iterable[int]) -> bool:
        """Whether the set is valid in this stage, by the plain evaluator."""
        key = tuple(sorted(map(int, features)))
        if key not in self._verdicts:
            valid = self._within_stage(key)
            self._verdicts[key] = valid and (key in self.cache.entries or self.cache.obeys(key))
        return self._verdicts[key]

    def known(self) -> dict[Features, ScoredSet]:
        """The scored sets that are valid in this stage, in any state, best first."""
        entries = sorted(self.cache.entries.items(), key=rank)
        return {features: entry for features, entry in entries if self.allows(features)}

    def best(self) -> tuple[Features, float] | None:
        """The best completely scored set that is valid in this stage, and its value."""
        return next(((s, e.value) for s, e in self.known().items() if e.complete), None)

    def unscored(
        self, wishes: Sequence[int] = (), besides: Iterable[Features] = ()
    ) -> Features | None:
        """The valid set without a score that grants the wished literals in order, or None.

        It is none of `besides`, in this call or any later one.
        """
        for features in besides:
            self._block(features)
        while (found := self._fresh.keep(wishes, self.clock)) in self.cache.entries:
            assert found is not None
            self._block(found)
        return found

    def _block(self, features: Features) -> None:
        if features not in self._blocked:
            self._blocked.add(features)
            members, n = set(features), self.model.n_features
            among = features if self.cache.question.size == len(features) else range(n)
            self._fresh.model.add_clause(-j - 1 if j in members else j + 1 for j in among)


class Method(Protocol):
    """One object serves all stages of a search, so what it has learnt carries over."""

    def explore(self, stage: Stage, evaluations: int) -> None:
        """Score up to this many new sets through `stage.cache`.

        Return early only when time is up or no valid set is left without a score. `OutOfTime`
        and `KeyboardInterrupt` may pass through.
        """


def rank(item: tuple[Features, ScoredSet]) -> tuple[float, int, Features]:
    """Best first. Ties go to the smaller set, and then to the earlier names."""
    return -item[1].value, len(item[0]), item[0]

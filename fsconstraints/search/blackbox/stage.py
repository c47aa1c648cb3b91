"""What a search method is built from, and what it gets for one stage of the search."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.scorer import Features
from fsconstraints.quality.base import Quality
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.score_cache import ScoreCache, ScoredSet
from fsconstraints.search.question import Question
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.sat import Feasibility

if TYPE_CHECKING:
    from fsconstraints.evaluation.quick.scores import QuickScores

_SMALL_BATCH, _LARGE_BATCH, _EVALUATIONS_A_SIZE = 2, 8, 100
_PATIENCE = 20
"""Hard questions for one proposal. A search may have no time limit, and must not hang."""


@dataclass(frozen=True, eq=False)
class Setting:
    """What a search method is built from, once for each search.

    Attributes
    ----------
    question : Question
        The rules, the size and, in `catalog`, the features. Its quality has scores of 0.
    dataset : Dataset or None
        The training rows, or None if the quality is a plain function.
    white_box : callable
        Gives a quality by name, such as "gain", fitted on first use. It needs a dataset.
    random_state : int
        The seed for the method's random choices.
    evaluations : int
        How many sets may be scored in all stages together.
    quick_scores : callable
        Gives the quick models of the default quality on those rows, made on first use, or None
        if there is no table.
    """

    question: Question
    dataset: Dataset | None
    white_box: Callable[[str], Quality]
    random_state: int
    evaluations: int
    quick_scores: Callable[[], QuickScores | None] = lambda: None


class _BoundedFeasibility(Feasibility):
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
    """One part of a black-box search, such as the search for the second alternative.

    A set is a sorted tuple of feature numbers. The literal `j + 1` says that feature `j` is in a
    set, and `-j - 1` that it is out.

    Attributes
    ----------
    model : Model
        The rules, the size and what this stage adds, such as the distance from earlier sets.
    cache : ScoreCache
        Scores sets, through `cache.score(sets)`, and remembers them across stages.
    clock : Clock
        The deadline of this stage.
    """

    def __init__(
        self,
        model: Model,
        cache: ScoreCache,
        clock: Clock,
        within_stage: Callable[[Features], bool] = lambda _: True,
    ) -> None:
        self.model, self.cache, self.clock = model, cache, clock
        self._within_stage = within_stage
        self._verdicts: dict[Features, bool] = {}
        self._blocked: set[Features] = set()

    @functools.cached_property
    def engine(self) -> Feasibility:
        """A SAT solver for `model`, which completes and repairs sets."""
        return _BoundedFeasibility(self.model)

    @functools.cached_property
    def _fresh(self) -> Feasibility:
        return _BoundedFeasibility(self.model.copy())

    @property
    def batch_size(self) -> int:
        """How many sets to score at once. So that `n_jobs` changes no result, it plays no part."""
        return min(_SMALL_BATCH * (1 + self.cache.spent // _EVALUATIONS_A_SIZE), _LARGE_BATCH)

    def allows(self, features: Iterable[int]) -> bool:
        """Test a set against this stage's rules, without a solver.

        Parameters
        ----------
        features : iterable of int
            The set's feature numbers.

        Returns
        -------
        bool
            Whether the set is valid in this stage.
        """
        key = tuple(sorted(map(int, features)))
        if key not in self._verdicts:
            self._verdicts[key] = self._within_stage(key) and self.cache.obeys(key)
        return self._verdicts[key]

    def vouch_for(self, features: Features) -> None:
        """Spare `allows` its test of a set. The cache still checks the rules before it scores one.

        Parameters
        ----------
        features : tuple of int
            A set that a solver has shown to satisfy `model`.
        """
        self._verdicts[features] = True

    def known(self) -> dict[Features, ScoredSet]:
        """List the scored sets that are valid in this stage.

        Returns
        -------
        dict
            Each set's `ScoredSet`, best first. Dropped and failed sets are included.
        """
        cache = self.cache
        ranked = sorted(cache.entries, key=lambda s: (-cache.worth(s), len(s), s))
        return {features: cache.entries[features] for features in ranked if self.allows(features)}

    def accept(self, features: Features, behind: Iterable[Features] = ()) -> None:
        """Rank a set above the others of this stage, because their higher scores look like luck.

        Parameters
        ----------
        features : tuple of int
            A valid set with a complete score.
        behind : iterable of sets, default=()
            Scored sets of other stages that it must not outrank.
        """
        for other in behind:
            self.cache.rank_below(features, other)
        for other in self.known().keys() - {features}:
            self.cache.rank_below(other, features)

    def best(self) -> tuple[Features, float] | None:
        """Find the best set that is valid in this stage and was scored on all folds.

        Returns
        -------
        tuple or None
            The set and its value, or None if there is no such set yet.
        """
        return next(((s, e.value) for s, e in self.known().items() if e.complete), None)

    def unscored(
        self, wishes: Sequence[int] = (), besides: Iterable[Features] = ()
    ) -> Features | None:
        """Find a valid set that has no score yet.

        Parameters
        ----------
        wishes : sequence of int, default=()
            Literals that should hold. Each does, unless the rules or earlier wishes prevent it.
        besides : iterable of sets, default=()
            Sets that neither this call nor a later one may return.

        Returns
        -------
        tuple of int or None
            The set, or None if none is left.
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
    """Chooses the sets to score. One object serves all stages, so it can learn across them."""

    def explore(self, stage: Stage, evaluations: int) -> None:
        """Score new sets through `stage.cache`.

        It may return early. `OutOfTime` and `KeyboardInterrupt` may pass through.

        Parameters
        ----------
        stage : Stage
            Says which sets are valid, and scores them.
        evaluations : int
            The most new sets that may be scored.
        """

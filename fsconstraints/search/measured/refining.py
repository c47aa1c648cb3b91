"""Lets a black-box method, such as the agents, choose the sets that the default quality scores."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from fsconstraints.core.errors import OutOfTime
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.quick.scorer import QuickScorer
from fsconstraints.evaluation.scorer import Features, Trial
from fsconstraints.quality.base import Quality
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.blackbox.stage import Method, Setting, Stage
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.question import Question

_EVALUATIONS, _SWAPS = 30, 24


class MeasuredStage(Stage):
    """A stage under the default quality. A method may start from the proposals of its `search`."""

    def __init__(self, search: SetSearch, cache: ScoreCache) -> None:
        super().__init__(search.valid.model, cache, search.valid.clock, search.valid.allows)
        self.search = search


@dataclass(frozen=True, eq=False)
class Refiner:
    """How the best set is sought. Without a `method`, it is by the swaps of `SetSearch`."""

    method: Callable[[Setting], Method] | None
    white_box: Callable[[str], Quality]
    evaluations: int | None = None
    """For a method all the sets that it may score, and otherwise those after the proposals."""
    random_state: int = 0
    memory: MutableMapping[Features, Trial] | None = None

    def run(
        self, question: Question, dataset: Dataset, search: SetSearch, starts: Sequence[Features]
    ) -> Features:
        """`starts` are valid sets, of which the first is only a last resort."""
        if self.method is None or self.evaluations == 0:
            return search.run(starts, _SWAPS if self.evaluations is None else self.evaluations)
        scores, clock = search.scores, search.valid.clock
        evaluations = self.evaluations or _EVALUATIONS
        cache = ScoreCache(question, QuickScorer(scores), clock, self.memory)
        stage = MeasuredStage(search, cache)
        setting = Setting(
            question, dataset, self.white_box, self.random_state, evaluations, lambda: scores
        )
        with suppress(OutOfTime):
            clock.check()
            cache.score(starts[1:][: evaluations // 4])
            self.method(setting).explore(stage, evaluations - cache.spent)
        ranked = [features for features, entry in stage.known().items() if entry.complete]
        search.raced |= dict.fromkeys(ranked)
        return search.pruned(ranked[0] if ranked else starts[0])

"""A black-box search as a series of stages, each under its own additional rules."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.result import Stop
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Rule
from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.score_cache import ScoreCache
from fsconstraints.search.blackbox.stage import Method, Stage
from fsconstraints.search.request import Found, SearchRequest
from fsconstraints.solvers.lowering import add_rule
from fsconstraints.solvers.model import Model, is_plain, shape_of

_SECONDS_TO_LIST = 5
_SECONDS_FOR_ANY_SET = 0.5


class StagedSearch:
    """Shares the evaluations and the time of one black-box search among its stages."""

    def __init__(
        self,
        request: SearchRequest,
        cache: ScoreCache,
        method: Callable[[], Method],
        evaluations: int,
        clock: Clock,
        notices: list[str],
    ) -> None:
        self.request, self.cache, self.clock = request, cache, clock
        self.evaluations, self.notices = evaluations, notices
        self.stop: Stop = "complete"
        """Whether time or Ctrl-C has cut anything short."""
        self.scored_all = False
        self._build = method

    @property
    def left(self) -> int:
        return max(0, self.evaluations - self.cache.spent)

    @property
    def proven(self) -> bool:
        """Whether every valid set has a score."""
        return self.scored_all and not self.cache.failures

    @functools.cached_property
    def whole(self) -> Stage:
        """All sets that the request allows."""
        return self.stage()

    def stage(self, others: Sequence[Features] = (), rules: Sequence[Rule] = ()) -> Stage:
        """The sets that are also alternatives to `others` and obey these rules."""
        request, catalog = self.request, self.request.question.catalog
        model, _ = request.model([Found(features, 0) for features in others])
        for rule in rules:
            add_rule(model, rule)
        given = [*request.away_from, *others]
        if request.distance.groups is None:
            # The size and the distance imply this, but only by counting, which SAT does badly.
            high = shape_of(model).high - len(request.distance.required)
            for other in map(request.distance.units_in, given):
                shared = request.distance.most_shared(high + len(other))
                model.add_at_most({j + 1: 1 for j in other}, shared)

        def within_stage(features: Features) -> bool:
            far = all(request.distance.apart(features, other) for other in given)
            return far and not (rules and evaluate.broken(rules, catalog.numbered(features)))

        return Stage(model, self.cache, self.clock, within_stage)

    def scored(self) -> list[tuple[Features, float]]:
        """The allowed sets that have a complete score, best first."""
        return [
            (s, self.cache.worth(s)) for s, entry in self.whole.known().items() if entry.complete
        ]

    @contextmanager
    def running(self) -> Iterator[None]:
        """End the block quietly on the time limit or Ctrl-C, and record which it was."""
        try:
            yield
        except KeyboardInterrupt:
            self.stop = "interrupted"
        except OutOfTime:
            self.stop = "time_limit"

    def score_all(self) -> bool:
        """Score every allowed set, if the evaluations suffice."""
        if _sure_count(self.whole.model) > self.evaluations:
            return False
        stage, sets = self.stage(), list[Features]()
        stage.clock = self.clock.share(0.2, _SECONDS_TO_LIST)
        try:
            while (features := stage.unscored((), sets[-1:])) is not None:
                sets.append(features)
                if len(sets) > self.left:
                    return False
        except OutOfTime:
            return False
        self.cache.score(sorted(sets, key=lambda features: (len(features), features)))
        self.scored_all = True
        return True

    def run_stage(self, stage: Stage, share: float, reserve: int = 0) -> Features | None:
        """Spend a share of the evaluations and time that are left, and give the best set.

        `reserve` evaluations are kept for later stages, unless this one has no set without them.
        """
        evaluations = min(math.ceil(self.left * share), self.left - reserve)
        if example := self._example(stage):
            method = self._method if evaluations > 0 and not self.clock.expired else None
            stage.clock = self.cache.clock = self.clock.share(share)
            try:
                self.settle(stage)
                if method is not None:
                    end = self.cache.spent + evaluations
                    method.explore(stage, evaluations)
                    if self.cache.spent < end:
                        stage.clock.check()
                elif evaluations > 0:
                    self.clock.check()
                self.settle(stage)
            except OutOfTime:
                self.stop = "time_limit"
            finally:
                stage.clock = self.cache.clock = self.clock
            self._find_any(stage, example)
        best = stage.best()
        return best and best[0]

    def settle(self, stage: Stage, to_beat: float | None = None) -> None:
        """Finish the dropped sets that may beat this value or, by default, the stage's best."""
        best = stage.best()
        bar = to_beat if to_beat is not None else best and best[1]
        for features, entry in stage.known().items():
            if entry.state == "dropped":
                (value,) = self.cache.score([features], bar)
                if to_beat is None and self.cache.entries[features].complete:
                    bar = value if bar is None else max(bar, value)

    @functools.cached_property
    def _method(self) -> Method:
        return self._build()

    def _example(self, stage: Stage) -> Features | None:
        """A set that is valid in this stage, or None if there is proven to be none."""
        at_hand = (*stage.known(), self.request.question.example)
        return next(filter(stage.allows, at_hand), None) or stage.engine.complete((), self._grace())

    def _find_any(self, stage: Stage, example: Features) -> None:
        """Score sets until one succeeds, where all fits failed or the stage's time ran out."""
        while stage.best() is None and self.left:
            stage.clock = self._grace()
            stage.clock.check()
            if "_method" in vars(self):
                spent = self.cache.spent
                with suppress(OutOfTime):
                    self._method.explore(stage, 1)
                if self.cache.spent > spent:
                    continue
                stage.clock = self._grace()
            features = stage.unscored() if example in self.cache.entries else example
            if features is None:
                return
            self.cache.score([features])

    def _grace(self) -> Clock:
        """The search's clock or, while no set is scored, enough time to find a first one."""
        short = not self.cache.spent and self.clock.remaining < _SECONDS_FOR_ANY_SET
        return Clock(_SECONDS_FOR_ANY_SET) if short else self.clock


def _sure_count(model: Model) -> int:
    """A number of sets that the model has at least: 0 unless it only limits the size."""
    shape = shape_of(model)
    required = len(shape.required)
    contradictory = any(-v in shape.units for v in shape.units if v > 0)
    if not is_plain(model) or contradictory or shape.high < max(required, shape.low):
        return 0
    free = len(shape.possible) - required
    return math.comb(free, min(max(free // 2, shape.low - required), shape.high - required))

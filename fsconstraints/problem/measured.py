"""The searches for the default quality, from a request to a result with honest scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error, OutOfTime
from fsconstraints.core.result import Stop
from fsconstraints.core.text import listed
from fsconstraints.evaluation.quick.scorer import QuickScorer
from fsconstraints.evaluation.scorer import Features
from fsconstraints.explain import diagnosis
from fsconstraints.problem import notices
from fsconstraints.problem.checkpoints import open_checkpoint
from fsconstraints.problem.methods import method_named
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.measured.search import SetSearch
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, SearchRequest

_DEFAULT_SECONDS = 60
_TAUS = tuple(Fraction(tenths, 10) for tenths in (0, 3, 4, 5, 6, 8, 10))
_PADDED_TRIES = 5
_WON = 1.3
"""A set that won a search must clear chance by more than its margin."""


class MeasuredSearcher:
    """One call's search under the default quality. Its clock starts when it is made."""

    def __init__(self, prepared: Prepared, options: SearchOptions) -> None:
        assert prepared.auto is not None
        self.prepared, self.options, self.measure = prepared, options, prepared.auto
        self.clock = Clock(_DEFAULT_SECONDS if options.time_limit == "auto" else options.time_limit)
        given, by_hand = options.evaluations, options.method == "greedy"
        if by_hand and options.checkpoint is not None:
            raise Error('Under the default quality, method="greedy" keeps no checkpoint.')
        memory = open_checkpoint(prepared, options, QuickScorer(self.measure.scores), self.clock)
        self._refiner = replace(
            self.measure.refiner,
            method=None if by_hand else method_named(options.method),
            evaluations=None if given is None else whole("evaluations", given, 0),
            random_state=whole("random_state", options.random_state, 0),
            memory=memory,
        )
        self._told: list[str] = [] if memory is None else [*memory.notices]

    def alternatives(self, request: SearchRequest) -> Result:
        """The best set, then the best that is far from it, and so on."""
        sets: list[Features] = []
        try:
            if self.options.tau == "auto":
                request, stop = self._as_far_as_level(request, sets)
            else:
                stop = self._sequence(request, sets, self.clock.share(0.75))
            if sets:
                return self.result(request, sets, stop)
        except KeyboardInterrupt:
            stop = "interrupted"
        if not sets:
            raise diagnosis.empty_handed(request, stop, self.clock)
        return self.result(request, sets, stop)

    def result(self, request: SearchRequest, sets: Sequence[Features], stop: Stop) -> Result:
        """Check the sets, and give them their scores and notices."""
        question, measure = request.question, self.measure
        request.check_apart(sets)
        clock = self.clock.share(0 if stop == "interrupted" else 1)
        chosen = tuple(measure.selection(question, features, clock) for features in sets)
        told = [*self.prepared.notices, *question.notices, *self._told]
        told += notices.on_stop(stop, len(sets), request.n_sets, " Better sets may exist.")
        told += self._on_scores(request, sets, clock)
        gains = np.zeros(len(question.catalog))
        for features in reversed(sets):
            gains[list(features)] = measure.scores.shares(features)
        used = question.catalog.in_table_order(set().union(*sets))
        shares = {name: float(gains[question.catalog.index[name]]) for name in used}
        task, metric = self.prepared.task, f"Cross-validated {measure.metric}"
        return Result(
            chosen, stop, told, "auto", shares, task, seconds=self.clock.elapsed, metric=metric
        )

    def _sequence(self, request: SearchRequest, sets: list[Features], clock: Clock) -> Stop:
        """Go on from the sets so far. Each gets a share of the time, and uses more to find any."""
        cut_short = False
        while len(sets) < request.n_sets:
            if sets and self.clock.expired:
                return "time_limit"
            progress.info("Searching for set %d of %d", len(sets) + 1, request.n_sets)
            model, _ = request.model([Found(features, 0) for features in sets])
            question = replace(request.question, model=model)
            share = clock.share(2 / (request.n_sets - len(sets) + 1))
            try:
                found = self._next(request, question, sets, share)
            except OutOfTime:
                return "time_limit"
            if found is None:
                return "exhausted"
            cut_short |= share.expired
            if not (sets or request.away_from):
                self.measure.remember(request.question, found)
            sets.append(found)
        return "time_limit" if cut_short else "complete"

    def _next(
        self, request: SearchRequest, question: Question, sets: Sequence[Features], clock: Clock
    ) -> Features | None:
        """The next alternative, or None with a notice that says why there is none."""
        found = self._best(question, sets, clock)
        if found is None and sets:
            before, limit = [Found(s, 0) for s in sets], notices.SECONDS_TO_EXPLAIN
            why = diagnosis.why_no_more(request, before, self.clock.share(at_most=limit))
            self._told.append(why)
        if found is None or question.size is not None or not (sets or request.away_from):
            return found
        if (useful := self._unpadded(request, question, sets, found, clock)) is not None:
            return useful
        if not sets:
            raise Error(
                "No set was found that differs enough from the given sets in useful features. "
                "Lower tau."
            )
        self._told.append(
            f"Found {len(sets)} of the {request.n_sets} sets asked for: no other good set "
            "was found that differs enough in features that add something. "
            "Lower tau, or fix the size."
        )
        return None

    def _best(self, question: Question, sets: Sequence[Features], clock: Clock) -> Features | None:
        """If this set's share of the time is too short to find any, the whole call's is used."""
        try:
            return self.measure.best(question, clock, sets[:1], self._refiner)
        except OutOfTime:
            hurried = replace(self._refiner, evaluations=0)
            return self.measure.best(question, self.clock, (), hurried)

    def _unpadded(
        self,
        request: SearchRequest,
        question: Question,
        sets: Sequence[Features],
        found: Features,
        clock: Clock,
    ) -> Features | None:
        """A set that keeps its distance without useless features, starting from the one `found`."""
        measure, others = self.measure, [*request.away_from, *sets]
        for attempt in range(_PADDED_TRIES):
            core = measure.search(request.question, clock, wary=0.7).pruned(found)
            if sets and measure.predicts(sets[0], _WON) and not measure.predicts(core, _WON):
                break
            if request.distance.all_apart([core], others):
                return core
            if attempt + 1 == _PADDED_TRIES:
                break
            barred = _to_bar(measure.search(question, clock), core, others, attempt)
            question = replace(question, model=question.model.copy())
            question.model.exclude(barred or set(found).difference(core))
            if (other := self._best(question, sets, clock)) is None:
                break
            found = other
        return None

    def _as_far_as_level(
        self, request: SearchRequest, sets: list[Features]
    ) -> tuple[SearchRequest, Stop]:
        """Bisect for the largest distance at which all the sets are level with the first."""
        clock, measure = self.clock.share(0.8), self.measure
        found = replace(request, distance=replace(request.distance, tau=_TAUS[0]))
        stop = self._sequence(replace(found, n_sets=1), sets, clock.share(0.3))
        low, high = 0, len(_TAUS)
        while sets and request.n_sets > 1 and low < high and not clock.expired:
            middle = (low + high) // 2
            trial, more = (
                replace(request, distance=replace(request.distance, tau=_TAUS[middle])),
                sets[:1],
            )
            self._sequence(trial, more, clock.share(0.5))
            level = [s for s in more if measure.loss(sets[0], s).low <= 0]
            if len(level) >= len(sets):
                found, sets[:] = trial, level
            low, high = (middle + 1, high) if len(level) == request.n_sets else (low, middle)
        self._told.clear()
        if len(sets) > 1:
            self._told.append(
                "The sets are statistically tied with the best at tau "
                f"{float(found.distance.tau):g}."
            )
        if sets and len(sets) < request.n_sets:
            self._told.append(
                f"Found {len(sets)} of the {request.n_sets} sets asked for: no other was found "
                "that is statistically tied with the best. Give a number for tau to get "
                "weaker ones."
            )
            stop = "exhausted"
        return found, "time_limit" if clock.expired else stop

    def _on_scores(
        self, request: SearchRequest, sets: Sequence[Features], clock: Clock
    ) -> Iterator[str]:
        if caveat := self.measure.optimism(request.question, clock).caveat:
            yield caveat
        elif weak := [
            str(i)
            for i, s in enumerate(sets, 1)
            if (i > 1 or request.away_from) and not self.measure.predicts(s)
        ]:
            which = f"Sets {listed(weak)} predict" if len(weak) > 1 else f"Set {weak[0]} predicts"
            yield f"{which} no better than chance. Lower tau to let the sets share more."


def _to_bar(
    search: SetSearch, core: Features, others: Sequence[Sequence[int]], attempt: int
) -> list[int]:
    """The weakest feature that a set shares with others, and on later attempts half, then all."""
    taken = set().union(*others)
    shared = [j for j in search.weakest_first(core) if j in taken]
    shared += sorted(taken.difference(core)) if attempt >= _PADDED_TRIES - 2 else []
    count = (1, (len(shared) + 1) // 2, len(shared))[min(attempt, 2)]
    return search.valid.dispensable(shared, count)

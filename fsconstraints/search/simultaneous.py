"""Alternatives all at once, for the best sum or the best minimum.

Unless counting alone gives the answer, the search starts from the sequential alternatives.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from fsconstraints.core.errors import OutOfTime, TooLarge
from fsconstraints.core.result import Stop
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.counted import by_counting, counted_sum
from fsconstraints.search.joint import JointSearch
from fsconstraints.search.request import Found, Outcome, SearchRequest
from fsconstraints.search.sequential import sequential
from fsconstraints.solvers.linear import MOST_PAIRS, fallback_engine
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.presolve import dominated
from fsconstraints.solvers.registry import ENGINES, FALLBACK

# The work that lists get before CP-SAT, which is quick only at linear sums with many ties.
SUM_WORK = 20_000_000
MINIMUM_WORK = 10_000_000_000


def simultaneous(request: SearchRequest, clock: Clock, summed: bool) -> Outcome:
    """If there are not so many alternatives, the best of as many as there are."""
    may_count = summed and request.n_sets > 1 and request.solver not in ENGINES
    if may_count and (counted := counted_sum(request, clock)):
        return counted
    from fsconstraints.search.pooled import load_packing

    with clock.stopped():
        load_packing()
    start = sequential(request, clock.share(0.5))
    if start.stop == "time_limit" and len(start.sets) < request.n_sets:
        # Finding the sets at all comes before improving them together.
        start = sequential(request, clock.share(0.9 if start.sets else 0.5), start.sets)
    if request.n_sets == 1 or (not start.sets and start.stop != "time_limit"):
        return start
    if start.stop == "interrupted":
        return _unfinished(start.sets, "interrupted")
    try:
        most = _most_sets(request, start, summed, clock.share(0.3))
    except KeyboardInterrupt:
        return _unfinished(start.sets, "interrupted")
    for n_sets in range(most, 1, -1):
        progress.info("Searching for %d sets at once", n_sets)
        stop: Stop = "complete" if n_sets == request.n_sets else "exhausted"
        joint = _joint_search(request, start.sets, n_sets, summed, clock)
        try:
            _solve(joint, request.solver, clock.share(0.95))
            stop = "time_limit" if not joint.proven and clock.remaining < clock.elapsed else stop
            joint.polish(clock)
        except KeyboardInterrupt:
            stop = "interrupted"
        if joint.sets:
            gap = joint.bound - joint.value
            return Outcome([found._replace(gap=gap) for found in joint.sets], stop)
        if not joint.proven or stop == "interrupted":
            return _unfinished(start.sets, "interrupted" if stop == "interrupted" else "time_limit")
    return Outcome(start.sets[:1], "exhausted" if start.sets else "time_limit")


def _most_sets(request: SearchRequest, start: Outcome, summed: bool, clock: Clock) -> int:
    """Where far more are asked for than the sequence has, one proof rules out most counts."""
    n_sets = 2 * len(start.sets)
    while start.stop == "exhausted" and n_sets < request.n_sets and not clock.expired:
        joint = _joint_search(request, start.sets, n_sets, summed, clock)
        _solve(joint, request.solver, clock)
        if joint.proven and not joint.sets:
            return n_sets - 1
        n_sets *= 2
    return request.n_sets


def _joint_search(
    request: SearchRequest, start: Sequence[Found], n_sets: int, summed: bool, clock: Clock
) -> JointSearch:
    question, distance = request.question, request.distance
    model, _ = request.model()
    kinds = {j: distance.kind_of(j) for j in range(model.n_features)}
    kept = {j for found in start for j in found.features}
    needless = dominated(model, question.objective, n_sets, kinds, clock)
    model.exclude(j for j in needless if j not in kept)
    joint = JointSearch(model, question.objective, question.side, distance, n_sets, summed)
    joint.offer(start)
    if start:
        joint.limit(joint.together([start[0].value + start[0].gap] * n_sets))
    return joint


def _solve(joint: JointSearch, solver: str, clock: Clock) -> None:
    from fsconstraints.search.pooled import Pooled
    from fsconstraints.search.stacked import by_engine

    alone = solver == "kernel" or joint.objective.dense
    if solver not in ENGINES:
        by_counting(joint, clock.share(0.3))
    if solver not in ENGINES and not joint.proven:
        work = SUM_WORK if joint.summed else MINIMUM_WORK
        Pooled(joint, clock).run(math.inf if alone else work)
    if joint.proven or clock.expired:
        return
    if _suits_engine(joint, solver):
        with suppress(OutOfTime):
            by_engine(joint, solver if solver in ENGINES else FALLBACK, clock)
    elif solver == "auto" and not alone:
        Pooled(joint, clock).run(math.inf)


def _suits_engine(joint: JointSearch, solver: str) -> bool:
    """Whether a general engine is allowed, can be loaded, and has room for all the sets."""
    pairs = joint.n_sets * math.comb(len(shape_of(joint.model).possible), 2)
    if solver == "kernel" or (solver == "auto" and joint.objective.dense and pairs > MOST_PAIRS):
        return False
    try:
        joint.check_size()
    except TooLarge:
        return False
    return solver in ENGINES or fallback_engine() is not None


def _unfinished(sets: Sequence[Found], stop: Stop) -> Outcome:
    """The sequence, with each set bounded only by the best single set."""
    top = sets[0].value + sets[0].gap if sets else 0
    return Outcome([found._replace(gap=max(1, top - found.value)) for found in sets], stop)

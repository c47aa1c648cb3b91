"""Alternatives all at once, for the best sum or the best minimum, starting from the sequence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from fsconstraints.core.errors import OutOfTime, TooLarge
from fsconstraints.core.result import Stop
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.joint import Team
from fsconstraints.search.request import Found, Outcome, Request
from fsconstraints.search.sequential import sequential
from fsconstraints.solvers.linear import MOST_PAIRS, fallback_engine
from fsconstraints.solvers.model import shape_of
from fsconstraints.solvers.presolve import dominated
from fsconstraints.solvers.registry import ENGINES, FALLBACK

# The work that lists get before CP-SAT, which is quick only at linear sums, where many teams tie.
SUM_WORK = 20_000_000
MINIMUM_WORK = 10_000_000_000


def simultaneous(request: Request, clock: Clock, summed: bool) -> Outcome:
    """If there are not so many alternatives, the best of as many as there are."""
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
        team = _team(request, start.sets, n_sets, summed, clock)
        try:
            _solve(team, request.solver, clock.share(0.95))
            stop = "time_limit" if not team.proven and clock.remaining < clock.elapsed else stop
            team.polish(clock)
        except KeyboardInterrupt:
            stop = "interrupted"
        if team.sets:
            gap = team.bound - team.value
            return Outcome([found._replace(gap=gap) for found in team.sets], stop)
        if not team.proven or stop == "interrupted":
            return _unfinished(start.sets, "interrupted" if stop == "interrupted" else "time_limit")
    return Outcome(start.sets[:1], "exhausted" if start.sets else "time_limit")


def _most_sets(request: Request, start: Outcome, summed: bool, clock: Clock) -> int:
    """Where far more are asked for than the sequence has, one proof rules out most counts."""
    n_sets = 2 * len(start.sets)
    while start.stop == "exhausted" and n_sets < request.n_sets and not clock.expired:
        team = _team(request, start.sets, n_sets, summed, clock)
        _solve(team, request.solver, clock)
        if team.proven and not team.sets:
            return n_sets - 1
        n_sets *= 2
    return request.n_sets


def _team(
    request: Request, start: Sequence[Found], n_sets: int, summed: bool, clock: Clock
) -> Team:
    question, distance = request.question, request.distance
    model, _ = request.model()
    kinds = {j: distance.kind_of(j) for j in range(model.n_features)}
    kept = {j for found in start for j in found.features}
    needless = dominated(model, question.objective, n_sets, kinds, clock)
    model.exclude(j for j in needless if j not in kept)
    team = Team(model, question.objective, question.side, distance, n_sets, summed)
    team.offer(start)
    if start:
        team.limit(team.together([start[0].value + start[0].gap] * n_sets))
    return team


def _solve(team: Team, solver: str, clock: Clock) -> None:
    from fsconstraints.search.pooled import Pooled
    from fsconstraints.search.stacked import by_engine

    alone = solver == "kernel" or team.objective.dense
    if solver not in ENGINES:
        work = SUM_WORK if team.summed else MINIMUM_WORK
        Pooled(team, clock).run(math.inf if alone else work)
    if team.proven or clock.expired:
        return
    if _suits_engine(team, solver):
        with suppress(OutOfTime):
            by_engine(team, solver if solver in ENGINES else FALLBACK, clock)
    elif solver == "auto" and not alone:
        Pooled(team, clock).run(math.inf)


def _suits_engine(team: Team, solver: str) -> bool:
    """Whether a general engine is allowed, can be loaded, and has room for the whole team."""
    pairs = team.n_sets * math.comb(len(shape_of(team.model).possible), 2)
    if solver == "kernel" or (solver == "auto" and team.objective.dense and pairs > MOST_PAIRS):
        return False
    try:
        team.check_size()
    except TooLarge:
        return False
    return solver in ENGINES or fallback_engine() is not None


def _unfinished(sets: Sequence[Found], stop: Stop) -> Outcome:
    """The sequence, with each set bounded only by the best single set."""
    top = sets[0].value + sets[0].gap if sets else 0
    return Outcome([found._replace(gap=max(1, top - found.value)) for found in sets], stop)

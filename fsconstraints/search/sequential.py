"""Alternatives one by one: the best set, then the best that is far from all before it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.best import Best
from fsconstraints.search.question import Question
from fsconstraints.search.request import Found, Outcome, SearchRequest
from fsconstraints.search.swaps import swap

Step = Callable[[Best, list[Found], Clock], object]
"""Finds the next set, given those before it."""


def sequential(request: SearchRequest, clock: Clock, before: Sequence[Found] = ()) -> Outcome:
    """The sequence, or its continuation after the sets `before`."""
    outcome = one_by_one(
        request, clock, lambda best, _, share: best.run(request.solver, share), before
    )
    if outcome.stop == "complete" and any(found.gap >= 1 for found in outcome.sets):
        outcome.stop = "time_limit"
    outcome.sets[len(before) :] = _best_first(outcome.sets[len(before) :])
    return outcome


def _best_first(sets: list[Found]) -> list[Found]:
    """A later search can find a set that an unproven one missed, which then takes its place."""
    for place, found in enumerate(sets):
        if found.gap >= 1 and any(later.value > found.value for later in sets[place:]):
            ranked, bound = sorted(sets[place:], key=lambda f: -f.value), found.value + found.gap
            return [*sets[:place], *(f._replace(gap=bound - f.value) for f in ranked)]
    return sets


def first_set(request: SearchRequest, clock: Clock) -> Outcome:
    """The best set, in half of the time or, if that gives no set, in all of it."""
    request = replace(request, n_sets=1)
    first = sequential(request, clock.share(0.5))
    return sequential(request, clock) if not first.sets and first.stop == "time_limit" else first


def one_by_one(
    request: SearchRequest, clock: Clock, step: Step, before: Sequence[Found] = ()
) -> Outcome:
    question, sets = request.question, list(before)
    model, _ = request.model(sets)
    best = Best(model, question.objective)
    try:
        while True:
            left = request.n_sets - len(sets)
            progress.info("Searching for set %d of %d", len(sets) + 1, request.n_sets)
            share = 2 / (left + 1)  # A hard set leaves time for the rest.
            step(best, sets, clock.share(share))
            if best.features is None and not best.proven:
                _find_any(best, question, clock.share(0.2))
                swap(best, clock.share(share))
            if best.features is None and not best.proven and not clock.expired:
                step(best, sets, clock)
            if best.features is None:
                return Outcome(sets, "exhausted" if best.proven else "time_limit")
            done, best = best, Best(model, question.objective)
            sets.append(_found(done))
            if left == 1:
                return Outcome(sets, "complete", done.out_of_reach and not clock.expired)
            if clock.expired:
                return Outcome(sets, "time_limit")
            question.keep_away(model, request.distance, sets[-1].features, f"set {len(sets)}")
            best.bound = done.bound  # Each set only takes choices away from the next.
            best.out_of_reach, best.follows_a_proof = done.out_of_reach, done.proven
    except KeyboardInterrupt:
        return Outcome([*sets, _found(best)] if best.features else sets, "interrupted")


def _find_any(best: Best, question: Question, clock: Clock) -> None:
    """Where the search has found nothing in its time, a greedy set is better than none."""
    if question.example:
        best.start_from(question.example)
    if best.features is None and not clock.expired:
        gains = best.objective.alone
        best.repair([j + 1 for j in np.argsort(-gains, kind="stable") if gains[j] > 0], clock)


def _found(best: Best) -> Found:
    assert best.features is not None
    return Found(best.features, best.value, best.bound - best.value)

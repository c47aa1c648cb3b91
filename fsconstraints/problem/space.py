"""A problem's questions about all its valid sets: how many, which, and at what cost."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from fsconstraints.core.errors import whole
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.explain import near, sampling, shortage
from fsconstraints.explain.cost import cost_named
from fsconstraints.explain.counting.count import Count, count_sets
from fsconstraints.explain.frontier import Frontier, frontier_of
from fsconstraints.explain.joint import one_set
from fsconstraints.explain.sampling import Sets
from fsconstraints.explain.wording import counted
from fsconstraints.problem.base import TimeLimit
from fsconstraints.problem.blackbox import BlackBox, Effort
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.question import Size
from fsconstraints.search.sequential import first_set

T = TypeVar("T")
U = TypeVar("U")
_SECONDS_TO_CHECK = 0.3
_MOST_CHECKED_A_SECOND = 20_000


class Space(BlackBox):
    def count(
        self, size: Size = None, *, time_limit: float | None = 60, random_state: int = 0
    ) -> Count:
        """The number of valid sets: exact if that is quick, else an estimate with an interval."""
        clock, seed = Clock(time_limit), whole("random_state", random_state, 0)
        question = self._at(size, clock)
        progress.info("Counting the valid sets")
        return replace(count_sets(question, clock, seed), notices=question.notices)

    def valid_sets(
        self, size: Size = None, limit: int = 1000, *, time_limit: float | None = 60
    ) -> Sets[FeatureSet]:
        """Every valid set, or `limit` of them in no special order."""
        clock, limit = Clock(time_limit), whole("The limit", limit)
        question = self._at(size, clock)
        found, complete = sampling.first_sets(question.model, limit, clock)
        if not found and not complete:
            raise shortage.empty_handed(one_set(question), "time_limit", clock)
        sets = _checked_in_time(question.checked, found, clock)
        complete &= len(sets) == len(found)
        headline = f"{_sets(len(sets))}. {_rest(complete, len(sets) == limit)}"
        headline = headline if sets else "No set obeys the rules."
        return Sets(sets, headline, complete, None, question.notices)

    def sample(
        self, n: int, size: Size = None, *, random_state: int = 0, time_limit: float | None = 60
    ) -> Sets[FeatureSet]:
        """`n` different valid sets at random, or all if there are no more."""
        clock, n = Clock(time_limit), whole("The number of sets", n)
        seed, question = whole("random_state", random_state, 0), self._at(size, clock)
        found, uniform, complete = sampling.sample(question.model, n, clock, seed)
        if not found:
            raise shortage.empty_handed(
                one_set(question), "exhausted" if complete else "time_limit", clock
            )
        sets = _checked_in_time(question.checked, found, clock)
        complete &= len(sets) == len(found)
        how = "uniformly" if uniform else "at random, but not uniformly"
        headline = f"{_sets(len(sets))}, drawn {how}."
        if len(sets) < n:
            headline += " There are no more." if complete else " No more were found."
        return Sets(sets, headline, complete, uniform, question.notices)

    def near_best(
        self, share: float, size: Size = None, limit: int = 1000, *, time_limit: float | None = 60
    ) -> Sets[Selection]:
        """Every set that falls short of the best objective by at most this share, best first."""
        self._needs_white_box("near_best")
        clock, limit = Clock(time_limit), whole("The limit", limit)
        exact, question = near.exact_share(share), self._at(size, clock)
        first = first_set(one_set(question), clock)
        if not first.sets or first.stop == "interrupted":
            raise shortage.empty_handed(one_set(question), first.stop, clock)
        most = int(min(limit, _MOST_CHECKED_A_SECOND * (clock.remaining + _SECONDS_TO_CHECK)))
        found, proven = near.near_best(question, first.sets[0], exact, most, clock)
        proven &= most == limit or len(found) <= most
        sets = _checked_in_time(
            lambda s: question.selection(s.features, s.gap), found[:limit], clock
        )
        proven &= len(sets) == len(found[:limit])
        complete = proven and len(found) <= limit
        headline = f"{_sets(len(sets))} within {float(exact * 100):g}% of the best score."
        return Sets(sets, f"{headline} {_rest(complete, proven)}", complete, None, question.notices)

    def frontier(
        self,
        attribute: object = "cost",
        size: Size = None,
        *,
        time_limit: TimeLimit = "auto",
        method: Any = "marlfs",
        evaluations: int | None = None,
        random_state: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Frontier:
        """For each cost, the best set: every set that no other beats on both, cheapest first.

        The cost is the label of a budget, an attribute to add up, "size", or a number in the rule
        language. A budget named by its label is lifted. All other rules hold.
        A black box's frontier has the sets that this problem scored earlier too, and with
        `evaluations=0` only those.
        """
        clock, effort = self._clock(time_limit), Effort(method, evaluations, checkpoint)
        cost = cost_named(attribute, self._program, self._facts, self._bound)
        if evaluations == 0:  # No set beyond the budget will be looked for.
            cost = replace(cost, budget=None)
        question = cost.lifted(self._at(size, clock, lifting=cost.budget is not None))
        if self._facts.scorer is None:
            effort.refuse()
            frontier = frontier_of(question, cost, clock)
        else:
            frontier = self._scored_frontier(one_set(question), cost, effort, random_state, clock)
        if not frontier:
            raise shortage.empty_handed(one_set(question), frontier.stop, clock)
        told = [*question.notices, *frontier.notices]
        if cost.budget is not None:
            told.append(f"This limit is lifted, to show what more would buy: {cost.budget.source}")
        elif evaluations != 0 and (budgets := frontier[0].budgets):
            told.append(
                f"The frontier stays within {budgets[0].rule}. To see beyond a budget, give its "
                "label as the cost."
            )
        return replace(frontier, notices=tuple(told))


def _checked_in_time(check: Callable[[T], U], found: Sequence[T], clock: Clock) -> tuple[U, ...]:
    """Checking a long list takes time too, so the list ends soon after the time limit."""
    overtime = Clock(1.1 * clock.remaining + 0.1 * clock.elapsed + _SECONDS_TO_CHECK)
    return tuple(map(check, itertools.takewhile(lambda _: not overtime.expired, found)))


def _sets(count: int) -> str:
    return counted(count, "valid set")


def _rest(complete: bool, at_limit: bool) -> str:
    if complete:
        return "There are no others."
    return "The limit cut the list short." if at_limit else "The time limit cut the list short."

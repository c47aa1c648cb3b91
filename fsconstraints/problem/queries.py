"""The queries that take more than one call into `explain`: checks of sets, and lists of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TypeVar

from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.dsl import evaluate
from fsconstraints.explain import diagnosis, near, sampling
from fsconstraints.explain.audit import Audit, audit
from fsconstraints.explain.finder import Finder
from fsconstraints.explain.impact import Impact, impact
from fsconstraints.explain.joint import one_set
from fsconstraints.explain.limits import as_written
from fsconstraints.explain.measured import MeasuredFinder
from fsconstraints.explain.recheck import Rechecked
from fsconstraints.explain.sampling import Sets
from fsconstraints.explain.wording import counted
from fsconstraints.problem.blackbox_measure import BlackBoxMeasure
from fsconstraints.problem.prepared import Prepared
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.measured.for_queries import DefaultMeasure
from fsconstraints.search.question import Question, Size
from fsconstraints.search.sequential import first_set

T = TypeVar("T")
U = TypeVar("U")
_SECONDS_TO_CHECK = 0.3
_MOST_CHECKED_A_SECOND = 20_000


def audited(prepared: Prepared, chosen: FeatureSet, size: Size = None) -> Audit:
    """Check a set against the user's rules, the size, and the added rules that it breaks."""
    question, written = prepared.as_given(size, Clock()), prepared.bound.rules
    if not chosen:
        raise Error("A set has at least one feature. Name those to check.")
    sizes = [as_written(question, question.size_rule)] if question.size_rule else []
    added = evaluate.broken(prepared.question.rules[len(written) :], chosen)
    return audit([*written, *added, *sizes], chosen)


def rechecked(prepared: Prepared, names: tuple[str, ...], size: Size) -> Rechecked:
    """Audit a set from another table, unless one of its features cannot be used here."""
    catalog, dataset, unusable = prepared.catalog, prepared.dataset, {}
    for name in names:
        if (j := catalog.index.get(name)) is None:
            unusable[name] = prepared.facts.other_columns.get(name, "missing")
        elif dataset and j in dataset.left_out and j not in prepared.bound.named:
            unusable[name] = dataset.left_out[j]
    checked = None if unusable else audited(prepared, catalog.set(names), size)
    return Rechecked(names, unusable, checked)


def finder_for(prepared: Prepared, question: Question, clock: Clock) -> Finder:
    """What finds and compares sets for one query, by the kind of quality."""
    with clock.stopped():
        auto = prepared.auto
    if auto is not None:
        return MeasuredFinder(question, DefaultMeasure(auto))
    if prepared.is_black_box:
        return MeasuredFinder(question, BlackBoxMeasure(prepared))
    return Finder(question)


def rule_impact(prepared: Prepared, size: Size, clock: Clock) -> Impact:
    question = prepared.at(size, clock, lifting=True)
    return impact(
        finder_for(prepared, question, clock), prepared.bound.rules, prepared.unscored, clock
    )


def valid_sets(prepared: Prepared, size: Size, limit: int, clock: Clock) -> Sets[FeatureSet]:
    limit, question = whole("The limit", limit), prepared.at(size, clock)
    found, complete = sampling.first_sets(question.model, limit, clock)
    if not found and not complete:
        raise diagnosis.empty_handed(one_set(question), "time_limit", clock)
    sets = _checked_in_time(question.checked, found, clock)
    complete &= len(sets) == len(found)
    headline = f"{_sets(len(sets))}. {_rest(complete, len(sets) == limit)}"
    headline = headline if sets else "No set obeys the rules."
    return Sets(sets, headline, complete, None, question.notices)


def sample(prepared: Prepared, n: int, size: Size, seed: int, clock: Clock) -> Sets[FeatureSet]:
    n, seed = whole("The number of sets", n), whole("random_state", seed, 0)
    question = prepared.at(size, clock)
    found, uniform, complete = sampling.sample(question.model, n, clock, seed)
    if not found:
        raise diagnosis.empty_handed(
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
    prepared: Prepared, share: float, size: Size, limit: int, clock: Clock
) -> Sets[Selection]:
    limit = whole("The limit", limit)
    exact, question = near.exact_share(share), prepared.at(size, clock)
    if isinstance(finder := finder_for(prepared, question, clock), MeasuredFinder):
        return _measured_near_best(finder, exact, limit, clock)
    first = first_set(one_set(question), clock)
    if not first.sets or first.stop == "interrupted":
        raise diagnosis.empty_handed(one_set(question), first.stop, clock)
    most = int(min(limit, _MOST_CHECKED_A_SECOND * (clock.remaining + _SECONDS_TO_CHECK)))
    found, proven = near.near_best(question, first.sets[0], exact, most, clock)
    proven &= most == limit or len(found) <= most
    sets = _checked_in_time(lambda s: question.selection(s.features, s.gap), found[:limit], clock)
    proven &= len(sets) == len(found[:limit])
    complete = proven and len(found) <= limit
    headline = f"{_sets(len(sets))} {near.range_shown(exact)}."
    notices = (*question.notices, *question.warnings(sets))
    return Sets(sets, f"{headline} {_rest(complete, proven)}", complete, None, notices)


def _measured_near_best(
    finder: MeasuredFinder, share: Fraction, limit: int, clock: Clock
) -> Sets[Selection]:
    finder.best(clock, 0.4)
    found, all_scored = finder.near_best(float(share), limit, clock)
    sets, complete = tuple(found[:limit]), all_scored and len(found) <= limit
    rest = _rest(complete, True) if complete or len(found) > limit else "There may be others."
    headline = f"{_sets(len(sets))} found {near.range_shown(share)} ({finder.metric}). {rest}"
    losses = tuple(finder.exchange(sets[0], each) for each in sets)
    return Sets(
        sets, headline, complete, None, (*finder.question.notices, *finder.notices()), losses
    )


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

"""A reading of the rules: what they expanded to, which say nothing new, and whether they clash."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime, Source
from fsconstraints.core.featureset import Catalog
from fsconstraints.core.records import picked
from fsconstraints.core.text import listed
from fsconstraints.dsl.logic import DistanceLimit, PairLimit, Rule, RuleSet
from fsconstraints.explain import wording
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.explain.diagnosis import Conflict, conflict_of
from fsconstraints.explain.joint import has_many_pairs, one_set
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.best import load_solver
from fsconstraints.search.question import Question
from fsconstraints.solvers import lowering
from fsconstraints.solvers.sat import Feasibility

_PAIRS_KEPT = 1000
_ROWS_SHOWN = 12
_BLOCK = 256


class Expanded(NamedTuple):
    """What a pattern, a `where` or a family in a rule stood for.

    Attributes
    ----------
    rule : Source
        The rule.
    text : str
        The expression as written.
    groups : sequence of (str, list of str)
        Each group's name and features. A plain group has the name "".
    """

    rule: Source
    text: str
    groups: Sequence[tuple[str, list[str]]]

    def to_dict(self) -> dict[str, Any]:
        """Give the fields as plain values.

        Returns
        -------
        dict
            Ready for JSON.
        """
        groups = [{"name": name, "features": features} for name, features in self.groups]
        return picked(self, "rule", "text") | {"groups": groups}

    def _lines(self) -> Iterator[str]:
        if [name for name, _ in self.groups] == [""]:
            yield f"  {self.text} is {_members(self.groups[0][1])}"
            return
        yield f"  {self.text} is {wording.counted(len(self.groups), 'group')}"
        yield from (f"    {name}: {_members(names)}" for name, names in self.groups[:_ROWS_SHOWN])
        yield from _rest(len(self.groups))


class Correlated(NamedTuple):
    """The pairs of features that a correlation limit or a least distance keeps apart.

    Attributes
    ----------
    rule : Source
        The rule.
    n_pairs : int
        How many pairs there are.
    pairs : sequence of (str, str, float)
        The closest thousand with their correlations or distances, closest first.
    complete : bool
        Whether all pairs were measured within the time limit.
    """

    rule: Source
    n_pairs: int
    pairs: Sequence[tuple[str, str, float]]
    complete: bool

    def _lines(self) -> Iterator[str]:
        yield f"  keeps {wording.counted(self.n_pairs, 'pair')} apart" + (
            "" if self.complete else " among those measured before the time limit"
        )
        yield from (f"    {a}, {b}: {value:.3f}" for a, b, value in self.pairs[:_ROWS_SHOWN])
        yield from _rest(self.n_pairs)


class Implied(NamedTuple):
    """A rule that follows from others.

    Attributes
    ----------
    rule : Source
        The rule.
    by : tuple of Source
        The rules that imply it. There are none if every set obeys it.
    """

    rule: Source
    by: tuple[Source, ...]


@dataclass(frozen=True)
class Review(Answer):
    """What the rules expand to, which of them add nothing, and whether they clash.

    Attributes
    ----------
    valid : bool
        Whether some set obeys the rules.
    conflict : Conflict
        The rules that clash, if any, and the repairs.
    n_rules, n_features : int
        How many rules were read, and over how many features.
    expansions : tuple of Expanded
        What each pattern, `where` and family stood for.
    correlations : tuple of Correlated
        The pairs that each correlation limit keeps apart.
    implied : tuple of Implied
        Rules that can all be dropped without admitting any further set.
    unchecked : tuple of Source
        Rules that may be implied: VIF limits, rules on coefficients, predicates, and those
        beyond the time limit.
    """

    n_rules: int
    n_features: int
    conflict: Conflict
    expansions: tuple[Expanded, ...]
    correlations: tuple[Correlated, ...]
    implied: tuple[Implied, ...]
    unchecked: tuple[Source, ...]

    @property
    def valid(self) -> bool:
        """Whether no conflict was found among the rules."""
        return not self.conflict

    def to_dict(self) -> dict[str, Any]:
        counts = picked(self, "n_rules", "n_features") | self.conflict.to_dict()
        return counts | picked(self, "expansions", "correlations", "implied", "unchecked")

    def parts(self) -> Iterator[Part]:
        rules = wording.counted(self.n_rules, "rule")
        yield f"Read {rules} over {wording.counted(self.n_features, 'feature')}."
        yield from self.conflict.parts()
        lines: dict[Source, list[str]] = {}
        shown: list[Expanded | Correlated] = [*self.expansions, *self.correlations]
        for found in shown:
            lines.setdefault(found.rule, []).extend(found._lines())
        for rule, by in self.implied:
            verdict = (
                "adds nothing, as it follows from" if by else "adds nothing: every set obeys it"
            )
            lines.setdefault(rule, []).extend([f"  {verdict}", *(f"    {other}" for other in by)])
        for rule in self.unchecked:
            lines.setdefault(rule, []).append("  not checked for following from the others")
        for rule in sorted(lines, key=lambda rule: (rule.file or "", rule.line or 0)):
            yield from ("", str(rule), *lines[rule])


def review(question: Question, bound: RuleSet, clock: Clock) -> Review:
    catalog = question.catalog
    if has_many_pairs(question.model):
        with clock.stopped():
            load_solver("auto")
    try:
        conflict = conflict_of(one_set(question), clock.share(0.5))
    except OutOfTime:  # Without this, the rest of the time is of no use.
        conflict = conflict_of(one_set(question), clock)
    expansions = (
        Expanded(e.source, e.text, [(n, catalog.in_table_order(group)) for n, group in e.groups])
        for e in bound.expansions
    )
    progress.info("Measuring the correlated pairs")
    measuring = clock.share(0.5)
    correlations = {
        rule: _correlated(rule, catalog, measuring)
        for rule in bound.rules
        if any(isinstance(condition, PairLimit) for condition in rule.conditions)
    }
    progress.info("Looking for implied rules")
    # From a conflict, everything follows.
    implied, unchecked = _implied(question, () if conflict else bound.rules, correlations, clock)
    shown = tuple(expansions), tuple(correlations.values()), implied, unchecked
    return Review(len(bound.rules), len(catalog), conflict, *shown)


def _correlated(rule: Rule, catalog: Catalog, clock: Clock) -> Correlated:
    limits = [limit for limit in rule.conditions if isinstance(limit, PairLimit)]
    count, strongest, complete = 0, list[tuple[float, int, int]](), False
    with suppress(OutOfTime):
        for at, limit in enumerate(limits):
            members = np.array(sorted(limit.members), np.int64)
            earlier = [e.members for e in limits[:at] if len(e.members & limit.members) > 1]
            for start in range(0, len(members), _BLOCK):
                clock.check()
                rows, columns = members[start : start + _BLOCK], members[start:]
                values = limit.measure.block(rows, columns)
                new = (values > limit.limit) & (rows[:, None] < columns)
                for seen in map(list, earlier):
                    new &= ~np.outer(np.isin(rows, seen), np.isin(columns, seen))
                a, b = np.nonzero(new)
                top = np.argsort(-values[a, b], kind="stable")[:_PAIRS_KEPT]
                keys = -values[a, b][top]
                if isinstance(limit, DistanceLimit):
                    keys = np.array([float(limit.distance(-key)) for key in keys])
                found = (each.tolist() for each in (keys, rows[a][top], columns[b][top]))
                strongest = heapq.nsmallest(_PAIRS_KEPT, [*strongest, *zip(*found, strict=True)])
                count += len(a)
        complete = True
    pairs = [(catalog.names[i], catalog.names[j], abs(value)) for value, i, j in strongest]
    return Correlated(rule.source, count, pairs, complete)


def _implied(
    question: Question, rules: Sequence[Rule], pairs: Mapping[Rule, Correlated], clock: Clock
) -> tuple[tuple[Implied, ...], tuple[Source, ...]]:
    """From the last rule to the first, so that of two equal rules only the later is flagged."""
    model, index = question.model.copy(), question.catalog.index
    breaches: dict[Rule, int] = {}
    for rule in rules:
        if rule in pairs:
            both = (model.both((index[a] + 1, index[b] + 1)) for a, b, _ in pairs[rule].pairs)
            breaches[rule] = model.either(list(both))
        elif (broken := lowering.breach(model, rule)) is not None:
            breaches[rule] = broken
    engine, implied = Feasibility(model, question.rules), dict[Rule, Implied]()
    undecided = set(rules)
    for rule, breach in reversed(breaches.items()):
        off, share = [rule, *implied], clock.share(0.3)
        with suppress(OutOfTime):
            listing = pairs.get(rule)
            # Left to itself, the solver would try to fit in all the listed pairs at once.
            fewest = range(-model.n_features, 0) if listing else ()
            if engine.complete([breach], share, without=off, prefer=fewest) is None:
                if listing and (not listing.complete or listing.n_pairs > len(listing.pairs)):
                    continue
                others = [other for other in question.rules if other not in off]
                by, _ = minimal_conflict(model, others, share, [breach], engine, off)
                implied[rule] = Implied(rule.source, tuple(other.source for other in by))
            undecided.remove(rule)
    return tuple(reversed(implied.values())), tuple(r.source for r in rules if r in undecided)


def _members(names: Sequence[str]) -> str:
    return wording.counted(len(names), "feature") + (f": {listed(names)}" if names else "")


def _rest(count: int) -> list[str]:
    return [f"    and {count - _ROWS_SHOWN:,} more"] if count > _ROWS_SHOWN else []

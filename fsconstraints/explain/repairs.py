"""The smallest changes after which an impossible request can be met."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fsconstraints.core.errors import Change, OutOfTime, Repair, Source
from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.logic import Rule
from fsconstraints.dsl.quoting import decimal
from fsconstraints.explain.conflict import minimal_conflict
from fsconstraints.explain.joint import Joint, witness
from fsconstraints.explain.limits import as_written, name_of
from fsconstraints.explain.loosening import MovableLimit, MovedLimit, movable_limits, relax
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.best import Best
from fsconstraints.search.distance import Distance
from fsconstraints.search.question import Added, Question
from fsconstraints.search.request import SearchRequest
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import Objective
from fsconstraints.solvers.sat import Feasibility

_LONG_NAME = 24


def repairs(request: SearchRequest, conflict: Sequence[Rule], clock: Clock) -> list[Repair]:
    """Every repair of one change or, if there is none, one with the fewest rules changed.

    What is not found in time is left out. Moved numbers come before dropped rules.
    """
    found: list[Repair] = []
    question = request.question
    changeable = _changeable(question)
    own = [rule for rule in conflict if rule in changeable]
    with suppress(OutOfTime):
        engine = Feasibility(Joint.of(request, clock).model, changeable)

        def met_without(rule: Rule, share: Clock) -> bool:
            if request.n_sets > 1 or request.distance.over_optional:
                return bool(witness(_without(request, [rule]), share))
            return bool(engine.complete((), share, without=[rule]))

        # A rule that is in the way on its own is in every conflict, and so in this one.
        # Any other may still decide which features are required, and so change the distance.
        alone: list[Rule] = []
        for rule in changeable if request.distance.required else own:
            with suppress(OutOfTime):
                alone += [rule] if met_without(rule, clock.share(0.4)) else []
        found += [Repair((_drop(rule),)) for rule in alone if rule is not question.size_rule]
        for rule in alone:
            with suppress(OutOfTime):
                for change, relaxed in _loosened(request, _without(request, [rule]), rule, clock):
                    found.append(Repair((change,), relaxed.smallest))
        if any(rule not in question.rules for rule in conflict):
            found.extend(_nearer_sets(request, clock))
        if not found and own:
            found.extend(_several_changes(request, engine, own, clock))
    return sorted(found, key=lambda repair: sum(c.kind == "drop" for c in repair.changes))


def _changeable(question: Question) -> list[Rule]:
    return [
        rule
        for rule in question.rules
        if not isinstance(rule, Added) or rule.remedy or rule is question.size_rule
    ]


def _without(request: SearchRequest, rules: Collection[Rule]) -> SearchRequest:
    return replace(request, question=request.question.without(rules))


def _place(source: Source) -> str:
    if source.line is None:
        return f'the rule "{source}"'
    return f"{source.file}:{source.line}" if source.file else f"line {source.line}"


def _drop(rule: Rule) -> Change:
    text = rule.remedy if isinstance(rule, Added) else f"drop {_place(rule.source)}"
    return Change("drop", text, rule.source)


def _loosened(
    request: SearchRequest, rest: SearchRequest, rule: Rule, clock: Clock
) -> Iterator[tuple[Change, MovedLimit]]:
    """Each way to put the rule back into `rest` with one of its numbers moved."""
    is_size, is_added = rule is request.question.size_rule, isinstance(rule, Added)
    for movable in (
        movable_limits(as_written(request.question, rule)) if is_size or not is_added else ()
    ):
        if relaxed := relax(rest, movable, clock.share(0.7)):
            change = _moved(movable, relaxed.value, is_size)
            if is_added:
                size = f"size=(1, {relaxed.value}) (--size 1..{relaxed.value})"
                change = replace(change, text=f"allow larger sets with {size}")
            yield change, relaxed


def _moved(movable: MovableLimit, value: Fraction, is_size: bool) -> Change:
    source, verb = movable.rule.source, "raise" if movable.sign > 0 else "lower"
    beyond = {"<": "anything above ", ">": "anything below "}.get(movable.relation, "")
    move = f"from {decimal(movable.written)} to {beyond}{decimal(value)}"
    if is_size:
        end = {"<=": "largest ", ">=": "smallest "}.get(movable.relation, "")
        return Change("size", f"{verb} the {end}size {move}", source, movable.written, value)
    name = name_of(movable.limits[0])
    what = "the limit" if len(name) > _LONG_NAME else f"the limit on {name}"
    text = f"{verb} {what} in {_place(source)} {move}"
    return Change("limit", text, source, movable.written, value)


def _several_changes(
    request: SearchRequest, engine: Feasibility, conflict: Sequence[Rule], clock: Clock
) -> Iterator[Repair]:
    """Drop the fewest rules, and then move the numbers of those that have one instead."""
    rules, smallest = _fewest_to_drop(_changeable(request.question), engine, conflict, clock)
    size_rule, rest = request.question.size_rule, _without(request, rules)
    if request.distance.required and not witness(rest, clock):
        return  # Without these rules, other features count in the distance.
    changes = {rule: _drop(rule) for rule in rules}
    if rules and size_rule not in rules:
        yield Repair(tuple(changes.values()), smallest)
    for rule in sorted(rules, key=lambda rule: rule is not size_rule) if smallest else ():
        if option := next(_loosened(request, rest, rule, clock), None):
            changes[rule], relaxed = option
            rest, smallest = relaxed.request, smallest and relaxed.smallest
        elif rule is size_rule:
            return
    if any(change.kind != "drop" for change in changes.values()):
        yield Repair(tuple(changes.values()), smallest)


def _fewest_to_drop(
    rules: Sequence[Rule], engine: Feasibility, conflict: Sequence[Rule], clock: Clock
) -> tuple[list[Rule], bool]:
    """Hit every known conflict with the fewest rules, until that leaves no new one."""
    number = {rule: i for i, rule in enumerate(rules, 1)}
    hitting = Model(Catalog(map(str, range(len(rules)))))
    hitting.add_clause(map(number.__getitem__, conflict))
    enough: list[Rule] = []
    with suppress(OutOfTime):
        while True:
            fewest = Best(hitting.copy(), Objective.of_weights(-np.ones(len(rules))))
            if not fewest.run("auto", clock).proven or fewest.features is None:
                break
            dropped = {rules[j] for j in fewest.features}
            while engine.complete((), clock, without=dropped) is None:
                kept = [rule for rule in rules if rule not in dropped]
                more, _ = minimal_conflict(engine.model, kept, clock, (), engine, dropped)
                if not more:
                    return [], False
                hitting.add_clause(map(number.__getitem__, more))
                dropped.update(more)
            if not enough or len(dropped) < len(enough):
                enough = [rule for rule in rules if rule in dropped]
            if len(enough) == len(fewest.features):
                return enough, True
    return enough, False


def _nearer_sets(request: SearchRequest, clock: Clock) -> Iterator[Repair]:
    """Repairs that ask less of the distances, or for fewer sets."""
    if repair := _lower_tau(request, clock.share(0.6)):
        yield repair
    for i in range(len(request.away_from)):
        others = [given for at, given in enumerate(request.away_from) if at != i]
        with suppress(OutOfTime):
            if witness(replace(request, away_from=others), clock.share(0.5)):
                yield Repair((Change("away_from", f"do not keep away from the given set {i + 1}"),))
    most, smallest = 0, False
    with suppress(OutOfTime):
        while most + 1 < request.n_sets and witness(replace(request, n_sets=most + 1), clock):
            most += 1
        smallest = True
    if most:
        text = "ask for 1 set" if most == 1 else f"ask for {most} sets"
        change = Change("n_sets", text, None, Fraction(request.n_sets), Fraction(most))
        yield Repair((change,), smallest)


def _lower_tau(request: SearchRequest, clock: Clock) -> Repair | None:
    """Few distances exist, so go up from each that is reached: only the last step is a proof."""
    distance, reached, tau, smallest = request.distance, None, Fraction(0), False
    largest = max([shape_of(request.question.model).high, *map(len, request.away_from)])
    denominator = 2 * (largest if distance.groups is None else len(distance.groups))
    with suppress(OutOfTime):
        while sets := witness(replace(request, distance=replace(distance, tau=tau)), clock):
            own = [features.numbers for features in sets]
            pairs = [*itertools.combinations(own, 2), *itertools.product(own, request.away_from)]
            reached = min(_between(distance, a, b) for a, b in pairs)
            tau = min(distance.tau, reached + Fraction(1, denominator * reached.denominator))
        smallest = True
    if reached is None:
        return None
    shown = decimal(Fraction(math.floor(reached * 10**4), 10**4))
    text = f"lower tau from {float(distance.tau):g} to {shown}"
    return Repair((Change("tau", text, None, distance.tau, reached),), smallest)


def _between(distance: Distance, first: Sequence[int], second: Sequence[int]) -> Fraction:
    """The largest tau at which two alternatives still are such."""
    views = [(set(first), set(second))]
    if distance.valued is not None:
        views.append((views[0][0] & distance.valued, views[0][1] & distance.valued))
    found = []
    for view in views:
        a, b = map(distance.units_in, view)
        found.append(
            Fraction(len(a ^ b), len(a) + len(b) if distance.name == "dice" else len(a | b))
        )
    return min(found)

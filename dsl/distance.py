"""Binds `distance(attribute) >= d`, the least distance between the selected features."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import partial

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.dsl import patterns
from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.groups import Groups
from fsconstraints.dsl.logic import DistanceLimit, Exact, Members
from fsconstraints.dsl.truths import Truths

_DIGITS = 14
"""Positions keep this many digits of the largest, so that floats hold their distances exactly."""


def distance_limit(node: s.Expr, truths: Truths) -> DistanceLimit | None:
    """Bind a lower limit on `distance`. Any other statement gives None."""
    if not (found := s.limit_on(node, "distance", lower=True)):
        return None
    call, sign, bound = found
    context, least = truths.context, Fraction(truths.constant(bound))
    key, *over = context.arguments(call, most=2)
    if least < 0:
        raise StatementError(bound.span, "a distance is never negative", "Use a limit from 0.")
    if over and truths.groups.is_feature(over[0]):
        advice = "Give a group, or leave it out for all features."
        raise StatementError(call.span, "distance() of one feature limits nothing", advice)
    members = truths.groups.group(over[0] if over else s.Features())
    if isinstance(key, s.Regex):
        positions = _from_names(key, members, truths.groups)
    else:
        positions = _from_attribute(key, members, truths.groups)
    farthest = max((abs(Fraction(p)) for p in positions.values()), default=Fraction(0))
    reach = 2 * farthest + least or Fraction(1)
    finest = Fraction(10) ** (len(str(reach.numerator)) - len(str(reach.denominator)) - _DIGITS)
    unit = max(Fraction(1, math.lcm(*{p.denominator for p in positions.values()})), finest)
    steps, top = np.zeros(len(context.catalog)), math.ceil(reach / unit) + 2
    steps[list(positions)] = [round(position / unit) for position in positions.values()]
    closeness = Pairwise(len(steps), partial(_closeness, steps, top), (0, top))
    limit = DistanceLimit(frozenset(positions), 0, closeness, top, unit, context.written(call))
    return limit.at(">=" if "=" in sign else ">", least)


def _closeness(steps: Floats, top: int, rows: Ints, columns: Ints) -> Floats:
    return np.asarray(top - np.abs(steps[rows, None] - steps[columns]))


def _from_attribute(attribute: s.Expr, members: Members, groups: Groups) -> dict[int, Exact]:
    context, cells = groups.context, groups.attributes.numbers(attribute)
    positions = {j: cell for j in members if (cell := cells[j]) is not None}
    if lacking := members.difference(positions) - context.unfitted - context.derived:
        name = context.brief(attribute)
        raise StatementError(
            attribute.span,
            f"{name} has no value for {context.listed(lacking)}",
            f"Fill it in, or write distance({name}, where(not blank({name}))).",
        )
    return positions


def _from_names(pattern: s.Regex, members: Members, groups: Groups) -> dict[int, Exact]:
    """The number that the regex captures in each name. Other names have no position."""
    context, positions = groups.context, dict[int, Exact]()
    found = patterns.captures(pattern, context.catalog.names, required=True)
    if not found:
        raise groups.unmatched(pattern)
    for j in sorted(members.intersection(found)):
        try:
            positions[j] = Fraction(str(float(found[j] or "")))
        except ValueError:
            message = f"this captures {found[j]!r} in {context.listed([j])}, which is not a number"
            advice = r"Bracket only the number, as in /_(\d+)$/."
            raise StatementError(pattern.span, message, advice) from None
    groups.expansions[context.written(pattern)] = (("", frozenset(positions)),)
    return positions

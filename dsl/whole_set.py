"""Limits on a measure of the whole set: `correlation` and `vif`."""

from __future__ import annotations

import math
from typing import Literal

from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import asking
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import PairLimit, VifLimit
from fsconstraints.dsl.truths import Truths


def whole_set_limit(node: s.Expr, truths: Truths) -> PairLimit | VifLimit | None:
    """The limit that a statement sets, if it is of this kind."""
    match node:
        case s.Chain(("<" | "<=" as sign,), (s.CallExpr("correlation" | "vif") as call, bound)):
            pass
        case s.Chain((">" | ">=" as sign,), (bound, s.CallExpr("correlation" | "vif") as call)):
            pass
        case _:
            return None
    if call.items and truths.groups.is_feature(call.items[0]):
        name = truths.context.brief(call.items[0])
        advice = f"Give a group, such as features, or write: forbid where(corr({name}) > 0.7)"
        raise StatementError(call.span, f"{call.function}() of one feature limits nothing", advice)
    limit = float(truths.constant(bound))
    if "=" not in sign:
        limit = math.nextafter(limit, -math.inf)
    return (_vif if call.function == "vif" else _correlation)(call, limit, bound, truths)


def _correlation(call: s.CallExpr, limit: float, bound: s.Expr, truths: Truths) -> PairLimit:
    group, *options = truths.context.arguments(call, most=2)
    method: Literal["pearson", "spearman"]
    match options:
        case [] | [s.Name("pearson") | s.Text("pearson")]:
            method = "pearson"
        case [s.Name("spearman") | s.Text("spearman")]:
            method = "spearman"
        case _:
            advice = "Use pearson or spearman. Features go in braces: correlation({a, b})"
            raise truths.context.misplaced(options[0], "a kind of correlation", advice)
    members = truths.groups.group(group)
    if not 0 <= limit <= 1:
        advice = "It is an absolute value: use a limit such as 0.7."
        raise StatementError(bound.span, "a correlation is between 0 and 1", advice)
    with asking(call, "correlation()"):
        return PairLimit(members, limit, truths.context.facts.association(method))


def _vif(call: s.CallExpr, limit: float, bound: s.Expr, truths: Truths) -> VifLimit:
    members = truths.groups.group(*truths.context.arguments(call))
    if limit < 1:
        advice = "Use a limit such as 5 or 10."
        raise StatementError(bound.span, "a variance inflation factor is never below 1", advice)
    measure = truths.context.facts.vif
    if len(members) > 1:
        with asking(call, "vif()"):
            measure(sorted(members)[:2])  # A refusal belongs here, not in the middle of a search.
    return VifLimit(members, limit, measure)

"""Binds the limits on `correlation` and `vif` among the selected features."""

from __future__ import annotations

import math
from typing import Literal

from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import asking
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import (
    PairLimit,
    VifLimit,
)
from fsconstraints.dsl.truths import Truths


def collinearity_limit(node: s.Expr, truths: Truths) -> PairLimit | VifLimit | None:
    """Bind a limit on `correlation` or `vif`, or return None for any other statement."""
    if not (found := s.limit_on(node, "correlation", "vif")):
        return None
    call, sign, bound = found
    if call.items and truths.groups.is_feature(call.items[0]):
        name = truths.context.brief(call.items[0])
        advice = f"Give a group, such as features, or write: forbid where(corr({name}) > 0.7)"
        raise StatementError(call.span, f"{call.function}() of one feature limits nothing", advice)
    limit = float(truths.constant(bound))
    if "=" not in sign:
        limit = math.nextafter(limit, -math.inf)
    context, is_vif = truths.context, call.function == "vif"
    group, *options = context.arguments(call, most=1 if is_vif else 2)
    match options:
        case [] | [s.Name("pearson") | s.Text("pearson")]:
            method: Literal["pearson", "spearman"] = "pearson"
        case [s.Name("spearman") | s.Text("spearman")]:
            method = "spearman"
        case _:
            advice = "Use pearson or spearman. Features go in braces: correlation({a, b})"
            raise context.misplaced(options[0], "a kind of correlation", advice)
    members = truths.groups.group(group)
    if is_vif and limit < 1:
        advice = "Use a limit such as 5 or 10."
        raise StatementError(bound.span, "a variance inflation factor is never below 1", advice)
    if not is_vif and not 0 <= limit <= 1:
        advice = "It is an absolute value: use a limit such as 0.7."
        raise StatementError(bound.span, "a correlation is between 0 and 1", advice)
    with asking(call, f"{call.function}()"):
        if not is_vif:
            return PairLimit(members, limit, context.facts.association(method))
        if len(members) > 1:
            context.facts.vif(sorted(members)[:2])  # A refusal belongs here, not in a search.
        return VifLimit(members, limit, context.facts.vif)

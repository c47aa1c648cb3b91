"""Binds the rules on the coefficients of a set's linear model: signs and p-values."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import Coefficients, Context, asking
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.groups import Groups
from fsconstraints.dsl.logic import CoefficientRule, Members, PValueLimit
from fsconstraints.dsl.truths import Truths


def coefficient_rule(node: s.Expr, truths: Truths) -> CoefficientRule | None:
    """Bind `positive`, `negative` or a limit on `pvalue`. Any other statement gives None."""
    if isinstance(node, s.CallExpr) and node.function in ("positive", "negative"):
        return _sign_rule(node, truths.groups)
    if not (found := s.limit_on(node, "pvalue")):
        return None
    call, sign, bound = found
    members, limit = _members(call, truths.groups), float(truths.constant(bound))
    if not 0 < limit <= 1:
        advice = "Use a limit such as 0.05."
        raise StatementError(bound.span, "a p-value is above 0 and at most 1", advice)
    if "=" not in sign:
        limit = math.nextafter(limit, 0)
    return PValueLimit(members, _coefficients(call, truths.context).pvalue, "<=", limit)


def _sign_rule(call: s.CallExpr, groups: Groups) -> CoefficientRule:
    context, members = groups.context, _members(call, groups)
    coefficients = _coefficients(call, context)
    if coefficients.n_classes > 2:
        raise StatementError(
            call.span,
            f"with {coefficients.n_classes} classes, a feature has no single sign",
            "Use a target of two classes or a quantity, or limit pvalue() instead.",
        )
    if categories := (members & coefficients.categories) - context.unfitted:
        raise StatementError(
            call.span,
            f"a category has no order, and so no sign: {context.listed(categories)}",
            "Take it out of the group, as in features - {name}, or code its levels as numbers.",
        )
    if call.function == "positive":
        return CoefficientRule(members, coefficients.lowest, ">", 0, coefficients.positive_class)
    return CoefficientRule(members, coefficients.highest, "<", 0, coefficients.positive_class)


def _coefficients(call: s.CallExpr, context: Context) -> Coefficients:
    with asking(call, f"{call.function}()"):
        return context.facts.coefficients(context.facts.left_out - context.named)


def _members(call: s.CallExpr, groups: Groups) -> Members:
    items = groups.context.arguments(call, most=None)
    return groups.combine(items, call) | _derived(items, groups)


def _derived(items: Sequence[s.Expr], groups: Groups) -> Members:
    """A derived feature has a coefficient of its own, so here `features` holds it too."""
    found: Members = frozenset()
    for item in items if groups.context.derived else ():
        match item:
            case s.Features():
                found |= groups.context.derived
            case s.Chain(operator="-", items=(first, *rest)):
                found |= _derived([first], groups).difference(*map(groups.group, rest))
            case s.Braces(inner) | s.Chain(operator="|", items=inner):
                found |= _derived(inner, groups)
    return found

"""Binds `reveals(column) <= x`, the limit on how well a set predicts another column."""

from __future__ import annotations

import math

from fsconstraints.dsl import syntax as s
from fsconstraints.dsl.context import asking
from fsconstraints.dsl.diagnostics import StatementError
from fsconstraints.dsl.logic import RevealLimit
from fsconstraints.dsl.quoting import spell
from fsconstraints.dsl.truths import Truths


def reveal_limit(node: s.Expr, truths: Truths) -> RevealLimit | None:
    """Bind an upper limit on `reveals`. Any other statement gives None."""
    if not (found := s.limit_on(node, "reveals")):
        return None
    call, sign, bound = found
    context = truths.context
    name, limit = context.column(call), float(truths.constant(bound))
    if "=" not in sign:
        limit = math.nextafter(limit, -math.inf)
    with asking(call, "reveals()"):
        proxies = context.facts.proxies(name)
    if proxies.has_classes and not 0.5 <= limit <= 1:
        message = f"{spell(name)} has classes, so this is an AUC, from 0.5 (chance) to 1"
        raise StatementError(bound.span, message, "Use a limit such as 0.7.")
    if not 0 <= limit <= 1:
        message = f"{spell(name)} is a number, so this is an R², from 0 (chance) to 1"
        raise StatementError(bound.span, message, "Use a limit such as 0.2.")
    return RevealLimit(name, proxies, limit)

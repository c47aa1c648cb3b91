"""A program as text that other solvers read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator

from fsconstraints.dsl.logic import Rule
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.program import Program


def smtlib(program: Program, header: str = "", divisor: int = 1) -> str:
    """SMT-LIB 2, with the `maximize` of optimising solvers. Every number is exact.

    Variable v is `xv`. The objective is the least goal over `divisor`. Checks are not written.
    """
    model = program.model
    lines = [f"; {line}" for line in _legend(model, header)]
    lines += [f"(declare-const x{v} Bool)" for v in range(1, model.n_variables + 1)]
    assertions = [
        (rule, _apply("or", [_smt_literal(v) for v in literals], "false"))
        for literals, rule in model.clauses
    ]
    assertions += [
        (rule, f"(<= {_smt_sum(zip(literals, weights, strict=True))} {_smt_number(bound)})")
        for literals, weights, bound, rule in model.rows
    ]
    lines += _by_rule(";", ((rule, f"(assert {formula})") for rule, formula in assertions))
    if goals := [_smt_sum(goal.items()) for goal in program.goals]:
        lines.append("; The objective")
        least = goals[0]
        if len(goals) > 1:
            least = "least"
            lines.append("(declare-const least Int)")
            lines += [f"(assert (<= least {goal}))" for goal in goals]
        scaled = least if divisor == 1 else f"(/ (to_real {least}) {divisor}.0)"
        lines.append(f"(maximize {scaled})")
    return "\n".join([*lines, "(check-sat)", "(get-model)", ""])


def _legend(model: Model, header: str) -> Iterator[str]:
    yield from (_one_line(line) for line in header.splitlines())
    yield from (f"x{v} is {json.dumps(name)}" for v, name in enumerate(model.catalog.names, 1))
    yield f"x{model.true} is always true. The features determine every later variable."


def _one_line(text: str) -> str:
    """Printable ASCII, so that no reader finds the end of a comment in it."""
    return "".join(c if " " <= c <= "~" else json.dumps(c)[1:-1] for c in text)


def _by_rule(comment: str, statements: Iterable[tuple[Rule | None, str]]) -> Iterator[str]:
    """The statements, each rule's together under its text."""
    groups: dict[Rule | None, list[str]] = {}
    for rule, statement in statements:
        groups.setdefault(rule, []).append(statement)
    for rule, group in groups.items():
        title = f"Rule: {_one_line(str(rule.source))}" if rule else "Definitions"
        yield f"{comment} {title}"
        yield from group


def _apply(operator: str, operands: list[str], empty: str) -> str:
    if len(operands) <= 1:
        return operands[0] if operands else empty
    return f"({operator} {' '.join(operands)})"


def _smt_literal(literal: int) -> str:
    return f"x{literal}" if literal > 0 else f"(not x{-literal})"


def _smt_number(number: int) -> str:
    return str(number) if number >= 0 else f"(- {-number})"


def _smt_sum(terms: Iterable[tuple[int, int]]) -> str:
    return _apply("+", [f"(ite {_smt_literal(v)} {_smt_number(w)} 0)" for v, w in terms], "0")

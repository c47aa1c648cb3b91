"""A program as text that other solvers read."""

from __future__ import annotations

import json
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from fsconstraints.dsl.logic import Rule
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.linear import Goal, LinearProgram
from fsconstraints.solvers.model import Model, Row

_DIGIT = 10_000
"""No LP row has a larger coefficient, so a solver's tolerance of 1e-5 cannot hide a whole unit."""

_WIDTH = 200
"""Some LP readers refuse long lines, even in comments."""


def smtlib(
    program: LinearProgram, header: str = "", divisor: int = 1, clock: Clock | None = None
) -> str:
    """SMT-LIB 2, with the `maximize` of optimising solvers. Every number is exact.

    Variable v is `xv`. The objective is the least goal over `divisor`. Checks are not written.
    """
    model, watching = program.model, (clock or Clock()).watching
    lines = [_comment(";", line) for line in _legend(model, header)]
    lines += [f"(declare-const x{v} Bool)" for v in range(1, model.n_variables + 1)]
    assertions = [
        (rule, _apply("or", [_smt_literal(v) for v in literals], "false"))
        for literals, rule in watching(model.clauses)
    ]
    assertions += [
        (rule, f"(<= {_smt_sum(zip(literals, weights, strict=True))} {_smt_number(bound)})")
        for literals, weights, bound, rule in watching(model.rows)
    ]
    lines += _by_rule(";", ((rule, f"(assert {formula})") for rule, formula in assertions))
    if goals := [_smt_sum(goal.items()) for goal in watching(program.goals)]:
        lines.append("; The objective")
        least = goals[0]
        if len(goals) > 1:
            least = "least"
            lines.append("(declare-const least Int)")
            lines += [f"(assert (<= least {goal}))" for goal in goals]
        scaled = least if divisor == 1 else f"(/ (to_real {least}) {divisor}.0)"
        lines.append(f"(maximize {scaled})")
    return "\n".join([*lines, "(check-sat)", "(get-model)", ""])


def lp(
    program: LinearProgram, header: str = "", divisor: int = 1, clock: Clock | None = None
) -> str:
    """The CPLEX LP format. The rows are exact, and the objective is as exact as floats are.

    Variable v is `xv`. The objective is the least goal over `divisor`, times a stated power of ten
    if it would be too large or small for a solver. Checks are not written.
    """
    model, watching = program.model, (clock or Clock()).watching
    notes = list(_legend(model, header))
    power = _power_of_ten(program.goals, divisor)
    if power:
        notes.append(f"The objective is multiplied by 1e{power}.")
    goals = [_lp_goal(goal, model, divisor, power) for goal in watching(program.goals)]
    rows: list[tuple[Rule | None, str]] = []
    for literals, rule in watching(model.clauses):
        terms, constant = _linear((v, 1) for v in literals or (-model.true,))
        rows.append((rule, f"{_lp_sum(terms)} >= {1 - constant}"))
    carries: list[str] = []
    for row in watching(model.rows):
        rows += [(row.rule, text) for text in _lp_digits(row, carries)]
    if carries:
        notes.append("Rows with large weights are added in columns of four digits, with carries.")
    lines = [_comment("\\", note) for note in notes]
    objective = "least" if len(goals) > 1 else _lp_sum(goals[0] if goals else {f"x{model.true}": 0})
    lines += ["Maximize", _wrapped(f"objective: {objective}"), "Subject To"]
    lines += _by_rule("\\", ((rule, _wrapped(text)) for rule, text in watching(rows)))
    if len(goals) > 1:
        lines.append("\\ The objective is the least of these sums.")
        lines += [_wrapped(f"{_lp_sum(goal)} - least >= 0") for goal in watching(goals)]
        lines += ["Bounds", " least free"]
    lines += ["Binary", _wrapped(" ".join(f"x{v}" for v in range(1, model.n_variables + 1)))]
    if carries:
        lines += ["General", _wrapped(" ".join(carries))]
    return "\n".join([*lines, "End", ""])


def _legend(model: Model, header: str) -> Iterator[str]:
    yield from header.splitlines()
    yield from (f"x{v} is {json.dumps(name)}" for v, name in enumerate(model.catalog.names, 1))
    yield f"x{model.true} is always true. The features determine every later variable."


def _comment(mark: str, text: str) -> str:
    """Short lines of printable ASCII, so that no reader finds the end of a comment in the text."""
    plain = "".join(c if " " <= c <= "~" else json.dumps(c)[1:-1] for c in text)
    return "\n".join(
        f"{mark} {plain[at : at + _WIDTH]}" for at in range(0, len(plain) or 1, _WIDTH)
    )


def _by_rule(mark: str, statements: Iterable[tuple[Rule | None, str]]) -> Iterator[str]:
    """The statements, each rule's together under its text."""
    groups: dict[Rule | None, list[str]] = {}
    for rule, statement in statements:
        groups.setdefault(rule, []).append(statement)
    for rule, group in groups.items():
        yield _comment(mark, f"Rule: {rule.source}" if rule else "Definitions")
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


def _linear(terms: Iterable[tuple[int, int]]) -> tuple[Counter[str], int]:
    """Weighted literals as each variable's coefficient, and a constant."""
    coefficients: Counter[str] = Counter()
    constant = 0
    for literal, weight in terms:
        coefficients[f"x{abs(literal)}"] += weight if literal > 0 else -weight
        constant += 0 if literal > 0 else weight
    return coefficients, constant


def _power_of_ten(goals: Iterable[Goal], divisor: int) -> int:
    """What brings the largest coefficient into the range that solvers' tolerances are made for."""
    largest = max((abs(weight) for goal in goals for weight in goal.values()), default=0)
    magnitude = math.floor(math.log10(largest) - math.log10(divisor)) if largest else 0
    return 0 if -3 <= magnitude <= 5 else 3 - magnitude


def _lp_goal(goal: Goal, model: Model, divisor: int, power: int) -> dict[str, float]:
    terms, constant = _linear(goal.items())
    terms[f"x{model.true}"] += constant
    times, over = 10 ** max(power, 0), divisor * 10 ** max(-power, 0)
    return {name: weight * times / over for name, weight in terms.items()}


def _lp_digits(row: Row, carries: list[str]) -> Iterator[str]:
    """The row as a long addition, lowest digits first. Each new carry is added to `carries`."""
    weights, bound = row.weights, row.bound
    carried: dict[str, int] = {}
    while max(weights) > _DIGIT:
        carries.append(f"carry{len(carries) + 1}")
        digits = (weight % _DIGIT for weight in weights)
        terms, constant = _linear(zip(row.literals, digits, strict=True))
        total = _lp_sum({**terms, **carried, carries[-1]: -_DIGIT})
        yield f"{total} <= {bound % _DIGIT - constant}"
        weights, bound = tuple(weight // _DIGIT for weight in weights), bound // _DIGIT
        carried = {carries[-1]: 1}
    terms, constant = _linear(zip(row.literals, weights, strict=True))
    yield f"{_lp_sum({**terms, **carried})} <= {bound - constant}"


def _lp_sum(terms: Mapping[str, float]) -> str:
    kept = [(name, weight) for name, weight in terms.items() if weight] or list(terms.items())
    return " ".join(f"{'-' if weight < 0 else '+'} {abs(weight)} {name}" for name, weight in kept)


def _wrapped(text: str) -> str:
    if len(text) < _WIDTH:
        return f" {text}"
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=" ",
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )

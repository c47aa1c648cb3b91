"""`fsconstraints check`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fsconstraints.cli.loading import load_problem, load_rules
from fsconstraints.cli.options import (
    AnswerFormat,
    Inputs,
    QueryTimeLimit,
    Reading,
    option,
    parse_names,
    parse_size,
)
from fsconstraints.cli.terminal import show_answers, showing_progress
from fsconstraints.core.checks import one_of
from fsconstraints.core.errors import Error

if TYPE_CHECKING:
    from fsconstraints.report.result import Result


def check(
    inputs: Inputs,
    reading: Reading,
    set: Annotated[str | None, option("A,B,C", "Test this set against each rule instead.")] = None,
    result: Annotated[
        Path | None, option("FILE.json", "Test the sets of a saved result instead.")
    ] = None,
    size: Annotated[str | None, option("K|LOW..HIGH", "Count this size as a rule.")] = None,
    time_limit: QueryTimeLimit = 60,
    format: AnswerFormat = "table",
) -> int:
    """Validate the rules, or test a set or a saved result against them.

    Shows what patterns, families and correlation limits expand to, which rules the others imply,
    and any conflict with its repairs. With --set, shows each rule as kept or broken, with its
    slack and an itemised cost. With --result, shows which of its sets are still valid under
    --rules, or else under its own rules, and whether the data has changed.

    Exit codes: 0 all is well, 1 the rules cannot be met or a set is not valid, 2 bad input,
    3 out of time.
    """
    sizes = parse_size(size)
    if set is not None and result is not None:
        raise Error("Give either --set or --result.")
    stored = None
    if result is not None:
        from fsconstraints.report.stored import load_result

        stored = load_result(result)
    rules = _own_rules(stored) if stored and inputs.rules is None else inputs.rules
    program: Any = load_rules(rules)  # Read once, as it may be a pipe.
    from fsconstraints.quality import QUALITIES

    one_of("quality", inputs.quality, ("auto", *QUALITIES, "linear", "model"))
    needs_quality = inputs.quality == "fcbf" or program.mentions_quality
    # Unless the rules or other options depend on the quality, the quickest one stands in for it.
    keep_quality = (
        needs_quality or inputs.quality in ("linear", "model") or inputs.weights is not None
    )
    quality = inputs.quality if keep_quality else "correlation"
    with showing_progress():
        problem, notices = load_problem(replace(inputs, rules=program, quality=quality), reading)
        answer: Any
        if stored is not None:
            key, answer = "recheck", problem.recheck(stored, sizes)
        elif set is not None:
            key, answer = "audit", problem.audit(parse_names(set), sizes)
        else:
            key, answer = "review", problem.review(sizes, time_limit=time_limit)
    prepared = problem._prepared.formula if needs_quality else problem._prepared
    notices += (n for n in prepared.notices if needs_quality or n not in prepared.quality.notices)
    show_answers({key: answer}, format, notices)
    return 0 if answer.valid else 1


def _own_rules(stored: Result) -> str:
    if not stored.origin or stored.origin["predicates"]:
        raise Error("The result does not hold all of its rules as text. Give them with --rules.")
    return str(stored.origin["rules"])

"""`fsconstraints check`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fsconstraints.cli.loading import load_problem
from fsconstraints.cli.options import Inputs, Reading, parse_names, parse_size
from fsconstraints.cli.terminal import AnswerFormat, QueryTimeLimit, show_answers, showing_progress
from fsconstraints.errors import one_of

if TYPE_CHECKING:
    from fsconstraints.dsl import Program


def check(
    inputs: Inputs,
    reading: Reading,
    set: Annotated[
        str | None, Option(metavar="A,B,C", help="Test this set against each rule instead.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="K|LOW..HIGH", help="Count this size as a rule.")
    ] = None,
    time_limit: QueryTimeLimit = 60,
    format: AnswerFormat = "table",
) -> int:
    """Validate the rules, or test a set against them.

    Shows what patterns, families and correlation limits expand to, which rules the others imply,
    and any conflict with its repairs. With --set, shows each rule as kept or broken, with its
    slack and an itemised cost.

    Exit codes: 0 all is well, 1 the rules cannot be met or the set breaks one, 2 bad input,
    3 out of time.
    """
    from fsconstraints import dsl

    sizes = parse_size(size)
    program: Any = dsl.load(inputs.rules)  # Read once, as it may be a pipe.
    program.check_syntax()
    needs_quality = _needs_quality(program, inputs.quality)
    own = needs_quality or inputs.quality == "model"  # A model fits nothing before a search.
    quality = inputs.quality if own else "correlation"  # The quickest stands in.
    with showing_progress():
        problem, notices = load_problem(replace(inputs, rules=program, quality=quality), reading)
        answer = (
            problem.review(sizes, time_limit=time_limit)
            if set is None
            else problem.audit(parse_names(set), sizes)
        )
    notices += (n for n in problem.notices if needs_quality or n not in problem.quality.notices)
    show_answers({"review" if set is None else "audit": answer}, format, notices)
    return 0 if answer.valid else 1


def _needs_quality(program: Program, quality: str) -> bool:
    """Whether the quality bears on which sets are valid."""
    from fsconstraints.dsl.mentions import mentions
    from fsconstraints.dsl.program import Entry
    from fsconstraints.dsl.syntax import Broken
    from fsconstraints.quality import QUALITIES

    nodes = (entry.node for entry in program.entries if isinstance(entry, Entry))
    return one_of("quality", quality, (*QUALITIES, "model")) == "fcbf" or any(
        mentions(node, {}).quality for node in nodes if not isinstance(node, Broken)
    )

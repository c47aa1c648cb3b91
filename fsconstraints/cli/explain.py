"""`fsconstraints explain`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_problem
from fsconstraints.cli.options import (
    AnswerFormat,
    BlackBoxOptions,
    DistanceOptions,
    Inputs,
    QueryTimeLimit,
    Reading,
    SizeOption,
    parse_size,
)
from fsconstraints.cli.terminal import show_answers, showing_progress
from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime

if TYPE_CHECKING:
    from fsconstraints.problem import Problem

Query = Callable[..., Answer]
"""Takes `size` and `time_limit`."""
Key = tuple[str, str | None]
"""The option's name, and the feature if the option was given for several."""


@dataclass(frozen=True)
class _ByFeature(Answer):
    """The answers to a question that was asked about several features."""

    answers: dict[str, Answer]

    def to_dict(self) -> dict[str, Any]:
        return {feature: answer.to_dict() for feature, answer in self.answers.items()}

    def parts(self) -> Iterator[Part]:
        for answer in self.answers.values():
            yield from answer.parts()


@dataclass(frozen=True)
class Questions:
    """What to ask. Each answer is under the option's name in JSON."""

    conflict: Annotated[
        bool, Option("--conflict", help="Whether --sets alternatives exist, or what to repair.")
    ] = False
    forced: Annotated[
        bool, Option("--forced", help="The features in every valid set, and those in none.")
    ] = False
    impact: Annotated[
        bool, Option("--impact", help="What each rule costs, and the share of sets it prunes.")
    ] = False
    why_not: Annotated[
        list[str] | None,
        Option(metavar="FEATURE", help="What excludes it, or what having it loses. Repeatable."),
    ] = None
    substitutes: Annotated[
        list[str] | None,
        Option(metavar="FEATURE", help="What takes its place, and at what loss. Repeatable."),
    ] = None
    count: Annotated[bool, Option("--count", help="How many valid sets there are.")] = False
    valid_sets: Annotated[int | None, Option(metavar="N", help="Up to N valid sets.")] = None
    sample: Annotated[int | None, Option(metavar="N", help="N valid sets at random.")] = None
    near_best: Annotated[
        float | None, Option(metavar="SHARE", help="Every set within this share of the best.")
    ] = None
    frontier: Annotated[
        str | None, Option(metavar="COST", help="The best set at each cost, or at each size.")
    ] = None
    stability: Annotated[
        int | None, Option(metavar="N", help="How often each feature is chosen in N resamples.")
    ] = None
    cross_validate: Annotated[
        int | None, Option(metavar="FOLDS", help="The score with selection inside each fold.")
    ] = None
    sets: Annotated[
        int, Option(metavar="N", help="Alternatives for --conflict and --cross-validate.")
    ] = 1

    def queries(
        self,
        problem: Problem,
        distances: DistanceOptions,
        black_box: BlackBoxOptions,
        inputs: Inputs,
    ) -> dict[Key, Query]:
        queries: dict[Key, Query] = {}
        for name, query in self._asked(problem, distances, black_box, inputs):
            if name not in ("why_not", "substitutes"):
                queries[name, None] = query
                continue
            features: Sequence[str] = getattr(self, name)
            for feature in features:
                queries[name, feature if len(features) > 1 else None] = partial(query, feature)
        return queries

    def _asked(
        self,
        problem: Problem,
        distances: DistanceOptions,
        black_box: BlackBoxOptions,
        inputs: Inputs,
    ) -> Iterator[tuple[str, Query]]:
        searching, seed = black_box.arguments(inputs), inputs.seed
        several = {"n_sets": self.sets, **distances.arguments()}
        if self.conflict:
            yield "conflict", partial(problem.conflict, **several)
        if self.forced:
            yield "forced", problem.forced
        if self.impact:
            yield "impact", problem.impact
        if self.why_not:
            yield "why_not", problem.why_not
        if self.substitutes:
            yield "substitutes", problem.substitutes
        if self.count:
            yield "count", partial(problem.count, random_state=seed)
        if self.valid_sets is not None:
            yield "valid_sets", partial(problem.valid_sets, limit=self.valid_sets)
        if self.sample is not None:
            yield "sample", partial(problem.sample, self.sample, random_state=seed)
        if self.near_best is not None:
            yield "near_best", partial(problem.near_best, self.near_best)
        if self.frontier is not None:
            yield "frontier", partial(problem.frontier, self.frontier, **searching)
        if self.stability is not None:
            yield "stability", partial(problem.stability, n_resamples=self.stability, **searching)
        if self.cross_validate is not None:
            options = {"folds": self.cross_validate, **several, **searching}
            yield "cross_validate", partial(problem.cross_validate, **options)


def explain(
    inputs: Inputs,
    questions: Questions,
    distances: DistanceOptions,
    black_box: BlackBoxOptions,
    reading: Reading,
    size: SizeOption = None,
    time_limit: QueryTimeLimit = 60,
    format: AnswerFormat = "table",
) -> int:
    """Ask why: about conflicts, single features, or what each rule does.

    Questions can be combined. Without any, it shows --forced and --impact.

    Exit codes: 0 answered, 1 the rules cannot be met, 2 bad input, 3 a question ran out of time,
    130 interrupted. After 3 or 130, the answers that were found are still printed.
    """
    sizes, code = parse_size(size), 0
    answers: dict[Key, Answer] = {}
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        notices += problem.notices
        queries = questions.queries(problem, distances, black_box, inputs)
        if not queries:
            alternatives = questions.sets != 1 or bool(distances.away_from)
            impact = inputs.quality != "model"
            usual = Questions(alternatives, forced=True, impact=impact, sets=questions.sets)
            queries = usual.queries(problem, distances, black_box, inputs)
        for key, query in queries.items():
            try:
                answers[key] = query(size=sizes, time_limit=time_limit)
            except OutOfTime as error:
                if len(queries) == 1:
                    raise
                code = 3
                question = " ".join(filter(None, [key[0].replace("_", "-"), key[1]]))
                notices.append(f"No answer to --{question}. {error}")
            except KeyboardInterrupt:
                code = INTERRUPTED
                break
    for answer in answers.values():
        notices += (n for n in getattr(answer, "notices", ()) if n not in answer.parts())
    show_answers(_by_option(answers), format, list(dict.fromkeys(notices)))
    return code or int(bool(answers.get(("conflict", None))))


def _by_option(answers: dict[Key, Answer]) -> dict[str, Answer]:
    joined: dict[str, Answer] = {}
    for (name, feature), answer in answers.items():
        each = {other: answers[key, other] for key, other in answers if key == name and other}
        joined[name] = answer if feature is None else _ByFeature(each)
    return joined

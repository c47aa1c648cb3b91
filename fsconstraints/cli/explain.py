"""`fsconstraints explain`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    option,
    parse_names,
    parse_size,
)
from fsconstraints.cli.terminal import show_answers, showing_progress
from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.errors import OutOfTime

if TYPE_CHECKING:
    from fsconstraints.problem import Problem

Query = Callable[..., Answer]
"""Takes `size` and `time_limit`."""
_SUBJECT = "FEATURE|GROUP"


@dataclass(frozen=True)
class _ByFeature(Answer):
    """The answers to a question that was asked about several features or groups."""

    answers: dict[str, Answer]

    def to_dict(self) -> dict[str, Any]:
        return {feature: answer.to_dict() for feature, answer in self.answers.items()}

    def parts(self) -> Iterator[Part]:
        for place, answer in enumerate(self.answers.values()):
            yield from [""] * bool(place)
            yield from answer.parts()


@dataclass(frozen=True)
class Questions:
    """What to ask. An option has the name of the `Problem` method, and of its key in JSON."""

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
        option(_SUBJECT, "What excludes it, or what having it loses. Repeatable."),
    ] = None
    substitutes: Annotated[
        list[str] | None, option(_SUBJECT, "What takes its place, and at what loss. Repeatable.")
    ] = None
    count: Annotated[bool, Option("--count", help="How many valid sets there are.")] = False
    valid_sets: Annotated[int | None, option("N", "Up to N valid sets.")] = None
    sample: Annotated[int | None, option("N", "N valid sets at random.")] = None
    near_best: Annotated[
        float | None, option("SHARE", "The sets within this share of the best.")
    ] = None
    frontier: Annotated[
        str | None, option("COST", "The best set at each cost, or at each size.")
    ] = None
    stability: Annotated[
        int | None, option("N", "How often each feature is chosen in N resamples.")
    ] = None
    cross_validate: Annotated[
        int | None, option("FOLDS", "The score with selection inside each fold.")
    ] = None
    sets: Annotated[int, option("N", "Alternatives for --conflict and --cross-validate.")] = 1

    def queries(
        self,
        problem: Problem,
        distances: DistanceOptions,
        black_box: BlackBoxOptions,
        inputs: Inputs,
    ) -> list[tuple[str, str, Query]]:
        """Return each question asked: its option, its feature if it has several, and its query."""
        searching, seed = black_box.arguments(inputs), inputs.seed
        several = {"n_sets": self.sets, **distances.arguments()}
        keywords: dict[str, dict[str, Any]] = {
            "conflict": several,
            "count": {"random_state": seed},
            "valid_sets": {"limit": self.valid_sets},
            "sample": {"n": self.sample, "random_state": seed},
            "near_best": {"share": self.near_best},
            "frontier": {"attribute": self.frontier, **searching},
            "stability": {"n_resamples": self.stability, **searching},
            "cross_validate": {"folds": self.cross_validate, **several, **searching},
        }
        queries: list[tuple[str, str, Query]] = []
        for name, value in vars(self).items():
            if name == "sets" or value is None or value is False:
                continue
            query = partial(getattr(problem, name), **keywords.get(name, {}))
            if isinstance(value, list):
                subjects = dict(pair for text in value for pair in _subjects(problem, text))
                alone = len(value) == 1 and list(subjects) == value
                for key, subject in subjects.items():
                    asked = partial(_under_name, key, partial(query, subject))
                    queries.append((name, "" if alone else key, asked))
            else:
                queries.append((name, "", query))
        return queries


def _subjects(problem: Problem, text: str) -> list[tuple[str, object]]:
    """Return the label and subject of each question that an option's value asks.

    The value may be a feature, a group, names between commas, or a family, which asks about each of
    its groups.
    """
    names, known = parse_names(text), problem.catalog.index
    if text not in known and len(names) > 1 and all(name in known for name in names):
        return [(text, names)]
    groups = problem.groups(text)
    if list(groups) == [text]:
        return [(text, text)]
    return [(f"{name} in {text}", members) for name, members in groups.items() if members]


def _under_name(name: str, query: Callable[..., Any], **options: Any) -> Answer:
    """Run the query, and label its answer with the text from the command line."""
    answer: Answer = replace(query(**options), feature=name)
    return answer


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
    """Ask why: about conflicts, features or groups, or what each rule does.

    Questions can be combined. Without any, it shows --forced and --impact.

    Exit codes: 0 answered, 1 the rules cannot be met, 2 bad input, 3 a question ran out of time,
    130 interrupted. After 3 or 130, the answers that were found are still printed.
    """
    sizes, code = parse_size(size), 0
    answers: dict[str, Answer] = {}
    by_feature: dict[str, dict[str, Answer]] = {}
    with showing_progress():
        problem, notices = load_problem(inputs, reading)
        notices += problem.notices
        queries = questions.queries(problem, distances, black_box, inputs)
        if not queries:
            alternatives = questions.sets != 1 or bool(distances.away_from)
            impact = inputs.quality != "model"
            usual = Questions(alternatives, forced=True, impact=impact, sets=questions.sets)
            queries = usual.queries(problem, distances, black_box, inputs)
        for name, feature, query in queries:
            try:
                answer = query(size=sizes, time_limit=time_limit)
            except OutOfTime as error:
                if len(queries) == 1:
                    raise
                code = 3
                question = " ".join(filter(None, [name.replace("_", "-"), feature]))
                notices.append(f"No answer to --{question}. {error}")
            except KeyboardInterrupt:
                code = INTERRUPTED
                break
            else:
                notices += (n for n in getattr(answer, "notices", ()) if n not in answer.parts())
                by_feature.setdefault(name, {})[feature] = answer
                answers[name] = _ByFeature(by_feature[name]) if feature else answer
    show_answers(answers, format, list(dict.fromkeys(notices)))
    return code or int(bool(answers.get("conflict")))

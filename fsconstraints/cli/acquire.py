"""`fsconstraints acquire`: training a model, and applying a saved one."""

from __future__ import annotations

import io
import json
import warnings
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fsconstraints.cli.loading import load_rules
from fsconstraints.cli.options import Reading, ignored_names, maybe_no_features, refuse_training
from fsconstraints.cli.outputs import check_outputs, save_with, show_and_save, write_file
from fsconstraints.cli.terminal import hold_notices, show_answers, showing_progress
from fsconstraints.cli.training_options import AcquireFiles, AcquireTraining
from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.arrays import Ints
from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.io.files import File, check_ending, writable
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.reader import read_attributes, read_cases
from fsconstraints.io.tables.writer import inert_cell
from fsconstraints.report.scripts import names_cell, records_as_csv
from fsconstraints.rl.acquire.classifier import CostlyClassifier
from fsconstraints.rl.acquire.curve import Curve
from fsconstraints.rl.acquire.labels import Labelled, has_values, labelled
from fsconstraints.rl.acquire.records import (
    Cases,
    check_present,
    flatten,
    keys_of,
    rows_of,
    summary,
)
from fsconstraints.rl.acquire.saving import FORMAT
from fsconstraints.rl.acquire.schema import Schema, infer
from fsconstraints.rl.acquire.schema_file import read_schema
from fsconstraints.rl.acquire.trace import Acquisition


@dataclass(frozen=True)
class _Trace(Answer):
    case: int
    acquisition: Acquisition

    def to_dict(self) -> dict[str, Any]:
        return {"case": self.case, **self.acquisition.to_dict()}

    def parts(self) -> Iterator[Part]:
        head, *rest = self.acquisition.parts()
        yield from (f"Case {self.case}: {head}", *rest)


def train(files: AcquireFiles, options: AcquireTraining, reading: Reading, format: str) -> int:
    inputs = list(filter(None, [files.data, options.rules, options.attributes, options.schema]))
    _check(files, options, inputs)
    rules, described = load_rules(options.rules), read_schema(options.schema)
    if (target := files.target or (described.label if described else None)) is None:
        raise Error("Name the field to predict with --target.")
    unread = maybe_no_features(options.ignore, options.groups)
    with showing_progress(), warnings.catch_warnings(action="ignore", category=UserWarning):
        worded = described.schema.worded({target, *unread}) if described else []
        hints = reading.read_options(target, unread)
        cases, spelling, notices = read_cases(files.data, hints, worded)
        hold_notices(notices)
        _check_case(files, cases)
        ignored, attributes = ignored_names(options.ignore, keys_of(cases)), None
        skip = [target, *ignored, *filter(None, [options.groups])]
        if options.attributes is not None:
            names = (described.schema if described else infer(cases, skip)).catalog.names
            attributes, more = read_attributes(options.attributes, names, hints.spelling)
            hold_notices(more)
            notices += more
        given = labelled(cases, target, options.groups)
        schema = described.schema.without(skip) if described else infer(given.cases, skip)
        held, unused = _held_out(given, schema, options)
        model = CostlyClassifier(
            rules, attributes=attributes, budget=options.budget, schema=options.schema,
            cost_weight=options.cost_weight[0] if options.cost_weight else None, cost=options.cost,
            class_weight="balanced" if options.balanced else None, ignore=ignored,
            updates=options.updates, time_limit=options.time_limit, device=options.device,
            random_state=options.seed, mean_cost=options.mean_cost, method=options.method,
        )  # fmt: skip
        learnt = rows_of(cases, np.setdiff1d(np.arange(len(cases)), unused))
        answers: dict[str, Answer] = {}
        if _is_curve(options):
            curve = model.curve(learnt, target, options.cost_weight, groups=options.groups)
            model = _chosen(curve, options.within, notices)
            answers["curve"] = curve.tested(rows_of(cases, held), target) if len(held) else curve
        else:
            model.fit(learnt, target, groups=options.groups)
        model.spelling_ = spelling.to_dict()
        if len(held):
            answers["test"] = model.evaluate(rows_of(cases, held))
        if files.paths:
            answers["paths"] = model.paths(cases)
        answers["trace"] = _trace(model, cases, files.trace or 1 + int(held[0] if len(held) else 0))
    return show_and_save(
        lambda: show_answers(answers, format, [*notices, *model.notices_]),
        lambda: _keep(model, answers.get("curve"), options, inputs),
    )


def apply(
    files: AcquireFiles, file: Path, options: AcquireTraining, reading: Reading, format: str
) -> int:
    refuse_training(options)
    inputs: list[File] = [files.data, file]
    if files.output is not None:
        check_ending(files.output, "the outcomes", ".csv", ".jsonl")
        writable(files.output, inputs)
    with showing_progress():
        model = CostlyClassifier.load(file)
        costs = model.trained_.costs
        worded, target = costs.schema.worded(costs.unread), files.target or model.target_
        needed = {*costs.schema.catalog.names, target or ""} - costs.unread
        hints = reading.read_options(files.target)
        hints = replace(hints, earlier=Spelling.of(model.spelling_), needed=needed, label=target)
        cases, _, notices = read_cases(files.data, replace(hints, fixed_kinds=True), worded)
        hold_notices(notices)
        _check_case(files, cases)
        answers: dict[str, Answer] = {}
        if files.target or (target and has_values(cases, target)):
            answers["test"] = model.evaluate(cases, target)
        if files.paths:
            answers["paths"] = model.paths(cases)
        answers["trace"] = _trace(model, cases, files.trace or 1)
        if files.output is not None:
            write_file(files.output, _outcomes(model.acquire(cases), files.output).encode(), inputs)
    show_answers(answers, format, notices)
    return 0


def _keep(
    model: CostlyClassifier,
    curve: Answer | None,
    options: AcquireTraining,
    inputs: Collection[File],
) -> None:
    save_with(model.save, options.save)
    if options.plot is not None and curve is not None:
        picture = io.BytesIO()
        curve.plot().savefig(picture, format=options.plot.suffix[1:], dpi=150)
        write_file(options.plot, picture.getvalue(), inputs)


def _is_curve(options: AcquireTraining) -> bool:
    return options.curve or len(options.cost_weight or ()) > 1


def _check(files: AcquireFiles, options: AcquireTraining, inputs: Collection[File]) -> None:
    """Refuse before the training what would fail after it."""
    if files.output is not None:
        raise Error("--output needs --model. Train with --save first.")
    if not _is_curve(options) and (options.plot or options.within is not None):
        raise Error("--plot and --within need --curve, or several --cost-weight.")
    if options.plot is not None:
        check_ending(options.plot, "a plot", ".png", ".svg", ".pdf")
    check_outputs({"--save": options.save, "--plot": options.plot}, inputs)
    if options.save is not None:
        FORMAT.check_target(options.save, inputs)


def _check_case(files: AcquireFiles, cases: Cases) -> None:
    if files.trace is not None and whole("--trace", files.trace) > len(cases):
        raise Error(f"--trace {files.trace} is past the last case, {len(cases):,}.")


def _held_out(given: Labelled, schema: Schema, options: AcquireTraining) -> tuple[Ints, Ints]:
    """The cases to test on, and those not to learn from, as positions among all cases."""
    if options.holdout == 0 or not schema.fields:
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    check_present(schema, given.cases, ())
    split = Dataset(
        summary(schema, flatten(schema, given.cases)), given.y.rename(None),
        task="classification", groups=given.groups, holdout=options.holdout,
        random_state=options.seed,
    )  # fmt: skip
    return given.kept[split.test], np.delete(given.kept, split.train)


def _chosen(curve: Curve, within: float | None, notices: list[str]) -> CostlyClassifier:
    """A mean cost that no model reaches does not lose the training."""
    try:
        model: CostlyClassifier = curve.within(np.inf if within is None else within)
    except Error as error:
        notices.append(str(error))
        model = curve[0].model
    notices.append(f"The model at cost weight {model.cost_weight_:.3g} is used.")
    return model


def _trace(model: CostlyClassifier, cases: Cases, number: int) -> _Trace:
    return _Trace(number, model.acquire(rows_of(cases, np.array([number - 1])))[0])


def _outcomes(acquisitions: Sequence[Acquisition], file: Path) -> str:
    records = [_Trace(*pair).to_dict() for pair in enumerate(acquisitions, 1)]
    if file.suffix.lower() == ".jsonl":
        return "".join(json.dumps(record) + "\n" for record in records)
    return records_as_csv(
        [
            {
                "case": number,
                "prediction": inert_cell(str(one.prediction)),
                "probability": one.probabilities[one.prediction],
                "cost": one.cost,
                "purchases": names_cell(map(str, one.purchases)),
            }
            for number, one in enumerate(acquisitions, 1)
        ]
    )

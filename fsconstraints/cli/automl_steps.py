"""`fsconstraints automl`: training a model, and applying a saved one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fsconstraints import dsl
from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.options import Reading, parse_names, time_limit_of
from fsconstraints.cli.terminal import say, show_answers, showing_progress, write
from fsconstraints.clock import progress
from fsconstraints.data.reader import Hints, Saved, read_attributes, read_data
from fsconstraints.data.reader_cells import Spelling
from fsconstraints.data.writer import check_format
from fsconstraints.errors import Error
from fsconstraints.files import writable, write_whole
from fsconstraints.report.text import notice_line
from fsconstraints.rl.automl import predictions, saving, store
from fsconstraints.rl.automl.leaderboard import scores_of
from fsconstraints.rl.automl.model import Model
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import Budget, Training

if TYPE_CHECKING:
    from fsconstraints.cli.automl import Files, Learning

Inputs = Sequence[str | Path]


def train(files: Files, options: Learning, reading: Reading, format: str) -> int:
    inputs = list(filter(None, [files.table, options.rules, options.attributes, options.predict]))
    _check(files, options, inputs)
    with showing_progress():
        model, notices = _trained(files.table, options, reading)
    board, code = model.leaderboard, 0
    try:
        show_answers({"leaderboard": board}, format, [*notices, *board.notices])
    finally:  # A closed pipe does not lose the files.
        try:
            _keep(model, files, options, inputs)
        except Error as error:  # Raising it would print a second JSON object.
            say(f"error: {error}")
            code = 2
    return INTERRUPTED if board.stop == "interrupted" else code


def apply(files: Files, file: Path, options: Learning, reading: Reading, format: str) -> int:
    for name, default in vars(type(options)()).items():
        if getattr(options, name) != default:
            raise Error(f"--{name.replace('_', '-')} is for training, and --model does none.")
    if format != "table":
        raise Error("--format is for the leaderboard. Predictions are CSV, or see --output.")
    inputs: Inputs = [files.table, file]
    _check_output(files.output, inputs)
    _predict(saving.load(file), files.table, reading, files.output, inputs)
    return 0


def _check(files: Files, options: Learning, inputs: Inputs) -> None:
    """Refuse before the training what would fail after it."""
    if options.target is None:
        raise Error("Name the column to predict with --target, or a saved model with --model.")
    Budget.starting_now(time_limit_of(options.time_limit), options.evaluations)
    if (options.predict is None) != (files.output is None):
        raise Error("When training, --predict and --output go together. Give both or neither.")
    if options.predict not in (None, "-") and not Path(options.predict).expanduser().exists():
        raise Error(f"There is no file {options.predict} to predict for.")
    _check_output(files.output, inputs)
    if options.save is not None:
        saving.FORMAT.check_target(options.save, inputs)
    if options.save_run is not None:
        store.check_target(options.save_run)
    outputs = [writable(file) for file in (files.output, options.save, options.save_run) if file]
    if len(set(outputs)) < len(outputs):
        raise Error("--save, --save-run and --output need different files.")


def _check_output(file: Path | None, inputs: Inputs) -> None:
    if file is not None:
        check_format(file)
        writable(file, inputs)


def _trained(table: str, options: Learning, reading: Reading) -> tuple[Model, list[str]]:
    rules, runs = dsl.load(options.rules), store.read_store(options.store or "packaged")
    rules.check_syntax()
    progress.info("Reading the table")
    spelling = Spelling(reading.decimal, reading.day_first, frozenset(reading.missing or ()))
    ignored = options.ignore or []
    unchecked = {
        *ignored,
        *(n for text in ignored for n in parse_names(text)),
        options.groups or "",
    }
    hints = Hints(options.target, spelling, reading.categorical or (), unchecked)
    saved, notices = read_data(table, hints)
    frame, attributes = saved.frame, None
    if options.attributes is not None:
        attributes, more = read_attributes(options.attributes, list(frame.columns), spelling)
        notices += more
    budget = Budget.starting_now(time_limit_of(options.time_limit), options.evaluations)
    task = Task(
        frame, options.target, rules, attributes, task=options.task,
        ignore=[n for text in ignored for n in ([text] if text in frame else parse_names(text))],
        groups=options.groups, time=options.time, holdout=options.holdout,
        random_state=options.seed, n_jobs=options.jobs,
    )  # fmt: skip
    model = _tested(Training(task, budget, runs).run(), task)
    return _spelled(model, saved, reading), notices


def _tested(model: Model, task: Task) -> Model:
    X, y = task.held_out()
    if not len(y):
        return model
    progress.info("Scoring the model on the held-out rows")
    scores = scores_of(y, model.scores(X) / task.unit, task.unit)
    return replace(model, leaderboard=replace(model.leaderboard, held_out=scores))


def _spelled(model: Model, saved: Saved, reading: Reading) -> Model:
    """A later table is read as this one was, and its predictions are written as its labels are."""
    options = {name: value for name, value in asdict(reading).items() if name != "categorical"}
    return replace(model, spelling={**options, "labels": predictions.labels_in(saved, model)})


def _keep(model: Model, files: Files, options: Learning, inputs: Inputs) -> None:
    if options.save is not None:
        saving.save(model, options.save)
        say(f"Wrote {options.save}.")
    if options.predict is not None:
        _predict(model, options.predict, Reading(), files.output, inputs)
    if options.save_run is not None:
        model.finished_run().save(options.save_run)
        say(f"Wrote {options.save_run}.")


def _predict(
    model: Model, table: str, reading: Reading, output: Path | None, inputs: Inputs
) -> None:
    at_fit = model.spelling
    spelling = Spelling(
        reading.decimal or at_fit.get("decimal"),
        at_fit.get("day_first") if reading.day_first is None else reading.day_first,
        frozenset([*(reading.missing or ()), *(at_fit.get("missing") or ())]),
    )
    with showing_progress():
        progress.info("Predicting")
        content, notices = predictions.predicted_file(
            model, table, spelling, output or Path("-.csv")
        )
    if output is None:
        write(content.decode(), "utf-8")
    else:
        write_whole(output, content, inputs)
        say(f"Wrote {output}.")
    for notice in notices:
        say(notice_line(notice))

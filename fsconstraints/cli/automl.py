"""`fsconstraints automl`: training a model, and applying a saved one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fsconstraints.cli import INTERRUPTED
from fsconstraints.cli.loading import load_rules, read_tables
from fsconstraints.cli.options import Reading, refuse_training, time_limit_of
from fsconstraints.cli.outputs import check_outputs, save_with, show_and_save
from fsconstraints.cli.predict import write_predictions
from fsconstraints.cli.terminal import show_answers, showing_progress
from fsconstraints.cli.training_options import AutoMLFiles, AutoMLTraining
from fsconstraints.core.errors import Error, suggest
from fsconstraints.core.text import listed
from fsconstraints.fitted.predictions import written_classes
from fsconstraints.io.files import as_path
from fsconstraints.io.tables.reader import read_data
from fsconstraints.io.tables.table import FileTable, ReadOptions
from fsconstraints.io.tables.writer import check_format
from fsconstraints.rl.automl import predictions, saving, store
from fsconstraints.rl.automl.leaderboard import scores_of
from fsconstraints.rl.automl.model import AutoModel
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer
from fsconstraints.runtime.clock import progress

Inputs = Sequence[str | Path]


def train(files: AutoMLFiles, options: AutoMLTraining, reading: Reading, format: str) -> int:
    inputs = list(filter(None, [files.table, options.rules, options.attributes, options.predict]))
    _check(files, options, inputs)
    with showing_progress():
        model, notices = _trained(files.table, options, reading)
    board = model.leaderboard
    code = show_and_save(
        lambda: show_answers({"leaderboard": board}, format, [*notices, *board.notices]),
        lambda: _keep(model, files, options, reading, inputs),
    )
    return INTERRUPTED if board.stop == "interrupted" else code


def apply(
    files: AutoMLFiles, file: Path, options: AutoMLTraining, reading: Reading, format: str
) -> int:
    refuse_training(options)
    if format != "table":
        raise Error("--format is for the leaderboard. Predictions are CSV, or see --output.")
    inputs: Inputs = [files.table, file]
    _check_outputs(files, options, inputs)
    _predict(saving.load(file), files.table, reading, files.output, inputs)
    return 0


def _check(files: AutoMLFiles, options: AutoMLTraining, inputs: Inputs) -> None:
    """Refuse before the training what would fail after it."""
    if options.target is None:
        raise Error("Name the column to predict with --target, or a saved model with --model.")
    SearchBudget.starting_now(time_limit_of(options.time_limit), options.evaluations)
    if (options.predict is None) != (files.output is None):
        raise Error("When training, --predict and --output go together. Give both or neither.")
    if options.predict not in (None, "-") and not as_path(options.predict).exists():
        raise Error(f"There is no file {options.predict} to predict for.")
    _check_outputs(files, options, inputs)
    if options.save is not None:
        saving.FORMAT.check_target(options.save, inputs)
    if options.save_run is not None:
        store.check_target(options.save_run)


def _check_outputs(files: AutoMLFiles, options: AutoMLTraining, inputs: Inputs) -> None:
    if files.output is not None:
        check_format(files.output)
    outputs = {"--output": files.output, "--save": options.save, "--save-run": options.save_run}
    check_outputs(outputs, inputs)


def _trained(table: str, options: AutoMLTraining, reading: Reading) -> tuple[AutoModel, list[str]]:
    rules, runs = load_rules(options.rules), store.read_store(options.store or "packaged")
    saved, attributes, notices = read_tables(table, options, reading)
    offered = _columns_to_predict_from(options.predict, reading)
    budget = SearchBudget.starting_now(time_limit_of(options.time_limit), options.evaluations)
    task = Task(
        saved.frame,
        options.target,
        rules,
        attributes,
        n_jobs=options.jobs,
        **options.dataset_arguments(saved),
    )
    usable = [task.catalog.names[j] for j in task.features]
    if absent := [name for name in usable if offered is not None and name not in offered]:
        hint = suggest(absent[0], set(offered or ()).difference(usable))
        raise Error(
            f"{options.predict} lacks columns that the model may use: {listed(absent)}.{hint} "
            "Add them, or leave them out with --ignore."
        )
    model = _tested(Trainer(task, budget, runs).run(), task)
    return _spelled(model, saved), notices


def _columns_to_predict_from(table: str | None, reading: Reading) -> set[str] | None:
    """None for no table, and for a pipe, which can be read only once."""
    if table is None or not (as_path(table).is_file() or as_path(table).is_dir()):
        return None
    return set(read_data(table, ReadOptions(needed=(), header=reading.header))[0].frame.columns)


def _tested(model: AutoModel, task: Task) -> AutoModel:
    X, y = task.held_out()
    if not len(y):
        return model
    progress.info("Scoring the model on the held-out rows")
    scores = scores_of(y, model.scores(X) / task.unit, task.unit)
    return replace(model, leaderboard=replace(model.leaderboard, held_out=scores))


def _spelled(model: AutoModel, saved: FileTable) -> AutoModel:
    """A later table is read as this one was, and its predictions are written as its labels are."""
    options = saved.spelling.to_dict()
    labels = written_classes(saved, model.target, model.classes)
    return replace(model, spelling={**options, "labels": labels})


def _keep(
    model: AutoModel, files: AutoMLFiles, options: AutoMLTraining, reading: Reading, inputs: Inputs
) -> None:
    save_with(lambda file: saving.save(model, file), options.save)
    if options.predict is not None:
        _predict(model, options.predict, Reading(header=reading.header), files.output, inputs)
    save_with(lambda file: model.finished_run().save(file), options.save_run)


def _predict(
    model: AutoModel, table: str, reading: Reading, output: Path | None, inputs: Inputs
) -> None:
    predicted = partial(predictions.predicted_file, model, table, reading.read_options(None))
    write_predictions(predicted, output, inputs)

"""What the AutoML benchmark compares with: FLAML, and LightGBM as it comes."""

from __future__ import annotations

from benchmarks import automl_tables
from benchmarks.automl_tables import Split
from benchmarks.harness import Cell, Folders, Record, stopwatch

SECONDS = 30


def split_of(folders: Folders, cell: Cell) -> Split:
    return automl_tables.split(folders, automl_tables.REPORTED[cell["table"]], cell["seed"])


def _flaml(given: Split, seed: int) -> Record:
    from flaml import AutoML

    model = AutoML()
    with stopwatch() as times:
        model.fit(
            given.X,
            given.y,
            task="regression" if given.regression else "classification",
            metric=given.metric,
            time_budget=SECONDS,
            n_jobs=1,
            seed=seed,
            verbose=0,
        )
    return {**times, "loss": given.loss(model), "model": model.best_estimator}


def flaml(folders: Folders, cell: Cell) -> Record:
    return _flaml(split_of(folders, cell), cell["seed"])


def flaml_on_best_value(folders: Folders, cell: Cell) -> Record:
    """Choosing the columns is not counted against its time."""
    given = split_of(folders, cell)
    columns = automl_tables.best_value(given)
    return {**_flaml(given.only(columns), cell["seed"]), "features": columns}


def lightgbm(folders: Folders, cell: Cell) -> Record:
    from lightgbm import LGBMClassifier, LGBMRegressor

    given = split_of(folders, cell)
    model = (LGBMRegressor if given.regression else LGBMClassifier)(n_jobs=1, verbose=-1)
    with stopwatch() as times:
        model.fit(given.X, given.y)
    return {**times, "loss": given.loss(model)}

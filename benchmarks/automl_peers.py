"""What the AutoML benchmark compares with: AutoGluon, and CatBoost as it comes."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.automl_tables import Split, best_value, split_of
from benchmarks.harness import Cell, Folders, Record, stopwatch


def _autogluon(given: Split, seconds: float, best: bool) -> Record:
    facts = {"y": given.y.tolist(), "metric": given.metric, "seconds": seconds, "best": best}
    script = Path(__file__).resolve().with_name("automl_autogluon.py")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.concat([given.X, given.test_X], ignore_index=True).to_parquet(folder / "table.parquet")
        (folder / "given.json").write_text(json.dumps(facts))
        subprocess.run([os.environ["AUTOGLUON_PYTHON"], "-P", script], cwd=folder, check=True)
        record = json.loads((folder / "record.json").read_text())
        return {**record, "loss": given.loss(np.load(folder / "predicted.npy"))}


def autogluon_default(folders: Folders, cell: Cell) -> Record:
    """Its default preset, with every other model that runs here after those."""
    return _autogluon(split_of(folders, cell), cell["seconds"], best=False)


def autogluon_best(folders: Folders, cell: Cell) -> Record:
    """Its best preset for CPUs: a learnt portfolio of bagged models."""
    return _autogluon(split_of(folders, cell), cell["seconds"], best=True)


def catboost(folders: Folders, cell: Cell) -> Record:
    return _catboost(split_of(folders, cell), cell["seconds"])


def catboost_on_best_value(folders: Folders, cell: Cell) -> Record:
    """Choosing the columns is not counted against its time."""
    given = split_of(folders, cell)
    return _catboost(given.only(best_value(given)), cell["seconds"])


def _catboost(given: Split, seconds: float) -> Record:
    """Its defaults. It keeps the trees that it has when the time is up."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = list(given.X.select_dtypes("category"))
    X, test_X = (
        part.assign(**{name: part[name].cat.codes for name in categories})
        for part in (given.X, given.test_X)
    )
    kind = CatBoostRegressor if given.regression else CatBoostClassifier
    model = kind(thread_count=1, verbose=False, allow_writing_files=False, cat_features=categories)
    with stopwatch() as times:
        end = time.perf_counter() + seconds
        in_time = SimpleNamespace(after_iteration=lambda _: time.perf_counter() < end)
        model.fit(X, given.y, callbacks=[in_time])
    predict = model.predict if given.regression else model.predict_proba
    return {**times, "loss": given.loss(predict(test_X)), "trees": model.tree_count_}

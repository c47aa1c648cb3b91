"""alfese with its own estimator, encoding and solver (SCIP). Only its time limit is changed."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks import default_tables, tables
from benchmarks.harness import Cell, Folders, Record, stopwatch
from benchmarks.scores import Scores

PROVEN = (0, 2)  # pywraplp's OPTIMAL and INFEASIBLE


def scores_path(folders: Folders, cell: Cell) -> Path:
    return folders.out / "scores" / f"{cell['table']}.{cell['quality']}.npz"


def stored_scores(folders: Folders, cell: Cell) -> tuple[Scores, Record]:
    """What `set_data` computed and how long it took. It runs once a table and quality."""
    path, quality = scores_path(folders, cell), cell["quality"]
    if not path.exists():
        numbers = _set_data(*_table(folders, cell["table"]), quality)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part.npz")
        np.savez(partial, **numbers)
        partial.replace(path)
    with np.load(path) as file:
        names = file["names"].tolist()
        redundancy = pd.DataFrame(file["redundancy"], names, names) if quality == "mrmr" else None
        times = {"wall": float(file["wall"]), "cpu": float(file["cpu"])}
        return Scores(pd.Series(file["relevance"], names), redundancy), times


def _table(folders: Folders, name: str) -> tables.Table:
    """Tables outside PMLB need their text and their gaps turned into numbers."""
    if name in tables.pmlb_names(folders):
        return tables.read(folders, f"pmlb/{name}")
    data = default_tables.split(folders, name, 0)
    return data.X.fillna(data.X.median()), pd.Series(data.y)


def _set_data(X: pd.DataFrame, y: pd.Series, quality: str) -> Record:
    """alfese insists on scoring a test part. We score none, so that part is made free for it."""
    from alfese import alfese

    estimate, test = alfese.MISelector.mutual_info, X.head(1)

    def training_only(X: pd.DataFrame, y: pd.Series) -> Any:
        return np.ones(X.shape[1]) if X is test else estimate(X=X, y=y)

    estimate(X=X.iloc[:20, :2], y=y.head(20))  # warm up
    selector = alfese.MRMRSelector() if quality == "mrmr" else alfese.MISelector()
    with mock.patch.object(alfese.MISelector, "mutual_info", training_only), stopwatch() as times:
        selector.set_data(X, test, y, y.head(1))
    if quality == "mrmr":
        numbers = {
            "relevance": selector._mi_target_train,
            "redundancy": selector._mi_features_train,
        }
    else:
        numbers = {"relevance": selector._q_train}
    return {"names": list(X.columns), **numbers, **times}


def _selector(scores: Scores, cap: float, solves: list[Record]) -> Any:
    """A selector as `set_data` leaves it, which caps each solve and notes its time."""
    from alfese import alfese

    linear = scores.redundancy is None

    class Capped(alfese.ManualQualityUnivariateSelector if linear else alfese.MRMRSelector):  # type: ignore[misc]
        def select_and_evaluate(self, solver: Any, s_list: Any) -> Any:
            solver.SetTimeLimit(int(cap * 1000))
            with stopwatch() as times:
                frame = super().select_and_evaluate(solver, s_list)
            solves.append({**times, "proven": frame["optimization_status"].iloc[0] in PROVEN})
            return frame

    selector, relevance = Capped(), scores.relevance.to_numpy()
    if scores.redundancy is None:
        selector.set_data(relevance)
    else:
        selector._n = len(relevance)
        selector._mi_target_train = selector._mi_target_test = relevance
        selector._mi_features_train = list(scores.redundancy.to_numpy())
        selector._mi_features_test = selector._mi_features_train
    return selector


def search(folders: Folders, cell: Cell, cap: float) -> Record:
    """Time beyond the cap is not counted. `fit` is the time of the table's one `set_data`."""
    scores, fit = stored_scores(folders, cell)
    solves: list[Record] = []
    selector = _selector(scores, cap, solves)
    toy = _selector(Scores(pd.Series({"a": 0.5, "b": 0.25})), cap, [])
    toy.search_sequentially(k=1, num_alternatives=1, tau_abs=1)  # warm up
    size, how = cell["size"], cell["search"]
    query = {"k": size, "num_alternatives": cell["sets"] - 1, "tau_abs": round(cell["tau"] * size)}
    with stopwatch() as times:
        if how == "sequential":
            frame = selector.search_sequentially(**query)
        else:
            frame = selector.search_simultaneously(**query, objective_agg=how)
    sets = [scores.relevance.index[found].tolist() for found in frame["selected_idxs"] if found]
    return {
        **{c: times[c] - sum(max(0.0, solve[c] - cap) for solve in solves) for c in times},
        "sets": sets,
        "values": [scores.value(features) for features in sets],
        "proven": all(solve["proven"] for solve in solves),
        "solves": solves,
        "fit": fit,
    }

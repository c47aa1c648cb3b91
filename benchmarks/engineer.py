"""Made features under a network, a linear model and LightGBM.

Each table is split three times into two thirds for training and a third for testing. Features are
made once a split, from its training rows, and serve all three models. The error is the root mean
squared error of the quantity or of the class probabilities; the network's is over five seeds.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks import engineer_peers as peers
from benchmarks import engineer_recovery as recovery
from benchmarks import engineer_tables as tables
from benchmarks import summary
from benchmarks.engineer_tables import MODELS, SPLITS, TIMED, UCI, Split
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

Maker = Callable[[Split, int], pd.DataFrame]


def ours(given: Split, seed: int) -> pd.DataFrame:
    import fsconstraints as fs

    task = "classification" if given.classes else "regression"
    engineer = fs.FeatureEngineer(task=task, random_state=seed).fit(given.X, given.y)
    made = engineer.formulas_.compute(pd.concat([given.X, given.X_test], ignore_index=True))
    return made.set_axis([feature.formula for feature in engineer.formulas_], axis=1)


MAKERS = (peers.none, peers.random_formulas, peers.openfe, peers.gplearn, ours)


def _stored(folders: Folders, maker: Maker, cell: Cell) -> Path:
    return folders.out / "engineer" / f"{maker.__name__}.{cell['table']}.{cell['split']}.pickle"


def make(maker: Maker, cell: Cell) -> Job:
    def run(folders: Folders, cell: Cell) -> Record:
        given = tables.split(folders, cell["table"], cell["split"])
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"), stopwatch() as times:
            made = maker(given, cell["split"])
        _stored(folders, maker, cell).parent.mkdir(exist_ok=True)
        made.to_pickle(_stored(folders, maker, cell))
        return {**times, "features": list(map(str, made.columns))}

    run.__name__ = maker.__name__
    return Job("ours" if maker is ours else "peer", cell, run)


def judge(maker: Maker, cell: Cell) -> Job:
    """Records each model's squared error on each test row."""

    def run(folders: Folders, cell: Cell) -> Record:
        given = tables.split(folders, cell["table"], cell["split"])
        made = pd.read_pickle(_stored(folders, maker, cell))
        made = made.set_axis([f"made {j}" for j in range(made.shape[1])], axis=1)
        made = made.astype(dict.fromkeys(made.select_dtypes("category"), str))
        X, X_test = (
            pd.concat([own, part.set_axis(own.index)], axis=1)
            for own, part in ((given.X, made[: len(given.X)]), (given.X_test, made[len(given.X) :]))
        )
        wider = replace(given, X=X, X_test=X_test)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"), stopwatch() as times:
            errors = {m.__name__: tables.row_errors(wider, m).tolist() for m in MODELS}
        return {**times, **errors}

    run.__name__ = f"{maker.__name__} judged"
    return Job("ours" if maker is ours else "peer", cell, run)


def jobs(folders: Folders) -> list[Job]:
    cells = [*grid(split=SPLITS, table=UCI), {"split": 0, "table": TIMED}]
    steps = [step(maker, cell) for step in (make, judge) for maker in MAKERS for cell in cells]
    return [*steps, *(Job("ours", cell, recovery.recovered) for cell in recovery.CELLS)]


Records = dict[str, list[Record]]


def _errors(records: Records, model: str) -> pd.DataFrame:
    """The error of each maker, by table and split."""
    rows = [
        {**record["cell"], "maker": maker.__name__, "error": np.mean(record[model]) ** 0.5}
        for maker in MAKERS
        for record in records[f"{maker.__name__} judged"]
    ]
    return pd.DataFrame(rows).pivot(index=["table", "split"], columns="maker", values="error")


def _p_worse(records: Records, maker: str, model: str, table: str) -> float:
    """A one-sided paired t-test over all the table's rows, each of which is tested once."""
    own, plain = (
        np.concatenate([r[model] for r in summary.where(records[f"{name} judged"], table=table)])
        for name in (maker, "none")
    )
    return float(np.nan_to_num(stats.ttest_rel(own, plain, alternative="greater").pvalue, nan=1))


def _by_maker(records: Records, model: str) -> Iterator[summary.Row]:
    errors = _errors(records, model).drop(index=TIMED, errors="ignore").dropna()
    means = errors.groupby("table").mean()
    for maker in (each.__name__ for each in MAKERS if each.__name__ in means):
        change = 100 * (means[maker] / means["none"] - 1)
        by_split = (100 * (errors[maker] / errors["none"] - 1)).groupby("split").mean()
        yield {
            "Features": maker,
            "Mean rank": f"{means.rank(axis=1)[maker].mean():.2f}",
            "Mean change, %": f"{change.mean():+.1f}",
            "By split": ", ".join(f"{value:+.1f}" for value in by_split),
            "Better-same-worse": f"{(change < 0).sum()}-{(change == 0).sum()}-{(change > 0).sum()}",
            "Worse at p < 0.05": sum(
                _p_worse(records, maker, model, t) < 0.05 for t in means.index
            ),
        }


def _by_table(records: Records) -> Iterator[summary.Row]:
    errors = {model.__name__: _errors(records, model.__name__) for model in MODELS}
    for table in sorted(UCI):
        made = summary.where(records["ours"], table=table)
        row = {"Table": table, "Features kept": ", ".join(str(len(r["features"])) for r in made)}
        for model, all_errors in errors.items():
            own = all_errors.loc[table]
            change, spread = (
                own["ours"].mean() / own["none"].mean(),
                (own["ours"] / own["none"]).std(),
            )
            row[f"{model}, %"] = f"{100 * (change - 1):+.1f} ± {100 * spread:.1f}"
        yield row | {"p, network worse": f"{_p_worse(records, 'ours', 'network', table):.3f}"}


def _timed(records: Records) -> Iterator[summary.Row]:
    errors = {model.__name__: _errors(records, model.__name__).loc[TIMED] for model in MODELS}
    for maker in (each.__name__ for each in MAKERS):
        for record in summary.where(records[maker], table=TIMED):
            own = {f"Error, {model}": float(errors[model][maker].iloc[0]) for model in errors}
            yield {"Features": maker, "Seconds": record["wall"], **own}


def report(records: Records) -> list[str]:
    if not (records["ours judged"] and records["none judged"]):
        return [summary.table([])]
    parts = ["### Known formulas", summary.table(recovery.rows(records["recovered"]))]
    for model in MODELS:
        parts += [f"### Under: {model.__name__}", summary.table(_by_maker(records, model.__name__))]
    parts += ["### Ours, by table", summary.table(_by_table(records))]
    return [*parts, f"### {TIMED}", summary.table(_timed(records))]

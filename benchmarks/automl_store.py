"""Makes the packaged store: `python -m benchmarks.automl_store DATA rl/automl/runs`.

Each table is searched twice on at most 2,000 rows: from cold, and then from the others' runs.
None of them is a reported table of the AutoML benchmark, or a relative of one.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.tree import ExtraTreeRegressor

from benchmarks import automl_tables, tables
from benchmarks.automl_tables import Source, Split
from benchmarks.harness import Folders
from fsconstraints.rl.automl.store import Run
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer

ROWS, COLD, WARM = 2000, 48, 28
SOURCES = (
    Source("pmlb/sonar"),
    Source("pmlb/ionosphere"),
    Source("pmlb/wdbc"),
    Source("pmlb/horse_colic"),
    Source("pmlb/house_votes_84"),
    Source("costs/heart"),
    Source("costs/bupa"),
    Source("pmlb/churn"),
    Source("pmlb/coil2000"),
    Source("pmlb/clean2"),
    Source("pmlb/Hill_Valley_with_noise"),
    Source("pmlb/GAMETES_Epistasis_2_Way_20atts_0.4H_EDM_1_1"),
    Source("wide/colon"),
    Source("wide/madelon"),
    Source("uci/glass", "type", dropped=("id",)),
    Source("uci/soybean_large", "type"),
    Source("uci/housing", "medv", True),
    Source("uci/auto_mpg", "mpg", True, ("name",)),
    Source("uci/forestfires", "area", True),
    Source("regression/tecator", "fat", True),
)


def development_tables(folders: Folders) -> Iterator[tuple[str, Split]]:
    for source in SOURCES:
        name = source.name.partition("/")[2].partition("_Epistasis")[0].lower()
        yield name, automl_tables.split(folders, source, 0).head(ROWS)
    for name, X, y, regression in _others(np.random.default_rng(0)):
        frame = pd.DataFrame(X).add_prefix("x")
        costs = tables.costs(frame.columns, np.random.default_rng(0))["cost"]
        yield name, automl_tables.divided(frame, pd.Series(y), regression, costs, 0).head(ROWS)


def _others(rng: np.random.Generator) -> Iterator[tuple[str, object, np.ndarray, bool]]:
    """Scikit-learn's own tables, and generated ones of the kinds that the others lack."""
    yield "digits", *datasets.load_digits(return_X_y=True), False
    yield "progression", *datasets.load_diabetes(return_X_y=True), True
    yield "friedman", *datasets.make_friedman1(2400, 12, noise=1.5, random_state=0), True
    factors = rng.standard_normal((2400, 10))
    X = factors @ rng.standard_normal((10, 50)) + 2 * rng.standard_normal((2400, 50))
    y = np.exp(factors[:, :4].sum(axis=1) / 6 + 0.2 * rng.standard_normal(2400))
    yield "factors", np.exp(X / 8), y, True
    for name, classes in (("two_rules", 2), ("more_rules", 5)):
        X = np.hstack([rng.integers(2, size=(3000, 12)), rng.lognormal(size=(3000, 8))])
        teacher = ExtraTreeRegressor(max_leaf_nodes=40, max_features=4, random_state=0)
        y = teacher.fit(X, X[:, 8:16].clip(0, 2) @ rng.standard_normal(8)).predict(X)
        yield name, X, pd.qcut(y, classes, labels=False, duplicates="drop"), False


def searched(given: Split, runs: Mapping[str, Run]) -> Trainer:
    task = Task(given.X, given.y, None, None, task=given.task, n_jobs=1)
    return Trainer(task, SearchBudget.starting_now(None, WARM if runs else COLD), runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("store", type=Path)
    options = parser.parse_args()
    splits, runs, losses = dict(development_tables(Folders(options.data, options.store))), {}, {}
    for name, given in splits.items():
        training = searched(given, {})
        runs[name], losses[name] = training.run().run, training.search.agent.losses
    for name, given in splits.items():
        training = searched(given, {other: run for other, run in runs.items() if other != name})
        training.run()
        for pipeline, loss in losses[name].items():  # The folds are the same.
            training.search.agent.observe(pipeline, loss)
        Run.of(runs[name].meta, training.search.agent).save(options.store / f"{name}.json")


if __name__ == "__main__":
    main()

"""Learns the packaged store: `python -m benchmarks.automl_store DATA rl/automl/portfolio.json`.

A hundred pipelines are tried on every table, and put in the order in which each adds most to the
ensembles. Nothing depends on the clock, so the same libraries give the same file.
"""

from __future__ import annotations

import argparse
import json
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from benchmarks.automl_store_tables import Table, tables
from benchmarks.harness import Folders
from fsconstraints.evaluation.folds import full_folds
from fsconstraints.rl.automl.agent import DEFAULTS
from fsconstraints.rl.automl.fitting import Data
from fsconstraints.rl.automl.meta import Describe
from fsconstraints.rl.automl.space import Pipeline, PipelineSpace
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import space_for
from fsconstraints.rl.automl.trials import Evaluate, PipelineTrial

_MOST_ROWS, _MOST_TRAINING, _ROWS_FOR_ONE_FOLD = 4500, 1500, 1200
_CANDIDATES = {
    "lightgbm": 16,
    "random_lightgbm": 16,
    "extra_trees": 8,
    "forest": 4,
    "ridge": 8,
    "logistic": 7,
    "kernel": 22,
    "network": 15,
    "neighbours": 4,
}
_AT_MOST = {"width": 128, "leaves": 64}
_SLOWEST_BOOSTING = 0.035
_UNIT_WORK = {
    "lightgbm": 0.015,
    "random_lightgbm": 0.012,
    "extra_trees": 2.4,
    "forest": 4.5,
    "ridge": 0.12,
    "logistic": 0.2,
    "kernel": 0.9,
    "network": 0.018,
    "neighbours": 0.8,
}
_LARGE_GAIN = 0.15
"""Gains beyond this share of a table's loss count less, so that no table decides alone."""


def candidates() -> Iterator[Pipeline]:
    """Each model's defaults, and draws that favour all columns and settings near the defaults."""
    rng, space = np.random.default_rng(0), PipelineSpace(True, 20, skewed_target=True)
    for model, count in _CANDIDATES.items():
        paths = [steps for steps in space.paths() if steps[-1] == model]
        odds = np.array([4.0 if steps[1] == "all" else 1 for steps in paths])
        drawn = dict.fromkeys(space.pipeline(steps) for steps in paths if steps[1] == "all")
        while len(drawn) < count:
            steps, settings = paths[rng.choice(len(paths), p=odds / odds.sum())], {}
            for name, (default, values) in space.hyperparameters(steps).items():
                near = 0.8 ** np.abs(np.arange(len(values)) - values.index(default))
                value = rng.choice(values, p=near / near.sum())
                settings[name] = min(value, _AT_MOST.get(name, np.inf))
            if "lightgbm" in model:
                settings["rate"] = max(settings["rate"], _SLOWEST_BOOSTING)
            drawn[space.pipeline(steps, settings)] = None
        yield from drawn


def prepared(table: Table) -> Data:
    """A short table gets three folds, and a longer one a single large set of validation rows."""
    (X, y, regression), rng = table, np.random.default_rng(0)
    rows, kind = rng.permutation(len(X))[:_MOST_ROWS], ("classification", "regression")[regression]
    task = Task(X.iloc[rows], y.iloc[rows], None, None, task=kind, n_jobs=1)
    folds = full_folds(task.dataset, 3)
    if len(rows) > _ROWS_FOR_ONE_FOLD:
        train, spare = np.split(rng.permutation(folds[0][0]), [_MOST_TRAINING])
        folds = [(np.sort(train), np.r_[folds[0][1], spare])]
    return task.data(np.arange(len(rows)), folds)


def tried(data: Data, pipeline: Pipeline) -> PipelineTrial | None:
    """Cross-validate the pipeline, if it suits the table."""
    space = space_for(data, len(data.levels))
    if pipeline.steps not in space.paths():
        return None
    suited = space.pipeline(pipeline.steps, dict(pipeline.settings))
    return Evaluate(suited, tuple(range(len(data.levels))))(data)


@dataclass(frozen=True)
class Outcomes:
    """How every candidate did on one table. One that does not suit it has NaN for its loss."""

    meta: dict[str, float]
    losses: np.ndarray
    work: np.ndarray
    errors: np.ndarray
    """The mean product of each two candidates' errors, which gives any blend's squared error."""


def outcomes(data: Data, trials: Sequence[PipelineTrial | None]) -> Outcomes:
    truth = (
        np.eye(data.n_classes)[data.truth.astype(int)] if data.n_classes else data.truth[:, None]
    )
    useless = np.full(truth.size, 10 * truth.std())
    errors = np.array([(t.predictions - truth).ravel() if t else useless for t in trials])
    products = errors @ errors.T
    return Outcomes(
        Describe(tuple(range(len(data.levels))))(data),
        np.array([trial.loss if trial else np.nan for trial in trials]),
        np.array([_work(trial) if trial else np.nan for trial in trials]),
        products / products.diagonal().min(),
    )


def _work(trial: PipelineTrial) -> float:
    """A formula that was fitted to measured times, which would differ from run to run."""
    pipeline = trial.pipeline
    rounds = (trial.course[0] + 10) ** 0.75 if pipeline["rate"] else 1
    size = pipeline["leaves"] or pipeline["width"] * pipeline["depth"] or pipeline["columns"] or 1
    return _UNIT_WORK[pipeline.model] * rounds * size**0.4


def ordered(errors: np.ndarray, costs: np.ndarray, first: list[int]) -> list[int]:
    """After `first`, take whichever candidate most lowers the tables' best blends, for its cost."""
    order, squares = list(first), np.einsum("tkk->tk", errors)
    while len(order) < len(costs):
        weights = np.array([_blend(each[np.ix_(order, order)]) for each in errors])
        shared = np.einsum("tkj,tj->tk", errors[:, :, order], weights)
        now = (shared[:, order] * weights).sum(axis=1, keepdims=True)
        apart = np.maximum(now - 2 * shared + squares, 1e-12)
        share = np.clip((now - shared) / apart, 0, 1)
        gains = -np.log(1 - share * (2 * (now - shared) - share * apart) / now)
        worth = np.log1p(gains / _LARGE_GAIN).sum(axis=0) / costs**0.5
        worth[order] = -1
        order.append(int(worth.round(9).argmax()))
    return order


def _blend(errors: np.ndarray) -> np.ndarray:
    """The weights of least squared error that are not negative and add up to 1."""
    root = np.linalg.cholesky(errors + 1e-6 * np.eye(len(errors))).T
    weights = nnls(np.vstack([root, np.ones(len(root))]), np.r_[np.zeros(len(root)), 1])[0]
    return weights / weights.sum()


def portfolio_text(pipelines: Sequence[Pipeline], found: Mapping[str, Outcomes]) -> str:
    """The portfolio as JSON, with a line for each pipeline and for each table."""
    costs = np.exp(np.nanmean(np.log([each.work for each in found.values()]), axis=0))
    space = PipelineSpace(True, 20, skewed_target=True)
    first = [pipelines.index(space.pipeline(steps)) for steps in DEFAULTS[:2]]
    order = ordered(np.array([each.errors for each in found.values()]), costs, first)
    rows = {"pipelines": [], "tables": []}
    for j in order:
        settings = {name: float(value) for name, value in pipelines[j].settings}
        cost = round(costs[j], 2)
        rows["pipelines"].append({"steps": pipelines[j].steps, "settings": settings, "cost": cost})
    for name, each in found.items():
        rewards = (np.nanmin(each.losses) / each.losses[order]).round(3)
        meta = {key: round(value, 3) for key, value in each.meta.items()}
        listed = [None if np.isnan(reward) else reward for reward in rewards]
        rows["tables"].append({"name": name, "meta": meta, "rewards": listed})
    parts = (
        f'"{key}": [\n' + ",\n".join(map(json.dumps, part)) + "]" for key, part in rows.items()
    )
    return "{" + ",\n".join(parts) + "}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("file", type=Path)
    options, pipelines, found = parser.parse_args(), list(candidates()), {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name, table in tables(Folders(options.data, options.file.parent)):
            data = prepared(table)
            found[name] = outcomes(data, [tried(data, pipeline) for pipeline in pipelines])
            print(name, file=sys.stderr)
        options.file.write_text(portfolio_text(pipelines, found))


if __name__ == "__main__":
    main()

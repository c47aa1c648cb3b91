"""Our side of the AutoML benchmark: the search as shipped, and with parts of it taken away."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks.automl_peers import SECONDS, split_of
from benchmarks.automl_tables import Split
from benchmarks.harness import Cell, Folders, Record, stopwatch
from fsconstraints.rl.automl.agent import PipelineAgent
from fsconstraints.rl.automl.ensemble import Blend, Ensemble
from fsconstraints.rl.automl.model import AutoModel
from fsconstraints.rl.automl.space import Pipeline
from fsconstraints.rl.automl.store import read_store
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer

COLD_EVALUATIONS = 40
_ROWS, _COLUMNS = 1000, 100


class RandomAgent(PipelineAgent):
    """Draws a model, then the other steps and every setting, all evenly."""

    def propose(self, used: float) -> Pipeline:
        paths = self.space.paths()
        model = self.rng.choice(sorted({steps[-1] for steps in paths}))
        own = [steps for steps in paths if steps[-1] == model]
        steps = own[self.rng.integers(len(own))]
        knobs = self.space.knobs(steps).items()
        return self.space.pipeline(steps, {name: self.rng.choice(k.values) for name, k in knobs})


@dataclass(frozen=True)
class _Estimator:
    model: AutoModel

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.scores(X)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.decided(self.model.scores(X))


def _run(
    given: Split,
    seed: int,
    rules: str | None = None,
    evaluations: int | None = None,
    store: str | None = "packaged",
    agent: type[PipelineAgent] = PipelineAgent,
) -> Record:
    """The steps of `fit`, spelled out so as to score the best single pipeline too."""
    with stopwatch() as times:
        budget = SearchBudget.starting_now(None if evaluations else SECONDS, evaluations)
        costs = given.costs[given.X.columns].to_frame("cost")
        task = Task(given.X, given.y, rules, costs, task=given.task, random_state=seed, n_jobs=1)
        training = Trainer(task, budget, read_store(store), agent)
        model = training.run()
    board, best = model.leaderboard, training.search.library[0]
    member = dict(zip(training.chosen, model.ensemble.members, strict=True)).get(best, best.member)
    inputs = dict(zip(best.columns, task.inputs(best.columns), strict=True))
    single = replace(
        model,
        inputs=tuple(map(inputs.get, range(len(model.inputs)))),
        ensemble=Ensemble((member,), Blend.of_one()),
    )
    scored = [trial.loss if trial.status == "scored" else 1e9 for trial in training.search.trials]
    return {
        **times,
        "loss": given.loss(_Estimator(model)),
        "single": given.loss(_Estimator(single)),
        "validation": next(iter(board.validation.values())),
        "curve": np.minimum.accumulate(scored).tolist(),
        "evaluations": board.evaluations,
        "sets": board.sets_raced,
        "features": board.features,
        "share of budget": float(given.costs[board.features].sum() / given.budget),
    }


def ours(folders: Folders, cell: Cell) -> Record:
    return _run(split_of(folders, cell), cell["seed"])


def ours_on_a_budget(folders: Folders, cell: Cell) -> Record:
    given = split_of(folders, cell)
    return _run(given, cell["seed"], f"sum(cost) <= {given.budget}")


def random_search(folders: Folders, cell: Cell) -> Record:
    """With the same racing, ensemble and refit."""
    return _run(split_of(folders, cell), cell["seed"], store=None, agent=RandomAgent)


def _part(folders: Folders, cell: Cell) -> Split:
    given = split_of(folders, cell).head(_ROWS)
    return given.only(list(np.random.default_rng(0).permutation(given.X.columns)[:_COLUMNS]))


def cold(folders: Folders, cell: Cell) -> Record:
    return _run(_part(folders, cell), cell["seed"], evaluations=COLD_EVALUATIONS, store=None)


def warm(folders: Folders, cell: Cell) -> Record:
    return _run(_part(folders, cell), cell["seed"], evaluations=COLD_EVALUATIONS // 2)

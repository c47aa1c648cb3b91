"""Our side of the AutoML benchmark: the search as shipped, and with parts of it taken away."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from benchmarks.automl_tables import Split, split_of
from benchmarks.harness import Cell, Folders, Record, stopwatch
from fsconstraints.rl.automl.agent import PipelineAgent
from fsconstraints.rl.automl.ensemble import Blend, Ensemble
from fsconstraints.rl.automl.space import Pipeline, PipelineSpace, Preset
from fsconstraints.rl.automl.store import WarmStart, read_store
from fsconstraints.rl.automl.task import Task
from fsconstraints.rl.automl.training import SearchBudget, Trainer

_ROWS, _COLUMNS = 1000, 100


class RandomAgent(PipelineAgent):
    """Draws a model, then the other steps and every setting, all evenly."""

    def propose(self, used: float) -> Pipeline:
        paths = self.space.paths()
        model = self.rng.choice(sorted({steps[-1] for steps in paths}))
        own = [steps for steps in paths if steps[-1] == model]
        steps = own[self.rng.integers(len(own))]
        grid = self.space.hyperparameters(steps).items()
        return self.space.pipeline(steps, {name: self.rng.choice(h.values) for name, h in grid})


class PortfolioInOrder(PipelineAgent):
    """Takes the portfolio from the top, whatever the table and the results so far."""

    def propose(self, used: float) -> Pipeline | None:
        pipeline = next((p for p in self.recommender.pipelines if p not in self.proposed), None)
        self.proposed.add(pipeline)
        return pipeline


def _without_portfolio(
    space: PipelineSpace, seed: int, start: WarmStart, known: Sequence[Preset]
) -> PipelineAgent:
    return PipelineAgent(space, seed, replace(start, portfolio=None), known)


def _without_meta_features(
    space: PipelineSpace, seed: int, start: WarmStart, known: Sequence[Preset]
) -> PipelineAgent:
    return PipelineAgent(space, seed, replace(start, weights=np.ones_like(start.weights)), known)


def _run(given: Split, cell: Cell, rules: str | None = None, agent=PipelineAgent) -> Record:
    """The steps of `fit`, spelled out so as to score the best single pipeline too."""
    with stopwatch() as times:
        budget = SearchBudget.starting_now(cell.get("seconds"), cell.get("evaluations"))
        costs, seed = given.costs[given.X.columns].to_frame("cost"), cell["seed"]
        task = Task(given.X, given.y, rules, costs, task=given.task, random_state=seed, n_jobs=1)
        training = Trainer(task, budget, read_store("packaged"), agent)
        model = training.run()
    board, best = model.leaderboard, (training.search.library or [training.fallback])[0]
    member = dict(zip(training.chosen, model.ensemble.members, strict=True)).get(best, best.member)
    inputs = dict(zip(best.columns, task.inputs(best.columns), strict=True))
    single = replace(
        model,
        inputs=tuple(map(inputs.get, range(len(model.inputs)))),
        ensemble=Ensemble((member,), Blend.of_one()),
    )
    return {
        **times,
        "loss": given.loss(model.scores(given.test_X)),
        "single": given.loss(single.scores(given.test_X)),
        "evaluations": board.evaluations,
        "features": board.features,
    }


def ours(folders: Folders, cell: Cell) -> Record:
    return _run(split_of(folders, cell), cell)


def ours_on_a_budget(folders: Folders, cell: Cell) -> Record:
    given = split_of(folders, cell)
    return _run(given, cell, f"sum(cost) <= {given.budget}")


def random_search(folders: Folders, cell: Cell) -> Record:
    """With the same racing, ensemble and refit."""
    return _run(split_of(folders, cell), cell, agent=RandomAgent)


ABLATIONS = {
    "As shipped": PipelineAgent,
    "Without meta-features in the portfolio": _without_meta_features,
    "The portfolio in its stored order": PortfolioInOrder,
    "Q-learning alone, from the stored runs": _without_portfolio,
    "Random search": RandomAgent,
}


def ablated(folders: Folders, cell: Cell) -> Record:
    """One of the `ABLATIONS`, on a part of the table."""
    given = split_of(folders, cell).head(_ROWS)
    columns = np.random.default_rng(0).permutation(given.X.columns)[:_COLUMNS]
    return _run(given.only(list(columns)), cell, agent=ABLATIONS[cell["search"]])

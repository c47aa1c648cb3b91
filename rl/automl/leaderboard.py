"""What a training tried and what it kept, as plain values that can be saved and shown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation import metrics
from fsconstraints.explain.wording import amount, counted, plain
from fsconstraints.rl.automl.combining import row_losses
from fsconstraints.rl.automl.trials import Columns

if TYPE_CHECKING:
    from fsconstraints.rl.automl.training import Trainer

_SHOWN = 12

Scores = dict[str, float | None]
"""By the name of the measure. The first is the loss that the search lowers."""


@dataclass(frozen=True)
class LeaderboardRow:
    pipeline: str
    settings: dict[str, float]
    status: str
    scores: Scores
    weight: float
    """Its share of the ensemble."""
    seconds: float


@dataclass(frozen=True, repr=False)
class Leaderboard(Answer):
    """Validation scores flatter, as the same rows chose the columns, pipelines and weights."""

    features: list[str]
    rules: list[str]
    budgets: list[dict[str, Any]]
    validation: Scores
    entries: list[LeaderboardRow]
    """The pipelines tried on the final columns, in order."""
    sets_raced: int
    evaluations: int
    started_from: list[str]
    stop: str
    seconds: float
    notices: list[str]
    held_out: Scores = field(default_factory=dict)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Leaderboard:
        return replace(
            cls(**content), entries=[LeaderboardRow(**entry) for entry in content["entries"]]
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        """A row for each pipeline, best first. The index is the order in which they were tried."""
        rows = [{"pipeline": e.pipeline, **e.scores, **asdict(e)} for e in self.entries]
        return pd.DataFrame(rows).drop(columns="scores").iloc[self._ranking()]

    def parts(self) -> Iterable[Part]:
        members = sum(entry.weight > 0 for entry in self.entries)
        raced = f", {counted(self.sets_raced, 'valid set')} raced" if self.sets_raced else ""
        yield (
            f"An ensemble of {counted(members, 'pipeline')} on "
            f"{counted(len(self.features), 'column')}, from "
            f"{counted(self.evaluations, 'evaluation')} in {self.seconds:.1f} s{raced}."
        )
        ranked = [self.entries[i] for i in self._ranking()]
        shown = [e for i, e in enumerate(ranked) if e.weight or (i < _SHOWN - members and e.scores)]
        rows = [[e.pipeline, *_cells(e.scores), f"{e.weight:.0%}" * (e.weight > 0)] for e in shown]
        head = ["Validation scores", *self.validation, "Weight"]
        yield [head, ["Ensemble", *_cells(self.validation), ""], *rows]
        if self.held_out:
            pairs = zip(self.held_out, _cells(self.held_out), strict=True)
            yield f"On the held-out rows: {', '.join(map(' '.join, pairs))}."
        else:
            yield "These rows also guided the search, so expect worse on new ones."
        yield f"Columns: {', '.join(self.features)}"
        for budget in self.budgets:
            yield f"{budget['name']}: {budget['used']:.12g} of {budget['limit']:.12g}"

    def _ranking(self) -> list[int]:
        losses = [next(iter(entry.scores.values()), None) for entry in self.entries]
        return np.argsort(np.array(losses, float), kind="stable").tolist()  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return str(self)


def scores_of(truth: Floats, predicted: Floats, unit: float) -> Scores:
    loss = float(row_losses(truth, predicted).mean())
    if predicted.shape[1] == 1:
        fit = metrics.R2.score(truth, predicted[:, 0], None)
        return {"RMSE": plain(math.sqrt(loss) * unit), metrics.R2.name: plain(fit)}
    shown = [metrics.AUC, metrics.ACCURACY] if predicted.shape[1] == 2 else [metrics.ACCURACY]
    return {"log loss": loss} | {m.name: plain(m.score(truth, predicted, None)) for m in shown}


def leaderboard(training: Trainer, columns: Columns, interrupted: bool) -> Leaderboard:
    task, race, budget = training.task, training.race, training.budget
    assert training.ensemble is not None
    weights = dict(zip(training.chosen, training.ensemble.blend.shares.tolist(), strict=True))
    searched = training.search.trials if training.search else []
    entries = [
        LeaderboardRow(
            str(trial.pipeline),
            dict(trial.pipeline.settings),
            trial.status,
            {} if (p := trial.predictions) is None else scores_of(training.truth, p, task.unit),
            weights.get(trial, 0.0),
            trial.seconds,
        )
        for trial in dict.fromkeys([*searched, *training.chosen])
    ]
    evaluations = len(searched) + sum(trial.columns != race.winner for trial in race.trials)
    stop = "evaluations" if evaluations >= (budget.evaluations or math.inf) else "time_limit"
    if training.search and not training.search.agent.table.paths:
        stop = "exhausted"
    return Leaderboard(
        list(task.set_of(columns)),
        task.rules,
        [
            {"name": b.name, "used": float(b.used), "limit": float(b.limit)}
            for b in task.budgets(columns)
        ],
        scores_of(training.truth, training.predictions, task.unit),
        entries,
        len({trial.columns for trial in race.trials}),
        evaluations,
        training.start.neighbours,
        "interrupted" if interrupted else stop,
        budget.clock.elapsed,
        [*task.notices, *_notices(training, interrupted)],
    )


def _notices(training: Trainer, interrupted: bool) -> Iterator[str]:
    trials = training.search.trials if training.search else []
    if interrupted:
        yield "The search was interrupted, so the model is the best so far."
    if failed := [trial for trial in trials if trial.status == "failed"]:
        yield (
            f"{len(failed)} of {counted(len(trials), 'pipeline')} failed. The first was "
            f"{failed[0].pipeline}: {failed[0].failure.rstrip('.')}."
        )
    if training.chosen[0] is training.fallback:
        advice = "" if interrupted or failed else " Allow more time."
        yield f"No pipeline was finished, so the model is a quick linear one.{advice}"
    if len(training.data.y) < (rows := len(training.task.dataset.train)):
        yield f"The search used {len(training.data.y):,} of the {rows:,} rows."


def _cells(scores: Scores) -> list[str]:
    return ["" if score is None else amount(score) for score in scores.values()]

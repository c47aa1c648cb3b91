"""What a training tried and what it kept, as plain values that can be saved and shown."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.arrays import Floats
from fsconstraints.core.records import plain
from fsconstraints.evaluation import metrics
from fsconstraints.explain.wording import amount, counted
from fsconstraints.rl.automl.combining import row_losses

_SHOWN = 12

Scores = dict[str, float | None]
"""By the name of the measure. The first is the loss that the search lowers."""


@dataclass(frozen=True)
class LeaderboardRow:
    """One pipeline that was tried, with its validation scores."""

    pipeline: str
    settings: dict[str, float]
    status: str
    scores: Scores
    weight: float
    """Its share of the ensemble."""
    seconds: float


@dataclass(frozen=True, repr=False)
class Leaderboard(Answer):
    """What an AutoML search tried and kept. Printing it shows the best pipelines.

    Validation scores flatter, as the same rows chose the columns, pipelines and weights.

    Attributes
    ----------
    features : list of str
        The columns that the model reads.
    rules : list of str
        The rules that they obey.
    budgets : list of dict
        The "name", the amount "used" and the "limit" of each budget.
    validation, held_out : dict
        The ensemble's scores by measure, on the validation rows and on any held-out rows.
    entries : list
        The pipelines tried on the final columns, in order.
    sets_raced, evaluations : int
        How many valid sets were compared, and how many pipelines were tried in all.
    started_from : list of str
        The stored runs that gave the warm start.
    stop : {"time_limit", "evaluations", "exhausted", "interrupted"}
        Why the search ended.
    seconds : float
        How long it took.
    notices : list of str
        Columns left out, failed pipelines and the like.
    """

    features: list[str]
    rules: list[str]
    budgets: list[dict[str, Any]]
    validation: Scores
    entries: list[LeaderboardRow]
    sets_raced: int
    evaluations: int
    started_from: list[str]
    stop: str
    seconds: float
    notices: list[str]
    held_out: Scores = field(default_factory=dict)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> Leaderboard:
        """Rebuild a leaderboard.

        Parameters
        ----------
        content : dict
            What `to_dict` returned.

        Returns
        -------
        Leaderboard
        """
        rows = [LeaderboardRow(**entry) for entry in content["entries"]]
        return replace(cls(**content), entries=rows)

    def to_frame(self) -> pd.DataFrame:
        """List the pipelines tried on the final columns, with their scores and settings.

        Returns
        -------
        DataFrame
            A row for each pipeline, best first. The index is the order in which they were tried.
        """
        rows = [{"pipeline": e.pipeline, **e.scores, **asdict(e)} for e in self.entries]
        return pd.DataFrame(rows).drop(columns="scores").iloc[self._ranking()]

    def parts(self) -> Iterable[Part]:
        members = sum(entry.weight > 0 for entry in self.entries)
        raced = f", comparing {counted(self.sets_raced, 'valid set')}" if self.sets_raced else ""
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
    """The scores of these predictions. A quantity's error is multiplied by `unit`."""
    loss = float(row_losses(truth, predicted).mean())
    if predicted.shape[1] == 1:
        fit = metrics.R2.score(truth, predicted[:, 0], None)
        return {"RMSE": plain(math.sqrt(loss) * unit), metrics.R2.name: plain(fit)}
    shown = [metrics.AUC, metrics.ACCURACY] if predicted.shape[1] == 2 else [metrics.ACCURACY]
    return {"log loss": loss} | {m.name: plain(m.score(truth, predicted, None)) for m in shown}


def _cells(scores: Scores) -> list[str]:
    return ["" if score is None else amount(score) for score in scores.values()]

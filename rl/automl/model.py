"""The finished model: the columns that it reads, its ensemble, and how it came about."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.data.schema import ColumnSchema, conform
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.rl.automl.ensemble import Ensemble
from fsconstraints.rl.automl.leaderboard import Leaderboard
from fsconstraints.rl.automl.preprocessing import cleaned
from fsconstraints.rl.automl.store import Run

_CHUNK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class AutoModel:
    """All that a fitted AutoML estimator needs to predict, and all that a saved one holds."""

    columns: tuple[str, ...]
    """All those of the table at fit, in order."""
    named: bool
    """Whether that table was a frame."""
    inputs: tuple[ColumnSchema | None, ...]
    """By the position that the encoders use. No other column of a table is ever read."""
    target: str
    classes: Any
    """The labels in order, or None for a quantity."""
    unit: float
    ensemble: Ensemble
    leaderboard: Leaderboard
    run: Run | None
    spelling: dict[str, Any] = field(default_factory=dict)
    """How the file that it was trained on was read, and how that file writes the classes."""

    def scores(self, frame: pd.DataFrame) -> Floats:
        """For each row the probability of each class, or one column for the quantity."""
        read = {j: column for j, column in enumerate(self.inputs) if column is not None}
        table = conform(list(read.values()), frame, Spelling.of(self.spelling))
        scores = np.empty((len(frame), 1 if self.classes is None else len(self.classes)))
        step = max(2000, _CHUNK_CELLS // (len(self.inputs) + 20))
        for start in range(0, len(frame), step):
            rows = np.arange(start, min(start + step, len(frame)))
            X = np.full((len(rows), len(self.inputs)), np.nan)
            X[:, list(read)] = cleaned(table.take(rows).block(range(len(read)))).T
            with np.errstate(over="ignore"):
                scores[rows] = self.ensemble(X)
        return scores * self.unit

    def finished_run(self) -> Run:
        """What the search learnt, or an error if it tried nothing."""
        if self.run is None or not self.run.best:
            raise Error("No pipeline was tried, so there is no run to save. Allow more time.")
        return self.run

    def decided(self, scores: Floats) -> Any:
        """Each row's likeliest class, or its quantity, from its `scores`."""
        return scores[:, 0] if self.classes is None else self.classes[scores.argmax(axis=1)]

"""The options of a search, as one value."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fsconstraints.core.featureset import FeatureSet
from fsconstraints.search.question import Size

TimeLimit = float | Literal["auto"] | None
Tau = float | Literal["auto"]


@dataclass(frozen=True)
class SearchOptions:
    """The parameters of `Problem.alternatives`, which describes them. Each is checked on use."""

    n_sets: int = 3
    size: Size = None
    tau: Tau = 0.5
    search: str = "sequential"
    distance: str = "dice"
    over: Any = None
    away_from: Sequence[FeatureSet] = ()
    solver: str = "auto"
    time_limit: TimeLimit = "auto"
    method: Any = "auto"
    evaluations: int | None = None
    random_state: int = 0
    checkpoint: str | os.PathLike[str] | None = None
    cheapest: object = None
    within: float | str | None = None

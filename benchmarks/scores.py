"""The numbers that both sides search, and the one formula that values their sets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Scores:
    relevance: pd.Series
    redundancy: pd.DataFrame | None = None
    """With a zero diagonal; None makes the quality linear."""

    def value(self, features: Iterable[str]) -> float:
        names = list(features)
        total, k = float(self.relevance[names].sum()), len(names)
        if self.redundancy is None:
            return total
        return total / k - float(self.redundancy.loc[names, names].to_numpy().sum()) / (k * (k - 1))

    def symmetric(self) -> Scores:
        """Every set keeps its value, because the formula adds both orders of each pair."""
        if self.redundancy is None:
            return self
        return Scores(self.relevance, (self.redundancy + self.redundancy.T) / 2)

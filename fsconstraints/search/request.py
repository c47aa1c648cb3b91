"""What a search for alternatives is asked, and what it has found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fsconstraints.core.result import Stop
from fsconstraints.dsl.logic import Rule
from fsconstraints.search.distance import Distance
from fsconstraints.search.question import Question
from fsconstraints.solvers.model import Model


class Found(NamedTuple):
    """A set that a search has found, with its value in the objective's units."""

    features: tuple[int, ...]
    value: float
    gap: float = 0.0
    """In the objective's units. Below 1, the set is proven optimal."""


@dataclass
class Outcome:
    """The sets that a search has found, and why it stopped."""

    sets: list[Found] = field(default_factory=list)
    stop: Stop = "complete"
    out_of_reach: bool = False
    """Whether the search ended early, as a proof would have taken far more than the time limit."""


@dataclass(frozen=True)
class SearchRequest:
    """A question, and how many alternatives are wanted at what distance."""

    question: Question
    n_sets: int
    distance: Distance
    away_from: Sequence[Sequence[int]]
    solver: str

    def model(self, sets: Sequence[Found] = ()) -> tuple[Model, list[Rule]]:
        """A model of the alternatives to the given sets and to these, and its distance rules."""
        model = self.question.model.copy()
        others = [(s, f"the given set {i}") for i, s in enumerate(self.away_from, 1)]
        others += [(found.features, f"set {i}") for i, found in enumerate(sets, 1)]
        return model, [self.question.keep_away(model, self.distance, *other) for other in others]

    def check_apart(self, sets: Sequence[Sequence[int]]) -> None:
        """Check a search's sets against the distance directly, without any solver."""
        if not self.distance.all_apart(sets, self.away_from):
            raise RuntimeError(f"The sets are not alternatives: {sets}.")

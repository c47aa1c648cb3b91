"""Alternatives for a black box: one by one, or for the best sum or minimum."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Sequence

from fsconstraints.evaluation.scorer import Features
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.staged import StagedSearch
from fsconstraints.search.distance import Distance

SEARCHES = ("sequential", "sum", "min")
_FOR_THE_SEQUENCE = 0.7
"""The share of a simultaneous search that goes to its start."""
_SECONDS_TO_CHOOSE = 0.2
"""For the choice among the scored sets, after the time limit."""
_MOST_WORK = 2_000_000
"""In steps and comparisons of sets. Unlike a time limit, it is the same on every machine."""

AnyCombination = Callable[[int], Sequence[Features] | None]
"""Some valid alternatives of this number, scored or not, if there are any."""


class Alternatives:
    """Runs the stages that find `n_sets` alternatives, and chooses them among the scored sets."""

    def __init__(self, staged: StagedSearch, search: str, any_combination: AnyCombination) -> None:
        self.staged, self.n_sets = staged, staged.request.n_sets
        self.exhausted = False
        """Whether it is proven that there are fewer sets than were asked for."""
        self._search = search if self.n_sets > 1 else "sequential"
        self._any_combination = any_combination
        self._sequence: list[Features] = []

    def run(self) -> None:
        if self.staged.score_all():
            self.exhausted = self.staged.proven
        elif self._search == "sequential":
            self._one_by_one(1.0)
        else:
            self._one_by_one(_FOR_THE_SEQUENCE)
            self._fill_up()
            self._improve()

    def chosen(self) -> tuple[list[Features], bool]:
        """The best among the scored sets, best first, and whether no better can be among them."""
        ranked, distance = self.staged.scored(), self.staged.request.distance
        in_order = greedy_combination((features for features, _ in ranked), distance, self.n_sets)
        # A late, better set may be near two others, or leave room where the sequence left none.
        if len(in_order) < len(self._sequence) + (self.exhausted and bool(self._sequence)):
            in_order = [features for features, _ in ranked if features in self._sequence]
        if self._search == "sequential":
            return in_order, True
        certain, summed = True, self._search == "sum"
        clock = Clock(self.staged.clock.remaining + _SECONDS_TO_CHOOSE)
        for n_sets in range(min(self.n_sets, len(ranked)), len(in_order) - 1, -1):
            chosen, proven = best_combination(ranked, distance, max(1, n_sets), summed, clock)
            certain &= proven
            if chosen:
                return chosen, certain
        return in_order, False

    def _one_by_one(self, share: float) -> None:
        """The first set gets twice the evaluations of each other, as it has most to learn."""
        weights = [2, *[1] * (self.n_sets - 1), (self.n_sets + 1) * (1 / share - 1)]
        for place in range(self.n_sets):
            stage = self.staged.stage(self._sequence)
            its_share = weights[place] / sum(weights[place:])
            best = self.staged.run_stage(stage, its_share, reserve=self.n_sets - place - 1)
            if best is None:
                self.exhausted = stage.engine.complete((), self.staged.clock) is None
                return
            self._sequence.append(best)

    def _fill_up(self) -> None:
        """Good early sets may leave no room for the rest, where other sets would."""
        for n_sets in range(self.n_sets, len(self._sequence), -1):
            if not self._sequence or (chosen := self._any_combination(n_sets)) is None:
                continue
            self.exhausted = n_sets < self.n_sets
            if len(set(chosen) - set(self.staged.cache.entries)) > self.staged.left:
                self.exhausted = False
            else:
                self.staged.cache.score(chosen)
            return

    def _improve(self) -> None:
        """Look for a better set in one place at a time: the weakest or, for a sum, each."""
        for turns_left in range(self.n_sets, 0, -1):
            if not (chosen := self.chosen()[0]):
                return
            del chosen[-1 if self._search == "min" else (turns_left - 1) % len(chosen)]
            self.staged.run_stage(self.staged.stage(chosen), 1 / turns_left)
        weakest = self.staged.cache.entries[self.chosen()[0][-1]]
        self.staged.settle(self.staged.whole, weakest.value)


def greedy_combination(
    ranked: Iterable[Features], distance: Distance, n_sets: int
) -> list[Features]:
    """The first set, then each next one that is far from all before it."""
    chosen: list[Features] = []
    for features in ranked:
        if len(chosen) < n_sets and all(distance.apart(features, other) for other in chosen):
            chosen.append(features)
    return chosen


def best_combination(
    ranked: Sequence[tuple[Features, float]],
    distance: Distance,
    n_sets: int,
    summed: bool,
    clock: Clock | None = None,
) -> tuple[list[Features], bool]:
    """The alternatives with the best sum or minimum, or none, and whether that is proven.

    `ranked` is best first. Of two combinations with the same minimum, the better sum wins.
    """
    sets, values = [features for features, _ in ranked], [value for _, value in ranked]
    best, record, work = list[int](), (-math.inf, -math.inf), 0

    @functools.cache
    def later_and_far(i: int) -> int:
        nonlocal work
        work += len(sets) - i
        return sum(1 << j for j in range(i + 1, len(sets)) if distance.apart(sets[i], sets[j]))

    stack = [(list[int](), 0.0, (1 << len(sets)) - 1)]
    while stack and work < _MOST_WORK and not (clock and clock.expired):
        chosen, total, open_to = stack.pop()
        work, places = work + 1, n_sets - len(chosen)
        if open_to.bit_count() < places:
            continue
        i = (open_to & -open_to).bit_length() - 1
        hope = 0.0 if summed else values[i], total + places * values[i]
        if hope <= record:
            continue
        if places == 1:
            best, record = [*chosen, i], hope
            continue
        stack.append((chosen, total, open_to ^ 1 << i))
        stack.append(([*chosen, i], total + values[i], open_to & later_and_far(i)))
    return [sets[i] for i in best], not stack

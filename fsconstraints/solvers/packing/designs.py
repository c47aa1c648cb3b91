"""The best sum of alternatives where no rule tells the features apart, as a packing design.

The sum depends only on how many sets use each feature, and a better feature is used no less often.
So the possible counts are listed, best first, until one can be dealt out to the sets.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.runtime.clock import Clock

MOST_SETS = 10
"""A feature can be in any subset of the sets, and more sets than these have too many subsets."""
_MOST_COUNTS = 300_000
_STEPS, _STEPS_A_DEAL = 400_000, 100_000


class Deal(NamedTuple):
    """The best alternatives found, if any, as places in the ranking, and a bound on any better."""

    sets: list[list[int]]
    bound: float


def best_design(scores: Floats, n_sets: int, size: int, overlap: int, clock: Clock) -> Deal:
    """Sets of `size` that share at most `overlap` features in pairs. The `scores` are falling."""
    if (counts := _counts(len(scores), n_sets, size, overlap)) is None:
        return Deal([], math.inf)
    values = np.append(0, scores.cumsum())[counts].sum(axis=1)
    dealer, bound = _Dealer(n_sets, size, overlap), -math.inf
    for row in np.lexsort((counts @ np.arange(n_sets), -values)):  # Less sharing is easier to deal.
        if dealer.steps >= _STEPS or clock.expired:
            return Deal([], max(bound, values[row]))
        uses = (counts[row] > np.arange(counts[row, 0])[:, None]).sum(axis=1).tolist()
        if (sets := dealer.deal(uses, clock)) is not None:
            return Deal(sets, bound)
        if dealer.gave_up:
            bound = max(bound, values[row])
    return Deal([], bound)


def _counts(n_features: int, n_sets: int, size: int, overlap: int) -> Ints | None:
    """Each way to fill all places, as how many features are in more than 0, 1, 2 ... of the sets.

    A feature's use after `level` others makes that many more pairs of sets share it, and the pairs
    can only share so much. None means that there are too many ways.
    """
    counts = np.zeros((1, n_sets + 1), np.int64)
    for level in range(n_sets - 1, -1, -1):
        places = n_sets * size - counts.sum(axis=1)
        sharing = math.comb(n_sets, 2) * overlap - counts @ np.arange(n_sets + 1)
        fewest = np.maximum(counts[:, level + 1], places - level * n_features)
        most = np.minimum(places // (level + 1), n_features)
        if level:
            most = np.minimum(most, sharing // math.comb(level + 1, 2))
        choices = np.maximum(most - fewest + 1, 0)
        if choices.sum() > _MOST_COUNTS:
            return None
        counts = counts.repeat(choices, axis=0)
        counts[:, level] = np.arange(len(counts)) - (choices.cumsum() - choices - fewest).repeat(
            choices
        )
    return counts[:, :-1]


class _Hand(NamedTuple):
    """The sets that one feature is dealt to."""

    takes: int
    """What that takes from each counter of the `_Dealer`."""
    members: tuple[int, ...]
    mask: int


class _Dealer:
    """A depth-first search that deals each feature to as many sets as are to use it.

    Counters say how many places each set has left, how much more it may share in all, and how much
    more each pair may. They are fields of one integer, so one subtraction updates them all, and a
    counter that falls below zero clears the guard bit above it.
    """

    def __init__(self, n_sets: int, size: int, overlap: int) -> None:
        self.steps, self.gave_up = 0, False
        self._n_sets, self._hands = n_sets, dict[int, list[_Hand]]()
        self._width = width = max(size, overlap * n_sets, n_sets).bit_length() + 1
        pairs = list(itertools.combinations(range(n_sets), 2))
        self._pair_unit = {pair: 1 << width * i for i, pair in enumerate(pairs, 2 * n_sets)}
        full = [size] * n_sets + [overlap * (n_sets - 1)] * n_sets + [overlap] * len(pairs)
        self._guards = sum(1 << width * (i + 1) - 1 for i in range(len(full)))
        self._full = self._guards + sum(count << width * i for i, count in enumerate(full))

    def deal(self, uses: list[int], clock: Clock) -> list[list[int]] | None:
        """Sets in which feature j occurs `uses[j]` times, which must be falling, or None."""
        self._uses, self._until, self.gave_up = uses, self.steps + _STEPS_A_DEAL, False
        self._shared = [0, *itertools.accumulate(count - 1 for count in uses)]
        dealt: list[_Hand] = []
        stack = [self._choices(0, self._full, -1, [])]
        while stack and len(dealt) < len(uses):
            went_back = len(dealt) >= len(stack)
            del dealt[len(stack) - 1 :]
            self.steps += 1
            if self.steps > self._until or (went_back and clock.expired):
                self.gave_up = True
                return None
            if (choice := next(stack[-1], None)) is None:
                stack.pop()
            else:
                dealt.append(choice[0])
                stack.append(self._choices(len(dealt), *choice[1:]))
        if not stack:
            return None
        return [
            [j for j, hand in enumerate(dealt) if i in hand.members] for i in range(self._n_sets)
        ]

    def _choices(
        self, j: int, counters: int, twins: int, hands: list[_Hand]
    ) -> Iterator[tuple[_Hand, int, int, list[_Hand]]]:
        """Each hand for feature j, with the counters, twins and hands that it leaves for the next.

        Features of equal use take their hands in order. Bit i of `twins` says that the sets i and
        i + 1 are equal so far, so that the first must be served first.
        """
        uses, guards = self._uses, self._guards
        if not j or uses[j] != uses[j - 1]:
            hands = self._hands_of(uses[j])
        hands = [hand for hand in hands if (counters - hand.takes) & guards == guards]
        later = j + uses[j:].count(uses[j])
        for position, hand in enumerate(hands):
            left, mask = counters - hand.takes, hand.mask
            if not mask >> 1 & ~mask & twins and self._can_fill(
                j + 1, later, hand.members[0], left
            ):
                yield hand, left, twins & ~(mask >> 1 ^ mask), hands[position:]

    def _can_fill(self, j: int, later: int, first: int, counters: int) -> bool:
        """False if counting shows that the features from j on cannot fill the sets.

        The sets before `first` get no more features before `later`.
        """
        shared, n, width = self._shared, len(self._uses), self._width
        field, usable = (1 << width - 1) - 1, 0
        for i in range(self._n_sets):
            places = counters >> width * i & field
            may_share = counters >> width * (i + self._n_sets) & field
            start = later if i < first else j
            if places > n - start or shared[n] - shared[n - places] > may_share:
                return False
            usable += min(may_share, shared[start + places] - shared[start])
        return usable >= sum(count * (count - 1) for count in self._uses[j:])

    def _hands_of(self, count: int) -> list[_Hand]:
        if count not in self._hands:
            width, n_sets = self._width, self._n_sets
            self._hands[count] = [
                _Hand(
                    sum((1 + (count - 1 << width * n_sets)) << width * i for i in members)
                    + sum(map(self._pair_unit.__getitem__, itertools.combinations(members, 2))),
                    members,
                    sum(1 << i for i in members),
                )
                for members in itertools.combinations(range(n_sets), count)
            ]
        return self._hands[count]

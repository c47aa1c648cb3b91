"""A fitted policy for a table: stages that each hold a valid set, and the choices between them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.evaluation.quick.trees import BINS, Bytes
from fsconstraints.evaluation.trees import Trees
from fsconstraints.rl.acquire.episodes import Cells, Episodes, batches
from fsconstraints.rl.acquire.tables.boosting import as_values
from fsconstraints.rl.acquire.tables.predictor import Predictor

STOP = -1
N_SUMMARIES = 2


def reweighted(chances: Floats, weights: Floats) -> Floats:
    """Return the probabilities that would hold if each class were its weight times as common."""
    weighted = chances * weights
    return np.asarray(weighted / weighted.sum(axis=1, keepdims=True))


def losses_of(weighted: Floats) -> Floats:
    """Return the log loss if each class is the true one, scaled like an error rate.

    Even odds then lose as much as guessing does, so that a cost weight keeps its meaning.
    """
    n_classes = weighted.shape[1]
    return np.asarray(-np.log(weighted + 1e-9) * (1 - 1 / n_classes) / np.log(n_classes))


def doubt_of(chances: Floats, weights: Floats) -> Floats:
    """Return each case's expected class-weighted loss: the most that buying can gain."""
    losses = losses_of(reweighted(chances, weights))
    return np.asarray(np.maximum((chances * weights * losses).sum(axis=1), 1e-9))


def with_summaries(bins: Bytes, chances: Floats, weights: Floats) -> Bytes:
    """Append bins of the doubt and of the likeliest class, for the models of the gain."""
    doubt = np.clip(BINS - 3 + 3 * np.log(doubt_of(chances, weights)), 1, BINS - 1)
    likeliest = 1 + (chances * weights).argmax(axis=1) % (BINS - 1)
    return np.column_stack([bins, doubt.astype(np.uint8), likeliest.astype(np.uint8)])


@dataclass(frozen=True, eq=False)
class GainModel:
    """Predicts, for each next stage, the share of a case's doubt that going there removes."""

    mean: Floats
    trees: Trees

    def __call__(self, inputs: Bytes) -> Floats:
        return self.mean + self.trees(as_values(inputs))


def expected_gains(models: Sequence[GainModel], inputs: Bytes, doubt: Floats) -> Floats:
    """Return each case's gain from each move: its doubt times the sum of the predicted shares."""
    return doubt[:, None] * sum((model(inputs) for model in models), np.zeros((len(doubt), 1)))


@dataclass(frozen=True, eq=False)
class NextMoves:
    """The stages that can follow one, and the rule that chooses among them."""

    stages: Ints
    tolls: Floats
    """The gain that each move must bring, for its cost and for the preferences that it changes."""
    units: Floats
    """Moves are ranked by their net gain per unit, which is their cost for the greedy policy."""
    may_stop: bool

    def choose(self, gains: Floats) -> Ints:
        """Return the place of each case's move, or `STOP`."""
        if not len(self.stages):
            return np.full(len(gains), STOP)
        net = gains - self.tolls
        pays = (net > 0).any(axis=1)
        best = np.where(pays, (net / self.units).argmax(axis=1), net.argmax(axis=1))
        return np.where(pays | (not self.may_stop), best, STOP)


@dataclass(frozen=True, eq=False)
class BuyingStage:
    """A set of fields, the model that predicts from it, and what to buy next."""

    fields: Flags
    predictor: Predictor
    moves: NextMoves
    gains: Sequence[GainModel]
    """Their sum, times the doubt, is the expected gain of each move."""


@dataclass(frozen=True, eq=False)
class StagedPolicy:
    """Buys stage by stage, from the first. It sees a case only through its bought values."""

    method: str
    stages: Sequence[BuyingStage]
    owners: Ints
    """The field of each column of bins."""
    stakes: Floats
    """How much each class counts in deciding what to buy."""
    weights: Floats
    """How much each class counts in the probabilities that are returned."""

    def decide(self, pool: Episodes, episodes: Ints) -> tuple[Ints, Cells]:
        account, fields = pool.account, np.array([stage.fields for stage in self.stages])
        bought = account.bought[episodes]
        arrived = episodes[(bought == fields[account.stage[episodes]]).all(axis=1)]
        for stage, own, bins in self._by_stage(pool, arrived):
            if len(stage.moves.stages):
                places = stage.moves.choose(self._gains(stage, bins))
                account.stage[own[places != STOP]] = stage.moves.stages[places[places != STOP]]
        wanted = fields[account.stage[episodes]] & ~bought & ~pool.costs.waiting(bought)
        going = wanted.any(axis=1)
        cheapest = np.where(wanted[going], pool.costs.prices, np.inf).argmin(axis=1)
        return episodes[going], Cells(np.zeros_like(cheapest), episodes[going], cheapest)

    def probabilities(self, pool: Episodes) -> Floats:
        chances = np.empty((len(pool), len(self.weights)))
        for episodes in batches(len(pool)):
            for stage, own, bins in self._by_stage(pool, episodes):
                chances[own] = stage.predictor(bins)
        return reweighted(chances, self.weights)

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def check(self, n_fields: int) -> None:
        """Raise `ValueError` if the parts of a loaded policy do not fit together."""
        for number, stage in enumerate(self.stages):
            width, moves = int(stage.fields[self.owners].sum()), stage.moves
            if not (
                stage.fields.shape == (n_fields,)
                and stage.predictor.trees.is_sound(width)
                and all(gain.trees.is_sound(width + N_SUMMARIES) for gain in stage.gains)
                and all(number < following < len(self.stages) for following in moves.stages)
            ):
                raise ValueError(f"stage {number} is not sound")

    def _gains(self, stage: BuyingStage, bins: Bytes) -> Floats:
        chances = stage.predictor(bins)
        inputs = with_summaries(bins, chances, self.stakes)
        return expected_gains(stage.gains, inputs, doubt_of(chances, self.stakes))

    def _by_stage(
        self, pool: Episodes, episodes: Ints
    ) -> Iterator[tuple[BuyingStage, Ints, Bytes]]:
        """Group episodes that have all of their stage's fields, and read the bins of those."""
        numbers = pool.account.stage[episodes]
        for number in np.unique(numbers):
            own = episodes[numbers == number]
            (seen,) = pool.see(own)
            bins = (seen.tokens % BINS).astype(np.uint8)
            yield self.stages[number], own, bins.reshape(len(own), len(bins) // len(own))

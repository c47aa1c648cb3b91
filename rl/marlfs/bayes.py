"""A Gaussian process over sets, which learns from a hundred evaluations.

The team's value is the sum of its members' values, plus a term for its likeness to the sets
scored so far. A member's value is a weighted sum of its white-box traits plus a part of its own,
which correlated features partly share. All of that is linear in Gaussian weights, so the
posterior is exact. It is worked out in the dual, as a Gaussian process, where the cost depends on
the number of evaluations and hardly on the number of features.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import linalg, sparse

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.config import MarlfsConfig
from fsconstraints.rl.marlfs.moves import Moves
from fsconstraints.rl.marlfs.priors import Priors

if TYPE_CHECKING:
    from fsconstraints.rl.marlfs.states import StateEncoder

# Prior variances, on the scale of the standardised rewards.
_LEVEL = 100.0
_TRAIT = 0.25
_OWN = 0.1
_STATE = 0.1
_LIKENESS = 1.2
_NOISE = 0.1

_REACH = 8.0
"""The squared distance, about two for a swap, at which the likeness of sets falls to 1/e."""
_TRUST = 0.4
"""The weight of the priors' expectation."""


class _Sets(NamedTuple):
    """What the layer needs to know of some sets, a row for each."""

    traits: Floats
    lengths: Floats
    """Each set's inner product with itself."""
    states: Floats


class _Scored(NamedTuple):
    features: Features
    described: _Sets
    overlaps: Floats
    """The inner product of each single feature with this set."""


class BayesianAgents:
    def __init__(
        self, config: MarlfsConfig, priors: Priors, encode: StateEncoder, rng: np.random.Generator
    ) -> None:
        self._config, self._priors, self._encode, self._rng = config, priors, encode, rng
        self._n = len(priors.spread)
        self._spread = np.zeros(len(priors.pairs))
        self._spread[priors.places] = priors.spread
        self._pairs = priors.pairs.copy()
        self._pairs[:, :, 0] *= np.outer(self._spread, self._spread)
        self._singles = np.column_stack([priors.spread**2, priors.singles])
        self._memory: list[_Scored] = []
        self._rewards: list[float] = []
        self._origin = np.zeros(len(priors.weights))
        """The best set's traits. Measuring from them keeps the prior's level out of the fit."""
        self._trained = False

    def observe(self, before: Features, after: Features, reward: float) -> None:
        self._memory.append(self._scored(after))
        self._rewards.append(reward)
        if len(self._memory) > self._config.memory:
            # The best sets and the latest ones say most about where the search is.
            worst = int(np.argmin(self._rewards[: max(1, len(self._rewards) // 2)]))
            del self._memory[worst], self._rewards[worst]

    def train(self, steps: int) -> None:
        """The posterior is exact, so one step is as good as many."""
        memory, rewards = self._memory, np.array(self._rewards)
        if not memory:
            return
        if self._config.replay == "gmm":
            from fsconstraints.rl.marlfs.replay import rectified_sets

            sets = [scored.features for scored in memory]
            sets, rewards = rectified_sets(sets, rewards, self._config, self._rng)
            memory = [self._scored(features) for features in sets]
        parts = zip(*(scored.described for scored in memory), strict=True)
        self._seen = seen = _Sets(*map(np.concatenate, parts))
        self._overlaps = np.column_stack([scored.overlaps for scored in memory])
        self._origin = seen.traits[rewards.argmax()]
        self._state_scale = seen.states.mean(axis=0), seen.states.std(axis=0) + 1e-3
        members = np.concatenate([scored.features for scored in memory])
        starts = np.cumsum([0, *(len(scored.features) for scored in memory)])
        flags = sparse.csr_array((np.ones(len(members)), members, starts), (len(memory), self._n))
        covariance = self._covariance(seen, flags @ self._overlaps) + _NOISE * np.eye(len(memory))
        self._whitening = linalg.lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
        surprise = self._targets(rewards) - self._expected(seen)
        self._weights = self._whitening @ surprise @ self._whitening
        self._trained = True

    def advantages(self, features: Features, agents: Ints) -> Floats:
        moves = Moves.to(features, [features]) + Moves.each(features, agents)
        described = self._described(moves)
        values = self._expected(described)
        if self._trained:
            values += self._with_memory(moves, described) @ self._weights
        return np.asarray((values[1:] - values[0]) * moves.signs[1:, 0])

    def predict(self, moves: Moves, closely: bool = False) -> tuple[Floats, Floats]:
        described = self._described(moves, closely)
        expected = self._expected(described)
        if not self._trained:
            return expected, np.zeros(len(moves))
        cross = self._with_memory(moves, described)
        prior = np.square(self._basis(described)).sum(axis=1) + _LIKENESS + _NOISE
        explained = np.square(cross @ self._whitening.T).sum(axis=1)
        variance = prior + _OWN * described.lengths - explained
        return expected + cross @ self._weights, np.sqrt(variance.clip(0))

    def _described(self, moves: Moves, closely: bool = False) -> _Sets:
        singles = moves.totals(self._singles)
        pairs = moves.pair_totals(self._priors.places, self._pairs)
        if closely:
            states = np.array([self._encode(moves.result(row)) for row in range(len(moves))])
        else:
            states = np.tile(self._encode(tuple(moves.centre.tolist())), (len(moves), 1))
        return _Sets(np.hstack([singles[:, 1:], pairs[:, 1:]]), singles[:, 0] + pairs[:, 0], states)

    def _scored(self, features: Features) -> _Scored:
        places, inside = self._priors.places, list(features)
        overlaps = self._pairs[places[inside], :, 0].sum(axis=0)[places]
        overlaps[inside] += self._singles[inside, 0]
        return _Scored(features, self._described(Moves.to(features, [features])), overlaps)

    def _expected(self, sets: _Sets) -> Floats:
        return np.asarray(_TRUST * (sets.traits - self._origin) @ self._priors.weights)

    def _basis(self, sets: _Sets) -> Floats:
        mean, spread = self._state_scale
        states = np.clip((sets.states - mean) / spread, -3, 3) * (_STATE / max(len(mean), 1)) ** 0.5
        level = np.full((len(states), 1), _LEVEL**0.5)
        traits = _TRAIT**0.5 * (sets.traits - self._origin)
        return np.hstack([level, traits, states])

    def _with_memory(self, moves: Moves, described: _Sets) -> Floats:
        return self._covariance(described, moves.totals(self._overlaps))

    def _covariance(self, sets: _Sets, inner: Floats) -> Floats:
        """Return the covariance of these sets' values with those of the sets in memory."""
        near = np.exp((2 * inner - sets.lengths[:, None] - self._seen.lengths) / _REACH)
        linear = _OWN * inner + self._basis(sets) @ self._basis(self._seen).T
        return np.asarray(_LIKENESS * near + linear)

    def _targets(self, rewards: Floats) -> Floats:
        """Rewards on a standard scale, on which a disaster does not drown the fine differences."""
        losses = rewards.max() - rewards
        typical = np.median(losses[losses > 0]) if losses.any() else 1.0
        targets = -np.log1p(2 * losses / typical)
        return np.asarray(targets / (targets.std() or 1))

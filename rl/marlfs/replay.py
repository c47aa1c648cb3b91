"""GMM rectified replay: keep the best of the memory, and replace the rest by draws like it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.config import MarlfsConfig

FEWEST = 4
"""A group with fewer good transitions than this is replayed as it is."""
_EM_STEPS = 4
_NOISE_ROWS = 1024
_LEAST_VARIANCE = 1e-3
"""As a share of the variance over the whole memory. There are fewer points than dimensions."""


class Mixtures(NamedTuple):
    """A diagonal Gaussian mixture for each of many groups, all fitted at once."""

    shares: Tensor
    """By group and component."""
    means: Tensor
    spreads: Tensor
    """By group, component and dimension."""
    noise: Tensor
    """Standard normal rows that draws pick from, as fresh ones would cost more than learning."""

    @classmethod
    def fit(
        cls, points: Tensor, members: Tensor, components: int, generator: torch.Generator
    ) -> Mixtures:
        """By EM. `members` flags, for each group, the rows of `points` that are in it."""
        centre, scale = points.mean(dim=0), points.std(dim=0, correction=0) + 1e-9
        points = (points - centre) / scale
        shape, squares = (len(members), components, len(points)), points.square()
        fits = 4 * torch.rand(shape, generator=generator, dtype=points.dtype)
        for _ in range(_EM_STEPS):
            belonging = fits.softmax(dim=1) * members[:, None]
            counts = belonging.sum(dim=2, keepdim=True) + 1e-9
            means = belonging @ points / counts
            variances = (belonging @ squares / counts - means.square()).clamp(min=_LEAST_VARIANCE)
            offsets = (means.square() / variances + variances.log()).sum(dim=2, keepdim=True)
            fits = (means / variances) @ points.T - (1 / variances) @ squares.T / 2
            fits += counts.log() - offsets / 2
        noise = torch.randn((_NOISE_ROWS, len(centre)), generator=generator, dtype=points.dtype)
        return cls(counts[:, :, 0], centre + scale * means, scale * variances.sqrt(), noise)

    def draw(self, groups: Tensor, generator: torch.Generator) -> Tensor:
        """A point from the mixture of each of these groups."""
        edges = (self.shares / self.shares.sum(dim=1, keepdim=True)).cumsum(dim=1)[:, :-1]
        luck = torch.rand((len(groups), 1), generator=generator)
        rows = groups * self.shares.shape[1] + (luck > edges[groups]).sum(dim=1)
        means, spreads = (t.flatten(0, 1).index_select(0, rows) for t in (self.means, self.spreads))
        picks = torch.randint(_NOISE_ROWS, groups.shape, generator=generator)
        return means.addcmul_(spreads, self.noise.index_select(0, picks))


def elite(rewards: Tensor, members: Tensor, share: float) -> Tensor:
    """For each group, flags for the best share of its members."""
    ranked = rewards.masked_fill(~members, -math.inf).argsort(dim=1, descending=True, stable=True)
    kept = torch.arange(members.shape[1]) < (share * members.sum(dim=1, keepdim=True)).ceil()
    return torch.zeros_like(members).scatter_(1, ranked, kept)


def generator_from(rng: np.random.Generator) -> torch.Generator:
    """A stream of its own, which leaves torch's global one alone."""
    return torch.Generator().manual_seed(int(rng.integers(2**62)))


def rectified_sets(
    sets: Sequence[Features], rewards: Floats, config: MarlfsConfig, rng: np.random.Generator
) -> tuple[list[Features], Floats]:
    """Replace all but the best sets by rounded draws, which are learnt from but never scored."""
    everyone = torch.ones((1, len(sets)), dtype=torch.bool)
    best = elite(torch.from_numpy(rewards)[None], everyone, config.elite)[0].numpy()
    if best.sum() < FEWEST or best.all():
        return list(sets), rewards
    kept = [features for features, good in zip(sets, best, strict=True) if good]
    used, generator = np.unique(np.concatenate(kept)), generator_from(rng)
    points = np.column_stack([[np.isin(used, features) for features in kept], rewards[best]])
    mixture = Mixtures.fit(
        torch.from_numpy(points), everyone[:, : len(kept)], config.components, generator
    )
    draws = mixture.draw(torch.zeros(len(sets) - len(kept), dtype=torch.int64), generator).numpy()
    sizes = rng.choice([len(features) for features in kept], len(draws))
    rounded = (used[np.argsort(-d[:-1])[:size]] for d, size in zip(draws, sizes, strict=True))
    drawn = [tuple(sorted(features.tolist())) for features in rounded]
    return kept + drawn, np.concatenate([rewards[best], draws[:, -1]])

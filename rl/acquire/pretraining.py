"""Teaching the classifier to judge cases of which only a part is known."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch.nn import functional

from fsconstraints.core.arrays import Ints
from fsconstraints.rl.acquire.agent import probabilities
from fsconstraints.rl.acquire.episodes import Episodes
from fsconstraints.rl.acquire.lessons import Lessons, paced
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.runtime.clock import Clock

_BATCH = 128
POOL = 4096
_CHECKS = 30
_PATIENCE = 8
_DECAY = 0.1

Fill = Callable[[Episodes], None]
"""Makes some cells of fresh episodes known."""


def at_random(pool: Episodes, rng: np.random.Generator) -> None:
    """States that buying can reach: some fields, of some items, in lists that are open."""
    shop, n = pool.shop, len(pool)
    fields = rng.random((n, len(shop.prices))) < rng.uniform(0, 1.1, (n, 1))
    fields = (fields | shop.automatic) & ~shop.banned
    items = np.minimum(1, rng.uniform(0.1, 1.2, n) ** 2)
    for position, level in enumerate(pool.levels):
        owner, known = pool.owner[position], pool.known[position]
        known[:] = fields[:, level.numbers][owner]
        if position:
            some = rng.random(known.shape, np.float32) < items[owner, None]
            known &= (some | (shop.prices == 0)[level.numbers]) & ~pool.blank[position][:, None]


def teach(
    classifier: Classifier,
    lessons: Lessons,
    pools: Iterator[Episodes],
    check: Episodes,
    steps: int,
    rate: float,
    clock: Clock,
) -> None:
    """Learn from the states in `pools`, and keep the running mean that is best on `check`."""
    student = copy.deepcopy(classifier).train()
    mean = copy.deepcopy(classifier)
    optimiser = torch.optim.AdamW(student.parameters(), rate, weight_decay=_DECAY, fused=True)
    gap = max(10, min(steps // _CHECKS, len(lessons.train) // 8))
    best, misses = _loss(classifier, lessons, check), 0
    for step, (share, (pool, episodes)) in enumerate(
        zip(paced(steps, clock), _batches(pools), strict=False), 1
    ):
        optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - share))
        labels = student.tensor(lessons.labels[pool.source[0][episodes]])
        optimiser.zero_grad()
        loss = functional.cross_entropy(student(pool.see(episodes)).logits, labels)
        torch.autograd.backward(loss)
        optimiser.step()
        if step % 2 == 0:
            with torch.no_grad():
                for slow, fast in zip(mean.parameters(), student.parameters(), strict=True):
                    slow.lerp_(fast, min(1.0, 12 / step))
        if step % gap == 0:
            misses += 1
            if (checked := _loss(mean, lessons, check)) < best:
                best, misses = checked, 0
                classifier.load_state_dict(mean.state_dict())
            if misses >= _PATIENCE and misses * gap > step / 3:
                return
    if _loss(mean, lessons, check) < best:
        classifier.load_state_dict(mean.state_dict())


def filled(lessons: Lessons, fill: Fill) -> Iterator[Episodes]:
    while True:
        fill(pool := lessons.draw(POOL))
        yield pool


def validation_states(lessons: Lessons, fill: Fill, n: int = 1024) -> Episodes:
    """Each validation case at least once, and a few of them many times."""
    repeats = math.ceil(lessons.fitting(n) / len(lessons.validation))
    fill(pool := lessons.episodes(np.tile(lessons.validation, repeats)))
    return pool


def _batches(pools: Iterator[Episodes]) -> Iterator[tuple[Episodes, Ints]]:
    for pool in pools:
        for episodes in np.array_split(np.arange(len(pool)), max(1, len(pool) // _BATCH)):
            yield pool, episodes


def _loss(classifier: Classifier, lessons: Lessons, pool: Episodes) -> float:
    labels = lessons.labels_of(pool)
    right = probabilities(classifier, pool)[np.arange(len(pool)), labels]
    return float(np.average(-np.log(right + 1e-3), weights=lessons.weights[labels]))

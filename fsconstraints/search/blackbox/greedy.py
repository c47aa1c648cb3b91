"""The greedy wrapper: swap a feature, let the solver repair the set, and keep what is better."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.scorer import Features
from fsconstraints.search.blackbox.stage import Setting, Stage
from fsconstraints.solvers.model import shape_of

_BATCH = 4
_FRUITLESS = 200
"""After this many swaps in a row that lead to no new set, the climb jumps elsewhere."""


class Greedy:
    """Hill climbing by single swaps. With a table, features of high gain are tried first."""

    def __init__(self, setting: Setting) -> None:
        self._question = setting.question
        self._rng = np.random.default_rng(setting.random_state)
        n = self._n = len(setting.question.catalog)
        order = self._rng.permutation(n)
        self._delay: Floats = np.ones(n)
        """How long each feature waits for a turn. It grows with each turn."""
        if setting.dataset is not None:
            order = order[np.argsort(-setting.white_box("gain").scores[order], kind="stable")]
            self._delay = np.argsort(order).astype(np.float64) + setting.question.k
        self._order: list[int] = order.tolist()
        self._turns = np.ones(n)

    def explore(self, stage: Stage, evaluations: int) -> None:
        cache = stage.cache
        end, centre, swaps = cache.spent + evaluations, None, iter(list[Features]())
        while cache.spent < end:
            best = stage.best()
            if best is not None and best[0] != centre:
                centre, swaps = best[0], self._swaps(stage, best[0])
            batch = list(itertools.islice(swaps, min(_BATCH, end - cache.spent)))
            if not batch:
                if (elsewhere := stage.unscored(self._jump(centre, not stage.known()))) is None:
                    return
                batch = [elsewhere]
            cache.score(batch, best and best[1])

    def _jump(self, centre: Features | None, first: bool) -> list[int]:
        """Wishes for the first features in order or, later, for half of the centre and others."""
        order = self._order if first else self._rng.permutation(self._n).tolist()
        kept = self._rng.permutation(centre)[: len(centre) // 2].tolist() if centre else []
        order = list(dict.fromkeys([*kept, *order]))
        size = len(centre) if centre else self._question.k
        return [*(j + 1 for j in order[:size]), *(-j - 1 for j in reversed(order[size:]))]

    def _swaps(self, stage: Stage, centre: Features) -> Iterator[Features]:
        members = [j for j in self._order if j in centre]
        seen, fruitless = {centre}, 0
        for entering, leaving in self._moves(members):
            wanted = [*entering, *(j for j in members if j not in leaving)]
            found: Features | None = tuple(sorted(wanted))
            if not stage.allows(wanted):
                rest = [j for j in reversed(self._order) if j not in wanted]
                decided = [*(j + 1 for j in entering), *(-j - 1 for j in leaving)]
                wishes = [*(j + 1 for j in wanted), *(-j - 1 for j in rest)]
                found = stage.engine.keep(wishes, stage.clock, decided)
            self._turns[entering] += 1
            if found is not None and found not in seen and found not in stage.cache.entries:
                seen.add(found)
                fruitless = 0
                yield found
            elif (fruitless := fruitless + 1) == _FRUITLESS:
                return

    def _moves(self, members: list[int]) -> Iterator[tuple[list[int], list[int]]]:
        """What enters and what leaves. Unless the size is fixed, either may be nothing."""
        possible = shape_of(self._question.model).possible
        outside = np.array([j for j in possible if j not in members], np.int64)
        entering, leaving = [[j] for j in outside.tolist()], [[j] for j in reversed(members)]
        waits = self._delay[outside] * self._turns[outside]
        if self._question.size is None:
            entering, leaving = [[], *entering], [[], *leaving]
            waits = np.concatenate([[waits.min(initial=self._n) / 2], waits])
        noise = self._rng.random((len(entering), len(leaving)))
        keys = waits[:, None] * (1 + noise * np.arange(2, len(leaving) + 2))
        for move in np.argsort(keys, axis=None).tolist():
            yield entering[move // len(leaving)], leaving[move % len(leaving)]

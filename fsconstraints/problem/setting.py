"""What a method may know of the table when it searches a model's score or a function."""

from __future__ import annotations

import functools
import math
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.problem.prepared import Prepared
from fsconstraints.quality import Quality, fit_quality
from fsconstraints.runtime.clock import Clock
from fsconstraints.search.blackbox.stage import Setting
from fsconstraints.search.question import Question

if TYPE_CHECKING:
    from fsconstraints.evaluation.quick.scores import QuickScores

_CELLS_A_SECOND, _FEWEST_ROWS = 50_000, 200
"""For each second of the time limit, the features are measured on this many cells."""


def setting_for(
    prepared: Prepared, question: Question, seed: int, evaluations: int, clock: Clock
) -> Setting:
    """The training rows and what can be measured on them or, if time is short, on a sample."""
    facts, unfitted = prepared.facts, prepared.bound.unfitted
    white_box = functools.partial(facts.white_box, without=unfitted)
    if (dataset := facts.dataset) is None:
        return Setting(question, None, white_box, seed, evaluations)
    rows, most = dataset.train, math.inf
    if clock.remaining < math.inf:
        classes = dataset.target.classes
        trees = 1 if classes is None or len(classes) == 2 else len(classes)
        cells = _CELLS_A_SECOND * round(clock.elapsed + clock.remaining, 1)
        most = max(_FEWEST_ROWS, cells / trees / len(facts.catalog))
    if sampled := most < len(rows):
        rows = np.sort(np.random.default_rng(dataset.random_state).permutation(rows)[: int(most)])
    part = dataset.subset(rows) if sampled else dataset.training()

    @functools.cache
    def on_sample(name: str) -> Quality:
        return fit_quality(name, part, unfitted)

    def quick() -> QuickScores | None:
        from fsconstraints.evaluation.quick.rows import quick_scores

        if len(rows) not in prepared.quick and prepared.usable:
            weights = None if facts.weights is None else facts.weights[rows]
            with suppress(Error):  # The rows may be too few to split.
                prepared.quick[len(rows)] = quick_scores(part, weights, np.array(prepared.usable))
        return prepared.quick.get(len(rows))

    return Setting(question, part, on_sample if sampled else white_box, seed, evaluations, quick)

"""From a quality and preferences to an objective in whole numbers."""

from __future__ import annotations

import functools
import math
from collections import Counter
from fractions import Fraction

import numpy as np

from fsconstraints.core.arrays import Floats, Numbers
from fsconstraints.core.errors import Error
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.quality.base import Quality
from fsconstraints.quality.linear import LinearQuality
from fsconstraints.solvers.model import Model, shape_of
from fsconstraints.solvers.objective import (
    VALUE_RANGE,
    WHOLE,
    FitTerm,
    Objective,
    PairTerms,
    RowStore,
    ValueScale,
)

_FIT_STEPS = 2e9


def objective_for(model: Model, quality: Quality, k: int, fixed: bool) -> Objective:
    """Round on the finest decimal grid that fits, so that decimal scores tie as they should.

    Unless the size is `fixed`, each feature costs less than one step of that grid: ties go to the
    smaller set.
    """
    if isinstance(quality, LinearQuality):
        return _fit_objective(model, quality, fixed)
    shape, n = shape_of(model), model.n_features
    high = shape.high
    a, b, divisor = quality.weights(k)
    scores = np.zeros(n)  # A feature that cannot be chosen must not coarsen the grid.
    scores[list(shape.possible)] = quality.scores[list(shape.possible)]
    pairs = quality.pairs if b else None
    dense = quality.shape != "penalty"
    if pairs is not None and n <= WHOLE:
        pairs.whole()
    span = (0.0, 0.0) if pairs is None else pairs.span
    # A feature's penalties add up to no more than its own score.
    largest = sum(np.sort(np.abs(scores))[n - high :].tolist())
    reach = a * largest + abs(b) * (math.comb(high, 2) * max(map(abs, span)) if dense else largest)
    reach += divisor * float(sum(abs(weight) for _, weight in model.bonuses))
    if not math.isfinite(reach):
        raise Error("The scores are too large to add up. Divide them all by a common factor.")
    step = 1 if fixed else high + 1
    digits = min(300, math.floor(math.log10(VALUE_RANGE / step) - math.log10(reach or 1)))
    scale = 10.0**digits

    linear = np.rint(scores * scale) * (a * step) - (not fixed)
    bonuses, least, most = _bonuses_and_range(model, linear, digits, divisor * step)
    terms = None
    if pairs is not None:
        lowest, highest = sorted(np.rint(np.array(span) * scale) * (b * step))
        least += math.comb(high, 2) * min(lowest, 0)
        most += math.comb(high, 2) * max(highest, 0)
        block = functools.partial(_rounded_block, pairs, scale, b * step)
        store = RowStore(n, float, functools.partial(block, columns=np.arange(n)))
        ceiling = np.full(n, highest if dense else 0.0)
        if dense and 1 < n <= WHOLE:
            ceiling = store.data.max(axis=1, where=~np.eye(n, dtype=bool), initial=-np.inf)
        paired = np.arange(n) if dense else np.flatnonzero(scores > 0)
        if not dense:
            paired = paired[block(paired, paired).any(axis=1)]
        terms = PairTerms(store, block, ceiling, paired, dense)
    return Objective(linear, bonuses, terms, least, most, 1 / (scale * divisor * step))


def _fit_objective(model: Model, quality: LinearQuality, fixed: bool) -> Objective:
    """The grid is coarser than the error of a fit, and a criterion's charges are linear terms."""
    from joblib import effective_n_jobs

    design, charges = quality.models.with_gram, quality.charges
    step, top = 1 if fixed else shape_of(model).high + 1, quality.explained(0.0)
    reach = top + charges.sum() + float(sum(abs(weight) for _, weight in model.bonuses))
    digits = math.floor(math.log10(min(_FIT_STEPS / (top or 1), VALUE_RANGE / step / (reach or 1))))
    units = 10.0**digits
    linear = -np.rint(charges * units) * step - (not fixed)
    bonuses, least, most = _bonuses_and_range(model, linear, digits, step)
    scale = ValueScale(units * quality.factor, float(step), float(quality.log_rows))
    losses = design.null - quality.scores / quality.factor
    alone = np.array([quality.explained(loss) for loss in losses.tolist()]) * units * step
    threads = 1 if quality.n_jobs == 1 else effective_n_jobs(quality.n_jobs)
    fit, most = (
        FitTerm(design, scale, alone, threads, quality.models.convexity),
        most + round(top * units) * step,
    )
    return Objective(linear, bonuses, None, least, most, 1 / (units * step), fit)


def _bonuses_and_range(
    model: Model, linear: Floats, digits: int, factor: int
) -> tuple[Counter[int], float, float]:
    """The preferences on the grid, and the least and most that they and `linear` add up to."""
    shape = shape_of(model)
    low, high = min(shape.low, shape.high), shape.high
    bonuses: Counter[int] = Counter()
    for literal, weight in model.bonuses:
        bonuses[literal] += round(weight * Fraction(10) ** digits) * factor
    ranked = np.sort(linear)
    least = ranked[:low].sum() + np.minimum(ranked[low:high], 0).sum()
    most = ranked[::-1][:low].sum() + np.maximum(ranked[::-1][low:high], 0).sum()
    least += sum(bonus for bonus in bonuses.values() if bonus < 0)
    most += sum(bonus for bonus in bonuses.values() if bonus > 0)
    return bonuses, least, most


def _rounded_block(
    pairs: Pairwise, scale: float, weight: int, rows: Numbers, columns: Numbers
) -> Floats:
    return np.rint(pairs.block(rows, columns) * scale) * weight

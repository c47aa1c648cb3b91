"""The scores of given sets on the held-out rows, with their intervals."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.core.result import Selection
from fsconstraints.data.splits import resampling_units
from fsconstraints.evaluation.model import bootstrap
from fsconstraints.explain.performance import Performance, Score
from fsconstraints.problem.notices import on_baseline
from fsconstraints.problem.prepared import Names, Prepared
from fsconstraints.runtime.clock import Clock

_DRAWS = 500
_FEW_DRAWS = 40
_FEW_UNITS = 5


def held_out(
    prepared: Prepared,
    sets: Iterable[Names | Selection],
    clock: Clock,
    against: Sequence[int] = (),
    n_draws: int = _DRAWS,
) -> Performance:
    """Each set's score on the held-out rows, with an interval from resampling those rows.

    The features `against`, if any are given, take the place of all features as the baseline.
    """
    dataset = prepared.facts.table("A held-out score")
    if not len(dataset.test):
        raise Error("No rows are held out. Give a holdout share, or use cross_validate.")
    judge, models = prepared.facts.judge, []
    chosen = (each.numbers for each in prepared.feature_sets(sets))
    for features in [against or prepared.usable, *chosen]:
        clock.check()
        models.append(prepared.facts.on_holdout(features))
    design, rng = dataset.design.take(dataset.test), np.random.default_rng(dataset.random_state)
    units = resampling_units(design, rng)
    drawn = bootstrap(dataset, models, units, rng)
    enough = units.max() + 1 >= _FEW_UNITS
    in_time = itertools.takewhile(lambda _: not clock.expired, drawn)
    draws = list(filter(None, itertools.islice(in_time, n_draws if enough else 0)))
    told = [] if enough else [f"There are too few held-out {design.unit} to give a spread."]
    if enough and clock.expired:
        told.append(f"Cut short by the time limit, after {len(draws)} of {n_draws} draws.")
    table = np.array(draws if len(draws) >= _FEW_DRAWS else []).reshape(-1, len(models)).T
    pairs = [(model.score, row) for model, row in zip(models, table, strict=True)]
    (baseline, own), *others = pairs
    return Performance(
        "Held-out",
        models[0].metric,
        "95% interval",
        tuple(Score.of_draws(score, row.tolist()) for score, row in others),
        Score.of_draws(baseline, own.tolist()),
        tuple(Score.of_draws(score - baseline, (row - own).tolist()) for score, row in others),
        f"{judge.name[0].upper()}{judge.name[1:]} was fitted on {judge.n_fitted:,} rows "
        f"and tested on {len(dataset.test):,} others. The intervals resample the held-out "
        f"{design.unit}.",
        (*told, *on_baseline(prepared.catalog, prepared.bound)),
    )

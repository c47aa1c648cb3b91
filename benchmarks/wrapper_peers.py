"""Other people's wrappers, all scoring by a trial's model and folds."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Record
from benchmarks.trial import Trial

Search = Callable[[Trial], Record]
"""Its record holds `features` and `evaluations`."""


class Spent(Exception):
    """The search asked for one evaluation too many."""


class Meter:
    """Scores sets until the evaluations are spent. A repeated set is free, as it is for ours."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.scores: dict[frozenset[str], float] = {}

    def __call__(self, features: Iterable[str]) -> float:
        chosen = frozenset(features)
        if chosen not in self.scores:
            if len(self.scores) == self.trial.evaluations:
                raise Spent
            self.scores[chosen] = self.trial.validate(chosen)
        return self.scores[chosen]


def metered(search: Callable[[Trial, Meter], None]) -> Search:
    """The answer of such a search is the best set that it scored."""

    @wraps(search)
    def run(trial: Trial) -> Record:
        meter = Meter(trial)
        with suppress(Spent):
            search(trial, meter)
        best = max(meter.scores, key=meter.scores.__getitem__)
        return {"features": sorted(best), "evaluations": len(meter.scores)}

    return run


def forward(trial: Trial) -> Record:
    """It takes the evaluations it needs; the scorer counts them."""
    from sklearn.feature_selection import SequentialFeatureSelector

    fits = 0

    def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
        nonlocal fits
        fits += 1
        return float(model.score(X, y))

    selector = SequentialFeatureSelector(
        trial.model, n_features_to_select=trial.size[1], scoring=accuracy, cv=trial.cv
    ).fit(trial.X.to_numpy(), trial.y.to_numpy())
    features = trial.X.columns[selector.get_support()].tolist()
    return {"features": features, "evaluations": fits // trial.cv.get_n_splits()}


@metered
def random_sets(trial: Trial, meter: Meter) -> None:
    rng, names = random.Random(trial.seed), trial.X.columns.tolist()
    while True:
        meter(rng.sample(names, trial.size[1]))


@metered
def genetic(trial: Trial, meter: Meter) -> None:
    """sklearn-genetic-opt, set up for few evaluations. Oversized sets cost it none.

    By default a mutation flips 80% of the bits, so no mutant keeps to the size. The library reads
    the rate for a bit from the schedule's first value, and the share of mutants from the rest.
    """
    from sklearn_genetic import GAFeatureSelectionCV
    from sklearn_genetic.schedules import ExponentialAdapter

    names, most = trial.X.columns, trial.size[1]

    class Metered(GAFeatureSelectionCV):  # type: ignore[misc]
        def evaluate(self, individual: list[int]) -> list[float]:
            chosen = names[np.array(individual, dtype=bool)]
            return [meter(chosen) if len(chosen) <= most else -100_000, len(chosen)]

    random.seed(trial.seed)  # the library draws from the global generator
    Metered(
        trial.model,
        cv=trial.cv,
        population_size=min(50, max(10, trial.evaluations // 10)),
        generations=trial.evaluations * 10,
        crossover_probability=0.5,
        mutation_probability=ExponentialAdapter(2 / len(names), 0.5, adaptive_rate=5),
        max_features=most,
        verbose=False,
    ).fit(trial.X, trial.y)


@metered
def alfese_greedy(trial: Trial, meter: Meter) -> None:
    from alfese import alfese

    class Metered(alfese.GreedyWrapperSelector):  # type: ignore[misc]
        def evaluate_wrapper(self, X: pd.DataFrame, y: pd.Series) -> float:
            return meter(X.columns)

    selector = Metered(max_iters=trial.evaluations * 100)
    selector.set_data(trial.X, trial.X, trial.y, trial.y)
    selector.search_sequentially(k=trial.size[1], num_alternatives=0, tau=0.5)

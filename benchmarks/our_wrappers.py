"""Our black-box searches through the public API. Their time includes building the problem."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from benchmarks.harness import Record
from benchmarks.trial import Trial
from benchmarks.wrapper_peers import Search

NO_HURRY, OUT_OF_BAG_TREES = 3600, 40


def _search(trial: Trial, method: Any, scoring: Any = "accuracy") -> Record:
    import fsconstraints as fs

    quality = fs.ModelScore(trial.model, scoring, trial.cv)
    result = fs.Problem(trial.X, trial.y, quality=quality, n_jobs=1).alternatives(
        1,
        trial.size,
        method=method,
        evaluations=trial.evaluations,
        random_state=trial.seed,
        time_limit=NO_HURRY,
    )
    best = result[0]
    return {
        "features": list(best.features),
        "evaluations": result.evaluations,
        "claimed": best.quality,
    }


def agents(trial: Trial) -> Record:
    return _search(trial, "marlfs")


def bayes(trial: Trial) -> Record:
    return _search(trial, "bayes")


def agents_out_of_bag(trial: Trial) -> Record:
    """The model is a forest, and its score is on the rows that each tree did not see."""
    rows = np.arange(len(trial.y))
    forest = clone(trial.model).set_params(n_estimators=OUT_OF_BAG_TREES, oob_score=True)
    whole = replace(trial, model=forest, cv=[(rows[:-50], rows[-50:])])
    return _search(whole, "marlfs", lambda fitted, X, y: fitted.oob_score_)


def paper_preset(trial: Trial) -> Record:
    return _search(trial, "paper")


def our_greedy(trial: Trial) -> Record:
    return _search(trial, "greedy")


def changed(name: str, paper: bool = False, **changes: Any) -> Search:
    """The Gaussian process, or the paper's agents, with some settings changed."""

    def search(trial: Trial) -> Record:
        from fsconstraints.rl.marlfs import MarlfsConfig

        base = MarlfsConfig.paper() if paper else MarlfsConfig("bayesian")
        return _search(trial, replace(base, **changes))

    search.__name__ = name
    return search


bayes_untrained = changed("bayes_untrained", learn=False)

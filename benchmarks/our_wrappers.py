"""Our black-box searches through the public API. Their time includes building the problem."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from benchmarks.harness import Record
from benchmarks.trial import Trial
from benchmarks.wrapper_peers import Search

NO_HURRY = 3600


def _search(trial: Trial, method: Any) -> Record:
    import fsconstraints as fs

    quality = fs.ModelScore(trial.model, "accuracy", trial.cv)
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


def ours(trial: Trial) -> Record:
    return _search(trial, "marlfs")


def paper_preset(trial: Trial) -> Record:
    return _search(trial, "paper")


def our_greedy(trial: Trial) -> Record:
    return _search(trial, "greedy")


def changed(name: str, paper: bool = False, **changes: Any) -> Search:
    """The default agents, or the paper's, with some settings changed."""

    def search(trial: Trial) -> Record:
        from fsconstraints.rl.marlfs import MarlfsConfig

        return _search(trial, replace(MarlfsConfig.paper() if paper else MarlfsConfig(), **changes))

    search.__name__ = name
    return search


ours_untrained = changed("ours_untrained", learn=False)

"""Forest cover type: at most 20 of 54 features, on five untouched stratified 20% test splits.

Every selector sees the training rows only. The wrappers get 100 evaluations, each a 10-tree forest
fitted on two thirds of those rows and scored on the rest. The chosen set is then fitted on all
training rows and scored once on the test rows. The error is the standard error over the splits.
"""

from __future__ import annotations

import warnings

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import our_wrappers, summary, trial
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch
from benchmarks.single_agent import single_agent
from benchmarks.trial import Trial
from benchmarks.wrapper_peers import Search, genetic

MOST, EVALUATIONS, SEARCH_TREES = 20, 100, 10


def all_features(given: Trial) -> Record:
    return {"features": list(given.X.columns)}


def k_best(given: Trial) -> Record:
    from sklearn.feature_selection import SelectKBest

    return {"features": list(SelectKBest(k=MOST).fit(given.X, given.y).get_feature_names_out())}


def mrmr(given: Trial) -> Record:
    from mrmr import mrmr_classif

    return {"features": mrmr_classif(given.X, given.y, K=MOST, n_jobs=1, show_progress=False)}


def lasso(given: Trial) -> Record:
    """The largest coefficients of one L1 regression a class, on standardised columns."""
    from sklearn.feature_selection import SelectFromModel
    from sklearn.linear_model import Lasso
    from sklearn.preprocessing import scale

    selector = SelectFromModel(Lasso(alpha=0.001, precompute=True), max_features=MOST)
    selector.fit(scale(given.X), pd.get_dummies(given.y, dtype=float))
    return {"features": list(given.X.columns[selector.get_support()])}


def rfe(given: Trial) -> Record:
    from sklearn.feature_selection import RFE

    selector = RFE(given.model, n_features_to_select=MOST, step=2).fit(given.X, given.y)
    return {"features": list(selector.get_feature_names_out())}


def _downstream(seed: int) -> dict[str, object]:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    return {
        "Forest": RandomForestClassifier(100, random_state=seed),
        "Tree": DecisionTreeClassifier(random_state=seed),
        "Logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)),
    }


def _job(side: str, cell: Cell, search: Search) -> Job:
    def run(folders: Folders, cell: Cell) -> Record:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.model_selection import StratifiedShuffleSplit

        seed = cell["split"]
        (X, y), test = trial.split(folders, "covertype", 0.8, seed)
        forest = RandomForestClassifier(SEARCH_TREES, random_state=seed)
        cv = StratifiedShuffleSplit(1, test_size=1 / 3, random_state=seed)
        given = Trial(X, y, forest, cv, (1, MOST), EVALUATIONS, seed)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            with stopwatch() as times:
                found = search(given)
            models = _downstream(seed).items()
            scores = {name: given.test(found["features"], test, model) for name, model in models}
        return {**times, **found, "scores": scores}

    run.__name__ = search.__name__
    return Job(side, cell, run)


def jobs(folders: Folders) -> list[Job]:
    peers = (all_features, k_best, mrmr, lasso, rfe, genetic, single_agent)
    agents = our_wrappers.agents, our_wrappers.agents_out_of_bag
    sides = {"peer": peers, "ours": (*agents, our_wrappers.bayes, our_wrappers.paper_preset)}
    return [
        _job(side, cell, search)
        for side, searches in sides.items()
        for search in searches
        for cell in grid(split=range(5))
    ]


def _row(method: str, runs: list[Record], everything: list[Record]) -> summary.Row:
    pairs = summary.paired(runs, everything)
    if not pairs:
        return {}
    lead = [own["scores"]["Forest"] - full["scores"]["Forest"] for own, full in pairs]
    sizes = pd.Series([len(run["features"]) for run in runs])
    means = pd.DataFrame([run["scores"] for run in runs]).mean()
    return {
        "Selector": method,
        "Splits": len(runs),
        "Features": f"{sizes.mean():.1f} ({sizes.min()} to {sizes.max()})",
        **{str(model): f"{mean:.4f}" for model, mean in means.items()},
        "Forest, over all features": summary.mean_and_error(lead),
        "Selecting, CPU s": float(pd.Series([run["cpu"] for run in runs]).mean()),
    }


def report(records: dict[str, list[Record]]) -> list[str]:
    everything = records["all_features"]
    return [summary.table(_row(method, runs, everything) for method, runs in records.items())]

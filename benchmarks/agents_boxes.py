"""The methods on other black boxes than the default quality.

Models are searched on one split of the tables of `agents`, with at most 600 training rows, by three
folds and 40 evaluations: LightGBM by its squared error or Brier score for five features, a
linear model by the same for ten, and nearest neighbours by accuracy or R² under a budget. The same
model and score judge the set on the test rows.
A function is the held-out score of quick trees on a generated table, which the search cannot see.
It gets 100 evaluations for five features.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from benchmarks import agents, default_tables, our_side, pretraining_tables, summary, trial
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

METHODS, EVALUATIONS, MOST_ROWS, FUNCTIONS = ("marlfs", "bayes", "greedy"), 40, 600, 30


def _explained(model: Any, X: Any, y: Any) -> float:
    """The share of the variance that is explained. For classes that is by the Brier score."""
    if not hasattr(model, "predict_proba"):
        return float(model.score(X, y))
    flags = np.asarray(y)[:, None] == model.classes_
    return float(
        1 - np.square(flags - model.predict_proba(X)).sum() / flags.var(axis=0).sum() / len(y)
    )


def models(folders: Folders, cell: Cell) -> Record:
    from lightgbm import LGBMClassifier, LGBMRegressor
    from sklearn.base import clone
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import fsconstraints as fs

    data = default_tables.split(folders, cell["table"], cell["split"])
    X, y, prices = data.X[:MOST_ROWS], data.y[:MOST_ROWS], default_tables.prices(data)
    trees = (LGBMClassifier if data.classes else LGBMRegressor)(
        n_estimators=20, learning_rate=0.15, num_leaves=8, min_child_samples=5, n_jobs=1, verbose=-1
    )
    near = (KNeighborsClassifier if data.classes else KNeighborsRegressor)()
    near = make_pipeline(SimpleImputer(), StandardScaler(), near)
    budget, runs = default_tables.budget_rule(prices), []
    linear = LogisticRegression() if data.classes else Ridge()
    linear = make_pipeline(SimpleImputer(), StandardScaler(), linear)
    cases = {
        "Size 10": (linear, _explained, None, 10),
        "Size 5": (trees, _explained, None, 5),
        "Budget": (near, None, budget, None),
    }
    with our_side.one_core(), warnings.catch_warnings(action="ignore"), stopwatch() as times:
        for case, (model, scoring, rules, size) in cases.items():
            problem = fs.Problem(X, y, rules, prices, fs.ModelScore(model, scoring, 3), n_jobs=1)
            for method in METHODS:
                found = problem.alternatives(1, size, method=method, evaluations=EVALUATIONS)
                own, test = (trial.columns(part, found[0].features) for part in (X, data.X_test))
                fitted = clone(model).fit(own, y)
                score = (scoring or type(fitted).score)(fitted, test, data.y_test)
                runs.append(
                    {"run": method, "case": case, "scored": found.evaluations, "score": score}
                )
    return {**times, "rows": len(y), "runs": runs}


def functions(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs
    from fsconstraints.data.dataset import Dataset
    from fsconstraints.evaluation.quick.rows import quick_scores

    X, y = pretraining_tables.generated(np.random.default_rng([99, cell["table"]]))
    dataset = Dataset(X[:1200], y[:1200], n_jobs=1)
    scores, runs = quick_scores(dataset, None, np.arange(X.shape[1])), []
    problem = fs.Problem.from_function(
        dataset.names, lambda s: scores.fold_scores([s.numbers], 0)[0]
    )
    with our_side.one_core(), stopwatch() as times:
        for method in METHODS:
            found = problem.alternatives(1, 5, method=method)
            score = found[0].quality
            runs.append(
                {"run": method, "case": "Size 5", "scored": found.evaluations, "score": score}
            )
    return {**times, "rows": 1, "runs": runs}


def jobs(folders: Folders) -> list[Job]:
    return [
        *(Job("ours", cell, functions) for cell in grid(split=[0], table=range(FUNCTIONS))),
        *(
            Job("ours", cell, models)
            for cell in grid(split=[0], table=default_tables.names(folders))
        ),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    rows = (
        {"Black box": kind, **agents.lead(agents.tabulated(records[kind])[0], "marlfs", peer)}
        for kind in ("models", "functions")
        if records[kind]
        for peer in METHODS[1:]
    )
    if not records["models"]:
        return [summary.table(rows)]
    scores = agents.tabulated(records["models"])[0]
    leads = scores.rsub(scores["marlfs"], axis=0).drop(columns="marlfs").groupby("case")
    return [summary.table(rows), summary.frame_table(leads.agg(summary.mean_and_error))]

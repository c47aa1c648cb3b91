"""Our scorecards, and a check of their rules that shares no code with the product."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import scorecards_tables as tables
from benchmarks.harness import Cell, Folders, Record, stopwatch

SIGNS = "6 <= count(features) <= 10\npositive(features)\n"
LIMITS = """
forbid where(iv < 0.02 or psi > 0.25)
pvalue(features) <= 0.05
vif(features) <= 3
correlation(features) <= 0.7
"""
REVEALS = {
    "credit_data": "reveals(Age) <= 0.5\nreveals(Marital) <= 0.85",
    "lending_club": "",
    "generated": "reveals(age) <= 0.5\nreveals(sex) <= 0.85",
}
TIGHT = "reveals(age) <= 0.3\nreveals(sex) <= 0.7"
"""Limits that the best sets of most generated tables break."""


def all_rules(folders: Folders, cell: Cell) -> Record:
    """A champion and two challengers. The time runs from the table to their points."""
    return _scorecards(folders, cell, LIMITS + REVEALS[cell["table"].split()[0]], 3)


def tight_limits(folders: Folders, cell: Cell) -> Record:
    return _scorecards(folders, cell, LIMITS + TIGHT, 3)


def signs_only(folders: Folders, cell: Cell) -> Record:
    return _scorecards(folders, cell, "", 1)


def _scorecards(folders: Folders, cell: Cell, more_rules: str, n_sets: int) -> Record:
    import fsconstraints as fs

    _load_kernels()
    X, y = tables.load(folders, cell)
    if cell["table"] == "generated":  # All 10,000 rows are learnt from.
        train = test = np.arange(len(X))
    else:
        train, test = tables.split(y, cell)
    # The real tables have no dates, so a sample of their training rows stands in for recent cases.
    recent = X.iloc[-2000:] if "month" in X else X.iloc[train].sample(1000, random_state=0)
    rules = f"forbid {', '.join(tables.BARRED[cell['table']])}\n{SIGNS}{more_rules}"
    options = {"psi_against": recent, "ignore": list(X.filter(["month"])), "n_jobs": 1}
    X_train, y_train = X.iloc[train], y.iloc[train]
    with stopwatch() as times, warnings.catch_warnings(action="ignore"):
        problem = fs.Problem(X_train, y_train, rules, quality=fs.Linear("woe"), **options)
        result = problem.alternatives(n_sets, tau=0.2)
        models = [problem.model(selection) for selection in result]
        for model in models:
            model.points()
    checked = models if more_rules else []
    return {
        "sizes": [len(selection.features) for selection in result],
        "proven": sum(selection.status == "optimal" for selection in result),
        "broken": [rule for model in checked for rule in broken(model, X_train, y_train, recent)],
        "gini": models and tables.gini(y.iloc[test], models[0].predict_proba(X.iloc[test])[:, 1]),
        **times,
    }


def broken(model: Any, X: pd.DataFrame, y: pd.Series[int], recent: pd.DataFrame) -> Iterator[str]:
    """The rules that fail when statsmodels and pandas measure them on the model's columns."""
    import statsmodels.api as sm
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    coded, later = model.transform(X), model.transform(recent)
    design = sm.add_constant(coded)
    fit, correlations = sm.Logit(y, design).fit(disp=False), coded.corr().abs()
    for place, name in enumerate(coded.columns, 1):
        counts = pd.crosstab(coded[name], y)
        before, after = coded[name].value_counts(), later[name].value_counts()
        steps = np.diff(coded[name][X[name].dropna().sort_values().index])
        holds = {
            "sign": fit.params[name] > 0,
            "pvalue": fit.pvalues[name] <= 0.05,
            "vif": variance_inflation_factor(design.to_numpy(), place) <= 3,
            "correlation": correlations[name].drop(name).max() <= 0.7,
            "iv": _divergence(counts[0], counts[1]) >= 0.02,
            "psi": _divergence(before, after.reindex(before.index, fill_value=0)) <= 0.25,
            "monotone": X[name].dtype.kind not in "if" or steps.min() >= 0 or steps.max() <= 0,
        }
        yield from (f"{rule} of {name}" for rule, held in holds.items() if not held)


def _divergence(first: pd.Series[int], second: pd.Series[int]) -> float:
    a, b = (counts.clip(lower=0.5) / counts.sum() for counts in (first, second))
    return float(((a - b) * np.log(a / b)).sum())


@functools.cache
def _load_kernels() -> None:
    import fsconstraints as fs

    X, y = tables.applicants(600, 0, 4)
    rules = LIMITS + REVEALS["generated"]
    fs.Problem(X, y, rules, quality=fs.Linear("woe"), time="month").best(2)

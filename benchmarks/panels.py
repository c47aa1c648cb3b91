"""Prognostic panels: held-out concordance at equal cost, beside forward Cox and lasso Cox.

Each of the repeated splits holds out 30% of the rows. Our panel at a budget is the dearest point
of the frontier that is within it. A lead is a mean of paired differences, with its standard error.
"""

from __future__ import annotations

import numpy as np

from benchmarks import panels_peers, summary
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch
from benchmarks.panels_tables import BUDGETS, Cohort

SPLITS = {"pbc": range(200, 240), "rotterdam": range(200, 212)}
"""Lower seeds were spent on choosing among the settings below."""
DEFAULT = "Ours, logs, AIC"
QUALITIES = {
    DEFAULT: ("log", "aic"),
    "Ours, splines, BIC": ("spline", "bic"),
    "Ours, plain, BIC": ("plain", "bic"),
}


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    cohort, variants = Cohort.of(folders, cell), {}
    rules = f"require {', '.join(cohort.forced)}\nbudget: sum(price) + sum(fee, by(sample)) <= 100"
    y, unseen = fs.Survival(cohort.time, cohort.event), cohort.X[cohort.held_out]
    with stopwatch() as times:
        for name, settings in QUALITIES.items():
            quality = fs.Linear(*settings)
            problem = fs.Problem(
                cohort.X, y, rules, cohort.tests, quality, holdout=cohort.held_out, n_jobs=1
            )
            points = problem.frontier("budget")
            panels = [[p for p in points if p.cost <= budget][-1] for budget in cohort.budgets]
            variants[name] = [
                cohort.outcome(panel.features, problem.model(panel).predict(unseen))
                for panel in panels
            ]
    return {**times, "variants": variants}


def jobs(folders: Folders) -> list[Job]:
    cells = [cell for name in SPLITS for cell in grid(table=[name], seed=SPLITS[name])]
    methods = [("peer", panels_peers.forward), ("peer", panels_peers.lasso), ("ours", ours)]
    return [Job(side, cell, method) for side, method in methods for cell in cells]


def report(records: dict[str, list[Record]]) -> list[str]:
    return [_table(name, records) for name in SPLITS]


def _table(name: str, records: dict[str, list[Record]]) -> str:
    found: dict[str, dict[int, list[Record]]] = {}
    for method in ("ours", "forward", "lasso"):
        for record in summary.where(records[method], table=name):
            for variant, panels in record["variants"].items():
                assert all(p["cost"] <= b for p, b in zip(panels, BUDGETS[name], strict=True))
                found.setdefault(variant, {})[record["cell"]["seed"]] = panels
    rows = []
    for variant, by_seed in found.items():
        scores, costs = (_values(by_seed, sorted(by_seed), key) for key in ("concordance", "cost"))
        lead = ""
        if variant != DEFAULT and by_seed.keys() == found.get(DEFAULT, {}).keys():
            leads = (_values(found[DEFAULT], sorted(by_seed), "concordance") - scores).mean(axis=1)
            lead = summary.mean_and_error(leads)
        means = (f"{score:.3f}" for score in scores.mean(axis=0))
        rows.append([variant, *means, f"{costs.mean():.0f}", lead])
    budgets = [f"Budget {BUDGETS[name][0]}", *map(str, BUDGETS[name][1:])]
    headings = [name, *budgets, "Mean cost", "Lead of the first row"]
    return summary.table(dict(zip(headings, row, strict=True)) for row in rows)


def _values(by_seed: dict[int, list[Record]], seeds: list[int], key: str) -> np.ndarray:
    return np.array([[panel[key] for panel in by_seed[seed]] for seed in seeds])

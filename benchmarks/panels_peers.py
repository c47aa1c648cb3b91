"""Forward Cox and lasso Cox by scikit-survival, each kept within a budget.

Gaps get the training median, categories get flags, and all columns are standardised.
"""

from __future__ import annotations

import functools
import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import Cell, Folders, Record, stopwatch
from benchmarks.panels_tables import Cohort
from fsconstraints.core.arrays import Floats
from fsconstraints.evaluation.concordance import concordance


class _Coded:
    """A cohort as scikit-survival takes it. `owners` has the test of each column."""

    def __init__(self, cohort: Cohort) -> None:
        from sksurv.util import Surv

        flags = pd.get_dummies(cohort.X, prefix_sep="=", drop_first=True).astype(float)
        flags = flags.fillna(flags[~cohort.held_out].median())
        flags = (flags - flags[~cohort.held_out].mean()) / flags[~cohort.held_out].std()
        self.owners = np.array([str(name).partition("=")[0] for name in flags])
        self.X, self.test = flags[~cohort.held_out].to_numpy(), flags[cohort.held_out].to_numpy()
        self.y = Surv.from_arrays(cohort.event[~cohort.held_out], cohort.time[~cohort.held_out])


def _log_likelihood(risks: Floats, y: Any) -> float:
    """Breslow's partial likelihood, which is what scikit-survival maximises by default."""
    order = np.argsort(-y["time"])
    last_tied = np.searchsorted(-y["time"][order], -y["time"], side="right") - 1
    at_risk = np.logaddexp.accumulate(risks[order])[last_tied]
    return float((risks - at_risk)[y["event"]].sum())


def forward(folders: Folders, cell: Cell) -> Record:
    """Adds the affordable test that lowers AIC or BIC most, outright or for its extra cost."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    cohort = Cohort.of(folders, cell)
    coded = _Coded(cohort)

    @functools.cache
    def fit(panel: frozenset[str]) -> tuple[float, int, Floats]:
        used = np.isin(coded.owners, list(panel))
        beta = CoxPHSurvivalAnalysis().fit(coded.X[:, used], coded.y).coef_
        deviance = -2 * _log_likelihood(coded.X[:, used] @ beta, coded.y)
        return deviance, len(beta), coded.test[:, used] @ beta

    def grown(budget: int, charge: float, by_cost: bool) -> dict[str, object]:
        panel = frozenset(cohort.forced)
        while True:
            (deviance, width, risks), worth = fit(panel), {}
            for wider in (panel | {test} for test in cohort.tests.index if test not in panel):
                if (cost := cohort.cost(wider)) <= budget:
                    fall = deviance - fit(wider)[0] - charge * (fit(wider)[1] - width)
                    worth[wider] = fall / max(cost - cohort.cost(panel), 1) if by_cost else fall
            if max(worth.values(), default=0) <= 0:
                return cohort.outcome(panel, risks)
            panel = max(worth, key=worth.__getitem__)

    charges = {"AIC": 2.0, "BIC": math.log(coded.y["event"].sum())}
    with stopwatch() as times:
        variants = {
            f"Forward, {name}{' for its cost' * by_cost}": [
                grown(budget, charge, by_cost) for budget in cohort.budgets
            ]
            for name, charge in charges.items()
            for by_cost in (False, True)
        }
    return {**times, "variants": variants}


def lasso(folders: Folders, cell: Cell) -> Record:
    """Of the affordable points of the path, the one with the best cross-validated concordance."""
    cohort = Cohort.of(folders, cell)
    coded = _Coded(cohort)
    alone = np.array([cohort.cost([test]) for test in coded.owners], float)
    with stopwatch() as times, warnings.catch_warnings(action="ignore", category=UserWarning):
        variants = {
            "Lasso": _along_path(cohort, coded, np.sign(alone)),
            "Lasso, penalty by price": _along_path(cohort, coded, alone),
        }
    return {**times, "variants": variants}


def _along_path(cohort: Cohort, coded: _Coded, penalties: Floats) -> list[dict[str, object]]:
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    model = functools.partial(CoxnetSurvivalAnalysis, l1_ratio=1, penalty_factor=penalties)
    X, y, path = coded.X, coded.y, model(n_alphas=200).fit(coded.X, coded.y)
    scores = np.zeros(len(path.alphas_))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        betas = model(alphas=path.alphas_).fit(X[train], y[train]).coef_
        betas = np.pad(betas, [(0, 0), (0, len(scores) - betas.shape[1])], "edge")
        time, event = (np.ascontiguousarray(y[name][test]) for name in ("time", "event"))
        scores += [concordance(time, event, X[test] @ beta, None) for beta in betas.T]
    panels = [{*cohort.forced, *coded.owners[beta != 0].tolist()} for beta in path.coef_.T]
    costs = np.array([cohort.cost(panel) for panel in panels])
    best = (np.where(costs <= budget, scores, -np.inf).argmax() for budget in cohort.budgets)
    return [cohort.outcome(panels[k], coded.test @ path.coef_[:, k]) for k in best]

"""Forward Cox and lasso Cox, each kept within a budget.

Gaps get the training median, categories get flags, and all columns are standardised. The lasso is
scikit-survival's. Forward selection uses this package's Cox fits, which match those of statsmodels.
"""

from __future__ import annotations

import functools
import itertools
import math
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import Cell, Folders, Record, stopwatch
from benchmarks.panels_tables import Cohort

if TYPE_CHECKING:
    from fsconstraints.core.arrays import Flags, Floats

    Cox = Callable[[frozenset[str]], tuple[float, int, Floats]]


class _Coded:
    """A cohort as scikit-survival takes it. `owners` has the test of each column.

    With `logged`, a skewed number is replaced by its logarithm, as an analyst would do.
    """

    def __init__(self, cohort: Cohort, logged: bool = False) -> None:
        from sksurv.util import Surv

        from fsconstraints.data.table import Table
        from fsconstraints.data.target import Target
        from fsconstraints.evaluation.linear.model import LinearModels

        flags = pd.get_dummies(cohort.X, prefix_sep="=", drop_first=True).astype(float)
        skewed = (
            (flags[~cohort.held_out].skew() > 1)
            & (flags.min() >= 0)
            & (flags.nunique() > 10)
            & logged
        )
        flags.loc[:, skewed] = np.log(flags.loc[:, skewed] + (flags.loc[:, skewed].min() == 0))
        flags = flags.fillna(flags[~cohort.held_out].median())
        flags = (flags - flags[~cohort.held_out].mean()) / flags[~cohort.held_out].std()
        self.owners = np.array([str(name).partition("=")[0] for name in flags])
        self.X, self.test = flags[~cohort.held_out].to_numpy(), flags[cohort.held_out].to_numpy()
        self.y = Surv.from_arrays(cohort.event[~cohort.held_out], cohort.time[~cohort.held_out])
        table = Table(list(self.X.T), np.zeros(len(self.owners), np.int64), len(self.X))
        target = Target(np.zeros(len(self.X)), times=self.y["time"], events=self.y["event"])
        self._models = LinearModels.of(table, target, np.arange(len(self.owners)), None)

    def cox(self, panel: frozenset[str]) -> tuple[float, int, Floats]:
        """A panel's deviance, its number of coefficients, and the risks of the held-out rows."""
        fit = self._models.fit(np.flatnonzero(np.isin(self.owners, list(panel))))
        scales = self._models.coding.spreads * self._models.coding.units
        beta = fit.coefficients[:, 0] / scales[fit.columns]
        return 2 * fit.loss, len(beta), self.test[:, fit.columns] @ beta


def forward(folders: Folders, cell: Cell) -> Record:
    """Adds the affordable test that lowers AIC or BIC most, outright or for its extra cost."""
    cohort, variants = Cohort.of(folders, cell), {}
    charges = {"AIC": 2.0, "BIC": math.log(cohort.event[~cohort.held_out].sum())}
    with stopwatch() as times:
        for logged in (False, True):
            fit = functools.cache(_Coded(cohort, logged).cox)
            for name, by_cost in itertools.product(charges, (False, True)):
                variants[f"Forward, {name}{' for its cost' * by_cost}{', logs' * logged}"] = [
                    _grown(cohort, fit, budget, charges[name], by_cost) for budget in cohort.budgets
                ]
    return {**times, "variants": variants}


def _grown(cohort: Cohort, fit: Cox, budget: int, charge: float, by_cost: bool) -> Record:
    panel = frozenset(cohort.forced)
    while True:
        (deviance, width, risks), spent, worth = fit(panel), cohort.cost(panel), {}
        for wider in (panel | {test} for test in cohort.tests.index if test not in panel):
            if (cost := cohort.cost(wider)) <= budget:
                fall = deviance - fit(wider)[0] - charge * (fit(wider)[1] - width)
                worth[wider] = fall / max(cost - spent, 1) if by_cost else fall
        if max(worth.values(), default=0) <= 0:
            return cohort.outcome(panel, risks)
        panel = max(worth, key=worth.__getitem__)


def lasso(folders: Folders, cell: Cell) -> Record:
    """Of the affordable points of the path, the one with the best cross-validated concordance.

    Tests that alone exceed the budget take no part. Each panel is also refitted without a penalty.
    """
    cohort, variants = Cohort.of(folders, cell), defaultdict(list)
    with stopwatch() as times, warnings.catch_warnings(action="ignore", category=UserWarning):
        for logged, by_price in itertools.product((False, True), repeat=2):
            coded = _Coded(cohort, logged)
            name = f"Lasso{' by price' * by_price}{', logs' * logged}"
            alone = np.array([cohort.cost([test]) for test in coded.owners], float)
            penalties = alone if by_price else np.sign(alone)
            for budget in cohort.budgets:
                panel, risks = _along_path(cohort, coded, penalties, alone <= budget, budget)
                variants[name].append(cohort.outcome(panel, risks))
                variants[f"{name}, refitted"].append(cohort.outcome(panel, coded.cox(panel)[2]))
    return {**times, "variants": variants}


def _along_path(
    cohort: Cohort, coded: _Coded, penalties: Floats, used: Flags, budget: int
) -> tuple[frozenset[str], Floats]:
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    from fsconstraints.evaluation.concordance import concordance

    model = functools.partial(CoxnetSurvivalAnalysis, l1_ratio=1, penalty_factor=penalties[used])
    X, y, owners = coded.X[:, used], coded.y, coded.owners[used]
    path = model().fit(X, y)
    scores = np.zeros(len(path.alphas_))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y["event"]):
        betas = model(alphas=path.alphas_).fit(X[train], y[train]).coef_
        betas = np.pad(betas, [(0, 0), (0, len(scores) - betas.shape[1])], "edge")
        time, event = (np.ascontiguousarray(y[name][test]) for name in ("time", "event"))
        scores += [concordance(time, event, X[test] @ beta, None) for beta in betas.T]
    panels = [frozenset([*cohort.forced, *owners[beta != 0].tolist()]) for beta in path.coef_.T]
    costs = {panel: cohort.cost(panel) for panel in set(panels)}
    best = np.where([costs[panel] <= budget for panel in panels], scores, -np.inf).argmax()
    return panels[best], coded.test[:, used] @ path.coef_[:, best]

"""Ten features by the quality `gain` against SelectKBest and mrmr-selection, on held-out rows.

Each PMLB table, without its identifier and leaking columns, is split 70/30 three times. Every
method chooses on the training rows. The same default LightGBM is fitted on its choice and scored
by ROC AUC on the rest. Differences are between table means; the error is their standard error.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial, wraps

import pandas as pd

from benchmarks import our_side, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

SIZE = 10
Selector = Callable[[pd.DataFrame, pd.Series], list[str]]


def ours(X: pd.DataFrame, y: pd.Series) -> list[str]:
    import fsconstraints as fs

    return list(fs.Problem(X, y, quality="gain").best(size=SIZE).features)


def kbest_f_classif(X: pd.DataFrame, y: pd.Series) -> list[str]:
    from sklearn.feature_selection import SelectKBest, f_classif

    return list(SelectKBest(f_classif, k=SIZE).fit(X, y).get_feature_names_out())


def kbest_mutual_info(X: pd.DataFrame, y: pd.Series) -> list[str]:
    from sklearn.feature_selection import SelectKBest, mutual_info_classif

    score = partial(mutual_info_classif, random_state=0)
    return list(SelectKBest(score, k=SIZE).fit(X, y).get_feature_names_out())


def mrmr_selection(X: pd.DataFrame, y: pd.Series) -> list[str]:
    from mrmr import mrmr_classif

    return list(mrmr_classif(X, y, K=SIZE, n_jobs=1, show_progress=False))


def all_features(X: pd.DataFrame, y: pd.Series) -> list[str]:
    return list(X.columns)


def _scored(select: Selector) -> Callable[[Folders, Cell], Record]:
    @wraps(select)
    def run(folders: Folders, cell: Cell) -> Record:
        from lightgbm import LGBMClassifier
        from sklearn.metrics import roc_auc_score
        from sklearn.model_selection import train_test_split

        X, y = tables.read_clean(folders, f"pmlb/{cell['table']}")
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, test_size=0.3, stratify=y, random_state=cell["split"]
        )
        with our_side.one_core(), warnings.catch_warnings(action="ignore"):
            with stopwatch() as times:
                chosen = select(X_train, y_train)
            keep = X.columns.isin(chosen)
            model = LGBMClassifier(random_state=0, n_jobs=1, verbose=-1)
            model.fit(X_train.to_numpy()[:, keep], y_train)
            auc = roc_auc_score(y_test, model.predict(X_test.to_numpy()[:, keep], raw_score=True))
        return {**times, "features": chosen, "auc": float(auc)}

    return run


def jobs(folders: Folders) -> list[Job]:
    return [
        Job("ours" if select is ours else "peer", cell, _scored(select))
        for select in (ours, kbest_f_classif, kbest_mutual_info, mrmr_selection, all_features)
        for cell in grid(table=tables.pmlb_names(folders), split=range(3))
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    aucs = {
        method: {(run["cell"]["table"], run["cell"]["split"]): run["auc"] for run in runs}
        for method, runs in records.items()
    }
    if "ours" not in aucs:
        return [summary.table([])]
    means = pd.DataFrame(aucs).dropna().groupby(level=0).mean()
    gametes = means.index.str.startswith("GAMETES")
    rows = []
    for method in means:
        row = {"Method": method, "Tables": len(means), "Mean AUC": f"{means[method].mean():.4f}"}
        if method != "ours":
            lead = means["ours"] - means[method]
            row |= {
                "Our lead": summary.mean_and_error(lead),
                "Without the GAMETES tables": f"{lead[~gametes].mean():+.4f}",
                "Won, lost": summary.won_and_lost(lead),
                "Our worst table": f"{lead.min():+.4f} ({lead.idxmin()!s})",
            }
        rows.append(row)
    return [summary.table(rows)]

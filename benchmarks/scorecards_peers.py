"""Scorecards by optbinning and toad, with each number of characteristics from 6 to 10."""

from __future__ import annotations

import math
import warnings

import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import scorecards_tables as tables
from benchmarks.harness import Cell, Folders, Record, stopwatch
from benchmarks.scorecards_tables import SIZES

Rows = tuple[pd.DataFrame, "pd.Series[int]"]


def optbinning(folders: Folders, cell: Cell) -> Record:
    """`Scorecard` with its default bins, on the characteristics of highest information value."""
    from optbinning import BinningProcess, Scorecard

    (X, y), (X_test, y_test) = _rows(folders, cell)
    texts, ginis = list(X.select_dtypes(object)), {}
    with stopwatch() as times:
        for size in SIZES:
            top = {"iv": {"strategy": "highest", "top": size}}
            process = BinningProcess(list(X), categorical_variables=texts, selection_criteria=top)
            card = Scorecard(process, LogisticRegression(max_iter=1000))
            card.fit(X, y, metric_missing="empirical")
            ginis[size] = tables.gini(y_test, card.predict_proba(X_test)[:, 1])
    return {"ginis": ginis, **times}


def toad(folders: Folders, cell: Cell) -> Record:
    """The steps of its tutorial. Its backward search then cuts the choice down to each size."""
    import toad

    (X, y), (X_test, y_test) = _rows(folders, cell)
    gaps = dict.fromkeys(X.select_dtypes(object), "(missing)")
    X, X_test, ginis = X.fillna(gaps), X_test.fillna(gaps), {}
    with stopwatch() as times, warnings.catch_warnings(action="ignore"):
        combiner, woe = toad.transform.Combiner(), toad.transform.WOETransformer()
        combiner.fit(X, y, method="chi", min_samples=0.05, empty_separate=True)
        coded = woe.fit_transform(combiner.transform(X), y)
        coded_test = woe.transform(combiner.transform(X_test))
        chosen = toad.selection.stepwise(coded, y, direction="both", intercept=True)
        for size in SIZES:
            kept = chosen if chosen.shape[1] >= size else coded
            if extra := kept.shape[1] - size:
                # It drops one more than `max_iter`, and takes 0 to mean no limit.
                limits = {"p_remove": -math.inf, "max_iter": extra - 0.5}
                kept = toad.selection.stepwise(
                    kept, y, direction="backward", intercept=True, **limits
                )
            assert kept.shape[1] == size
            model = LogisticRegression(max_iter=1000).fit(kept, y)
            ginis[size] = tables.gini(y_test, model.predict_proba(coded_test[list(kept)])[:, 1])
    return {"ginis": ginis, **times}


def _rows(folders: Folders, cell: Cell) -> list[Rows]:
    X, y = tables.load(folders, cell)
    X = X.drop(columns=tables.BARRED.get(cell["table"], []))
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))
    parts = tables.split(y, cell)
    return [(X.iloc[at].reset_index(drop=True), y.iloc[at].reset_index(drop=True)) for at in parts]

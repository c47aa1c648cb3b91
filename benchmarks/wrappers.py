"""Wrappers for ten features: forward selection, and the others with a fifth of its evaluations.

Each table is split three times into at most 1,000 training rows and at most 3,000 held-out ones.
Every search scores by the accuracy of one model on the same three folds of the training rows.
Its set is then scored again on those folds (validation) and on the held-out rows. A lead is the
mean over the tables of the difference between table means; the error is its standard error.
"""

from __future__ import annotations

import warnings
from functools import cache

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import our_wrappers, summary, trial
from benchmarks import wrapper_peers as peers
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch
from benchmarks.wrapper_peers import Search

TUNING = ("pmlb/spambase", "pmlb/ionosphere", "pmlb/clean1", "wide/madelon")
REPORTED = ("pmlb/sonar", "pmlb/chess", "pmlb/tokyo1", "covertype", "pmlb/spectf", "pmlb/coil2000")
CONFIRMED = ("pmlb/sonar", "pmlb/tokyo1")
SEEDS = range(3)
TIE = 1e-9


@cache
def _warm_up(search: Search, model: str) -> None:
    search(trial.practice(trial.model(model)))


def job(side: str, cell: Cell, search: Search) -> Job:
    """Times the search alone, then scores its set in the same way as everyone's."""

    def run(folders: Folders, cell: Cell) -> Record:
        given, held_out = trial.of_cell(folders, cell)
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            _warm_up(search, cell["model"])
            with stopwatch() as times:
                found = search(given)
            return {
                **times,
                **found,
                "validation": given.validate(found["features"]),
                "held_out": given.test(found["features"], held_out, given.model),
            }

    run.__name__ = search.__name__
    return Job(side, cell, run)


def jobs(folders: Folders) -> list[Job]:
    """The main comparison comes first, and a whole seed before the next."""
    cells = grid(seed=SEEDS, table=REPORTED + TUNING, model=["neighbours"])
    both = cells + grid(seed=SEEDS, table=CONFIRMED, model=["lightgbm"])
    others = (peers.genetic, peers.alfese_greedy, peers.random_sets)
    variants = (our_wrappers.bayes_untrained, our_wrappers.paper_preset, our_wrappers.our_greedy)
    return [
        *(job("peer", cell, peers.forward) for cell in both),
        *(job("peer", cell, search) for cell in cells for search in others),
        *(job("ours", cell, our_wrappers.bayes) for cell in both),
        *(job("ours", cell, search) for cell in cells for search in variants),
    ]


def _means(pairs: list[summary.Pair]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each side's means by table, over the cells that both have."""
    names = pd.Series([own["cell"]["table"] for own, _ in pairs])
    own, other = (
        pd.DataFrame(side).groupby(names, sort=False).mean(numeric_only=True)
        for side in zip(*pairs, strict=True)
    )
    return own, other


def lead(method: str, pairs: list[summary.Pair]) -> summary.Row:
    """How far the first of each pair is ahead of the second, which is `method`."""
    if not pairs:
        return {}
    own, other = _means(pairs)
    row = {"Method": method, "Runs": len(pairs)}
    for score, title in (("validation", "Validation"), ("held_out", "Held out")):
        ahead = own[score] - other[score]
        won, lost = (ahead > TIE).sum(), (ahead < -TIE).sum()
        row |= {
            title: f"{other[score].mean():.4f}",
            f"Our lead, {title.lower()}": summary.mean_and_error(ahead),
            f"Won-tied-lost, {title.lower()}": f"{won}-{len(ahead) - won - lost}-{lost}",
        }
    return row


def _against_forward(pairs: list[summary.Pair]) -> str:
    if not pairs:
        return summary.table([])
    own, other = _means(pairs)
    return summary.table(
        {
            "Table": name,
            "Evaluations, ours / forward": "{evaluations:.0f}".format(**mine)
            + " / {evaluations:,.0f}".format(**theirs),
            "Validation": f"{mine['validation']:.4f} / {theirs['validation']:.4f}",
            "Held out": f"{mine['held_out']:.4f} / {theirs['held_out']:.4f}",
            "CPU, s": f"{mine['cpu']:.1f} / {theirs['cpu']:.1f}",
            "Share of its CPU time": f"{mine['cpu'] / theirs['cpu']:.2f}",
            "Of its wall time": f"{mine['wall'] / theirs['wall']:.2f}",
        }
        for (name, mine), (_, theirs) in zip(own.iterrows(), other.iterrows(), strict=True)
    )


def report(records: dict[str, list[Record]]) -> list[str]:
    parts = []
    for title, model, names in (
        ("Nearest neighbours, the reported tables", "neighbours", REPORTED),
        ("Nearest neighbours, the tuning tables", "neighbours", TUNING),
        ("LightGBM", "lightgbm", CONFIRMED),
    ):
        runs = summary.where(records["bayes"], model=model)
        own = [run for run in runs if run["cell"]["table"] in names]
        pairs = {method: summary.paired(own, runs) for method, runs in records.items()}
        leads = summary.table(lead(method, found) for method, found in pairs.items())
        parts += [f"### {title}", _against_forward(pairs.get("forward", [])), leads]
    return parts

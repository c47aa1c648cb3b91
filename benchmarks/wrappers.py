"""Wrappers for ten features, against forward selection and each other."""

from __future__ import annotations

import warnings
from functools import cache

from threadpoolctl import threadpool_limits

from benchmarks import trial
from benchmarks import wrapper_peers as peers
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch
from benchmarks.wrapper_peers import Search

TUNING = ("pmlb/spambase", "pmlb/ionosphere", "pmlb/clean1", "wide/madelon")
REPORTED = ("pmlb/sonar", "pmlb/chess", "pmlb/tokyo1", "covertype", "pmlb/spectf", "pmlb/coil2000")
CONFIRMED = ("pmlb/sonar", "pmlb/tokyo1")
SEEDS = range(3)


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
    return [
        *(job("peer", cell, peers.forward) for cell in both),
        *(job("peer", cell, search) for cell in cells for search in others),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    return []

"""Two survival tables with made-up prices, and the splits and scores that every method shares."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks import tables
from benchmarks.harness import Cell, Folders

if TYPE_CHECKING:
    from fsconstraints.core.arrays import Flags, Floats

FEES = {
    "record": 0,
    "examination": 30,
    "blood": 10,
    "urine": 15,
    "biopsy": 300,
    "chart": 10,
    "imaging": 80,
    "pathology": 100,
    "surgery": 250,
    "receptors": 60,
}
"""What each sample costs, once, however many tests use it."""
PRICES = {
    "pbc": {
        "record": {"age": 0, "sex": 0},
        "examination": {"ascites": 0, "hepato": 0, "spiders": 0, "edema": 0},
        "blood": {"bili": 5, "albumin": 5, "alk.phos": 5, "ast": 5}
        | {"chol": 6, "trig": 6, "platelet": 7, "protime": 8},
        "urine": {"copper": 25},
        "biopsy": {"stage": 100},
    },
    "rotterdam": {
        "record": {"age": 0, "meno": 0},
        "chart": {"year": 5, "hormon": 5, "chemo": 5},
        "imaging": {"size": 0},
        "pathology": {"grade": 40},
        "surgery": {"nodes": 0},
        "receptors": {"pgr": 30, "er": 30},
    },
}
"""The tests of `record` are forced in. All Rotterdam's patients are women, so it has no sex."""
BUDGETS = {"pbc": (20, 40, 80, 150, 500), "rotterdam": (100, 200, 350, 500, 650)}
_OUTCOMES = {"pbc": ("time", "status", 2), "rotterdam": ("dtime", "death", 1)}


@dataclass(frozen=True)
class Cohort:
    """One table with one split of its rows."""

    X: pd.DataFrame
    time: Floats
    event: Flags
    held_out: Flags
    tests: pd.DataFrame
    """The sample, price and fee of each column."""
    forced: list[str]
    budgets: tuple[int, ...]

    @classmethod
    def of(cls, folders: Folders, cell: Cell) -> Cohort:
        name, (time, status, code) = cell["table"], _OUTCOMES[cell["table"]]
        table = tables.frame(folders, f"survival/{name}")
        rows = [(t, s, p, FEES[s]) for s, own in PRICES[name].items() for t, p in own.items()]
        tests = pd.DataFrame(rows, columns=["test", "sample", "price", "fee"]).set_index("test")
        event, numbers = (table[status] == code).to_numpy(), np.arange(len(table))
        _, test = train_test_split(
            numbers, test_size=0.3, stratify=event, random_state=cell["seed"]
        )
        return cls(
            table[list(tests.index)], table[time].to_numpy(float), event, np.isin(numbers, test),
            tests, list(PRICES[name]["record"]), BUDGETS[name],
        )  # fmt: skip

    def cost(self, panel: Iterable[str]) -> int:
        own = [self._entries[test] for test in panel]
        return int(sum(price for _, price in own) + sum(FEES[each] for each in dict(own)))

    @functools.cached_property
    def _entries(self) -> dict[str, tuple[str, int]]:
        return {test: (sample, price) for test, sample, price, _ in self.tests.itertuples()}

    def outcome(self, panel: Iterable[str], risks: Floats) -> dict[str, object]:
        """A panel's record, from its risk score for each held-out row."""
        from fsconstraints.evaluation.concordance import concordance

        score = concordance(self.time[self.held_out], self.event[self.held_out], risks, None)
        return {"panel": sorted(panel), "cost": self.cost(panel), "concordance": score}

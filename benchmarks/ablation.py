"""The agents' states, rewards and replay, changed one at a time on three small tables.

The protocol is that of `wrappers`. A lead is that of the unchanged configuration over the row.
"""

from __future__ import annotations

from typing import Any

from benchmarks import summary, wrappers
from benchmarks.harness import Folders, Job, Record, grid
from benchmarks.our_wrappers import changed

TABLES = ("pmlb/ionosphere", "pmlb/sonar", "pmlb/tokyo1")
ALL_STATES = ("statistics", "autoencoder", "graph")
CHANGES: dict[str, dict[str, dict[str, Any]]] = {
    "bayes": {
        "unchanged": {},
        **{f"{state} state": {"states": (state,)} for state in ALL_STATES},
        "all three states": {"states": ALL_STATES},
        "relevance and redundancy rewarded": {"relevance": 1.0, "redundancy": 1.0},
        "GMM replay": {"replay": "gmm"},
        "no priors": {"priors": False},
    },
    "paper": {
        "unchanged": {},
        **{f"{state} state": {"states": (state,)} for state in ALL_STATES[1:]},
        "only accuracy rewarded": {"relevance": 0.0, "redundancy": 0.0},
        "plain replay": {"replay": "plain"},
    },
}


def jobs(folders: Folders) -> list[Job]:
    searches = [
        changed(f"{base}: {name}", base == "paper", **changes)
        for base, variants in CHANGES.items()
        for name, changes in variants.items()
    ]
    cells = grid(seed=wrappers.SEEDS, table=TABLES, model=["neighbours"])
    return [wrappers.job("ours", cell, search) for cell in cells for search in searches]


def report(records: dict[str, list[Record]]) -> list[str]:
    return [
        summary.table(
            wrappers.lead(
                f"{base}: {name}",
                summary.paired(records[f"{base}: unchanged"], records[f"{base}: {name}"]),
            )
            for name in variants
        )
        for base, variants in CHANGES.items()
    ]

"""The best sum of `mi` over 2 to 6 sets at once, against alfese, on tables outside PMLB.

The cells are drawn at random from sets of 5 or 10 and tau 0.2 to 1.0. Both sides search the
numbers that alfese computed from at most 2,500 rows, on one core. alfese is capped at 30 s and
counted at the cap.
"""

from __future__ import annotations

from benchmarks import alfese_side, default_tables, summary, verdict
from benchmarks.harness import Folders, Job, Record, draw, grid
from benchmarks.simultaneous import peer, same_numbers

TABLES = (*default_tables.OTHER_TABLES, "credit/credit_data", "wide/madelon")


def jobs(folders: Folders) -> list[Job]:
    cells = grid(
        table=TABLES,
        size=(5, 10),
        sets=range(2, 7),
        tau=(0.2, 0.4, 0.6, 0.8, 1.0),
        quality=["mi"],
        search=["sum"],
    )
    cells = draw(cells, 60, "sums")
    scored = [cell for cell in cells if alfese_side.scores_path(folders, cell).exists()]
    return [
        *(Job("peer", cell, peer) for cell in cells),
        *(Job("ours", cell, same_numbers) for cell in scored),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    work, pairs = "`mi`, sum", summary.paired(records["same_numbers"], records["peer"])
    return [
        summary.table([summary.speed(work, pairs)]),
        summary.agreement({work: pairs}, verdict.of_alternatives),
    ]

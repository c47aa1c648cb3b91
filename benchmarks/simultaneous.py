"""Simultaneous alternatives against alfese: 2 to 6 sets, tau 0.2 to 1.0, on the PMLB tables.

alfese runs the first cells of each random draw, capped at 30 s and counted at the cap; we search
the same numbers under the same cap. The proven shares come from the whole draws, with our own
qualities, a 10 s limit and the scoring included in the time. Both sides have one core.
"""

from __future__ import annotations

from benchmarks import alfese_side, our_side, summary, tables, verdict
from benchmarks.harness import Cell, Folders, Job, Record, draw, grid

CAP, MARK = 30, 10
DRAWS = (  # size, quality, search, our cells, the peer's cells
    (5, "mi", "sum", 300, 25),
    (5, "mi", "min", 300, 25),
    (5, "mrmr", "sum", 300, 13),
    (5, "mrmr", "min", 300, 12),
    (10, "mi", "sum", 10, 2),
    (10, "mi", "min", 10, 2),
    (10, "mrmr", "sum", 10, 1),
    (10, "mrmr", "min", 10, 1),
)
ROWS: dict[str, Cell] = {
    "`mrmr`, sum and minimum": {"size": 5, "quality": "mrmr"},
    "`mi`, sum": {"size": 5, "quality": "mi", "search": "sum"},
    "`mi`, minimum": {"size": 5, "quality": "mi", "search": "min"},
    "Size 10, all four": {"size": 10},
}


def peer(folders: Folders, cell: Cell) -> Record:
    return alfese_side.search(folders, cell, CAP)


def same_numbers(folders: Folders, cell: Cell) -> Record:
    return our_side.from_alfese_scores(folders, cell, CAP)


def own_numbers(folders: Folders, cell: Cell) -> Record:
    return our_side.from_table(folders, cell, MARK)


def jobs(folders: Folders) -> list[Job]:
    shared, every = [], []
    for size, quality, search, ours, theirs in DRAWS:
        cells = grid(
            table=tables.pmlb_names(folders),
            size=[size],
            sets=range(2, 7),
            tau=(0.2, 0.4, 0.6, 0.8, 1.0),
            quality=[quality],
            search=[search],
        )
        drawn = draw(cells, ours, f"simultaneous {size} {quality} {search}")
        shared += drawn[:theirs]
        every += drawn
    scored = [cell for cell in shared if alfese_side.scores_path(folders, cell).exists()]
    return [
        *(Job("peer", cell, peer) for cell in shared),
        *(Job("ours", cell, same_numbers) for cell in scored),
        *(Job("ours", cell, own_numbers) for cell in every),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    works = {
        work: summary.paired(summary.where(records["same_numbers"], **axes), records["peer"])
        for work, axes in ROWS.items()
    }
    proofs = (
        summary.proofs(
            f"Size {size}, `{quality}`, {search}",
            summary.where(records["own_numbers"], size=size, quality=quality, search=search),
            MARK,
        )
        for size, quality, search, _, _ in DRAWS
    )
    return [
        summary.table(summary.speed(*work) for work in works.items()),
        summary.agreement(works, verdict.of_alternatives),
        summary.table(proofs),
    ]

"""Sequential alternatives against alfese: 6 sets of 5 or 10, tau 0.4 or 0.8, on the PMLB tables.

alfese runs 30 random cells a quality, capped at 20 s a solve and counted at the cap. The search
rows give both sides the numbers that alfese computed. The DataFrame rows add each side's own
scoring: alfese's `set_data` is timed once a table, and is not charged for scoring a test part.
Both sides have one core.
"""

from __future__ import annotations

from benchmarks import alfese_side, our_side, summary, tables, verdict
from benchmarks.harness import Cell, Folders, Job, Record, draw, grid

CAP, SETS = 20, 6
QUALITIES = {"mrmr": "`mrmr`", "mi": "`mi`"}


def peer(folders: Folders, cell: Cell) -> Record:
    return alfese_side.search(folders, cell, CAP)


def same_numbers(folders: Folders, cell: Cell) -> Record:
    return our_side.from_alfese_scores(folders, cell, CAP * SETS)


def own_numbers(folders: Folders, cell: Cell) -> Record:
    return our_side.from_table(folders, cell, CAP * SETS)


def jobs(folders: Folders) -> list[Job]:
    shared, every = [], []
    for quality in ("mi", "mrmr"):
        cells = grid(
            table=tables.pmlb_names(folders),
            size=(5, 10),
            sets=[SETS],
            tau=(0.4, 0.8),
            quality=[quality],
            search=["sequential"],
        )
        shared += draw(cells, 30, "sequential")
        every += cells
    scored = [cell for cell in shared if alfese_side.scores_path(folders, cell).exists()]
    return [
        *(Job("peer", cell, peer) for cell in shared),
        *(Job("ours", cell, same_numbers) for cell in scored),
        *(Job("ours", cell, own_numbers) for cell in every),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    with_fit = [{**r, **{c: r[c] + r["fit"][c] for c in r["fit"]}} for r in records["peer"]]
    searches, whole, proofs = {}, {}, []
    for quality, label in QUALITIES.items():
        same, own = (
            summary.where(records[method], quality=quality)
            for method in ("same_numbers", "own_numbers")
        )
        searches[f"{label} search"] = summary.paired(same, records["peer"])
        whole[f"DataFrame to sets, `{quality}`"] = summary.paired(own, with_fit)
        proofs.append(summary.proofs(f"Whole grid from the DataFrame, `{quality}`", own, CAP))
    return [
        summary.table(summary.speed(*work) for work in (searches | whole).items()),
        summary.agreement(searches, verdict.of_alternatives),
        summary.table(proofs),
    ]

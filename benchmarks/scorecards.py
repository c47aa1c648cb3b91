"""Credit scorecards beside optbinning and toad, by the Gini on held-out rows.

Each peer gets as many characteristics as our champion has. Every scorecard of ours is also refitted
by statsmodels to check its rules, and three are timed on 10,000 generated applicants.
"""

from __future__ import annotations

import numpy as np

from benchmarks import scorecards_peers, summary
from benchmarks.harness import Folders, Job, Record, grid
from benchmarks.scorecards_ours import all_rules, signs_only, tight_limits

TABLES = "credit_data", "lending_club", "lending_club without grades"
SPLITS = grid(table=TABLES, split=range(10))
TIMED = grid(table=["generated"], factors=(4, 8, 14, 28), split=range(2))


def jobs(folders: Folders) -> list[Job]:
    peers = scorecards_peers.optbinning, scorecards_peers.toad
    theirs = [Job("peer", cell, peer) for peer in peers for cell in SPLITS]
    ours = [Job("ours", cell, all_rules) for cell in SPLITS + TIMED]
    ours += [Job("ours", cell, tight_limits) for cell in TIMED]
    return theirs + ours + [Job("ours", cell, signs_only) for cell in SPLITS]


def report(records: dict[str, list[Record]]) -> list[str]:
    ginis = (
        _ginis(records, table, ours) for ours in ("all_rules", "signs_only") for table in TABLES
    )
    checks = [_checks(records["all_rules"], table) for table in (*TABLES, "generated")]
    if tight := _checks(records["tight_limits"], "generated"):
        checks.append(tight | {"Table": "generated, tight limits"})
    return [summary.table(ginis), summary.table(checks)]


def _ginis(records: dict[str, list[Record]], table: str, method: str) -> summary.Row:
    """Our champion, and its lead over each peer with the standard error over the splits."""
    ours = [record for record in summary.where(records[method], table=table) if record["sizes"]]
    if not ours:
        return {}
    row = {
        "Table": table,
        "Rules": method.replace("_", " "),
        "Splits": len(ours),
        "Mean size": float(np.mean([record["sizes"][0] for record in ours])),
        "Our Gini": float(np.mean([record["gini"] for record in ours])),
    }
    for peer in ("optbinning", "toad"):
        pairs = summary.paired(ours, records[peer])
        leads = [mine["gini"] - theirs["ginis"][str(mine["sizes"][0])] for mine, theirs in pairs]
        if len(leads) > 1:
            row[f"Lead over {peer}"] = summary.mean_and_error(leads)
    return row


def _checks(records: list[Record], table: str) -> summary.Row:
    if not (own := summary.where(records, table=table)):
        return {}
    seconds = [record["cpu"] for record in own]
    return {
        "Table": table,
        "Runs": len(own),
        "Scorecards": sum(len(record["sizes"]) for record in own),
        "Proven best": sum(record["proven"] for record in own),
        "Broken rules": sum(len(record["broken"]) for record in own),
        "Median CPU s": float(np.median(seconds)),
        "Most CPU s": max(seconds),
    }

"""The best linear model, through `Problem(...).best(size)`, on one thread and in CPU seconds.

Least squares runs against R's leaps, a ridge against okridge, logistic and Cox models against
enumeration, and searches that end without a proof against forward selection and abess.
"""

from __future__ import annotations

from benchmarks import linear_peers, linear_report
from benchmarks.harness import Cell, Folders, Job, Record, grid
from benchmarks.linear_ours import RULES, ours

LEAPS_TABLES = (
    "pmlb/tokyo1",
    "pmlb/spectf",
    "covertype",
    "pmlb/molecular_biology_promoters",
    "pmlb/sonar",
    "pmlb/coil2000",
    "pmlb/Hill_Valley_with_noise",
    "pmlb/clean1",
)
MARKS = ((10, 60), (5, 170), (10, 100))
"""So many of a table's first so many columns."""
MARK_TABLES = ("wide/isolet", "wide/madelon", "pmlb/clean1")
RIDGE_SHAPES = ((100_000, 100), (100_000, 500), (6000, 3000))
GENERATED_COX = {"model": "cox", "rows": 1000, "columns": 100, "correlation": 0.7}
LIKELIHOODS = (
    *grid(model=["logistic"], table=["pmlb/wdbc", "pmlb/spambase"], size=(5, 10)),
    *grid(model=["logistic"], table=["pmlb/sonar"], size=(5, 8)),
    *grid(model=["logistic"], table=["pmlb/coil2000"], size=[5]),
    *(GENERATED_COX | {"size": size} for size in (5, 10)),
    *grid(model=["logistic"], table=["pmlb/ionosphere", "pmlb/chess", "pmlb/tokyo1"], size=(5, 10)),
    *grid(model=["logistic"], table=["pmlb/spectf"], size=[5]),
    *grid(model=["cox"], table=["survival/pbc", "survival/rotterdam"], size=[5]),
    *grid(model=["multinomial"], table=["costs/ann_thyroid"], size=[5]),
)
WIDE_TABLES = ("wide/madelon", "wide/isolet", "wide/arcene", "wide/colon", "regression/tecator")


def cells() -> dict[str, list[Cell]]:
    squares = {"model": ["least squares"], "limit": [20]}
    parts = {
        "leaps": grid(table=LEAPS_TABLES, size=range(5, 11), **squares),
        "marks": [
            cell
            for size, columns in MARKS
            for cell in grid(table=MARK_TABLES, columns=[columns], size=[size], **squares)
        ],
        "rules": grid(table=LEAPS_TABLES[:6], size=(6, 9), rule=RULES, **squares)
        # Hill_Valley has no two columns within the limit on correlation.
        + grid(table=LEAPS_TABLES[6:7], size=[5], rule=("budget", "groups"), **squares)
        + grid(table=LEAPS_TABLES[7:], size=[5], rule=RULES, **squares),
        "ridge": [
            {"model": "ridge", "rows": rows, "columns": columns, **cell}
            for rows, columns in RIDGE_SHAPES
            for cell in grid(correlation=(0.1, 0.5, 0.9), size=[10], limit=[30])
        ],
        "likelihood": [cell | {"limit": 60} for cell in LIKELIHOODS],
        "unproven": grid(
            table=WIDE_TABLES, model=("least squares", "logistic"), size=(5, 10), limit=[10]
        ),
    }
    return {part: [{"part": part, **cell} for cell in listed] for part, listed in parts.items()}


def jobs(folders: Folders) -> list[Job]:
    parts = cells()
    peers = {
        "leaps": linear_peers.leaps,
        "ridge": linear_peers.okridge,
        "unproven": linear_peers.abess,
    }
    theirs = [Job("peer", cell, peer) for part, peer in peers.items() for cell in parts[part]]
    return theirs + [Job("ours", cell, ours) for listed in parts.values() for cell in listed]


def report(records: dict[str, list[Record]]) -> list[str]:
    return linear_report.report(records)

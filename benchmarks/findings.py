"""Bach's two findings, with mutual information as the quality, on every PMLB table.

Pruning: for each table, five draws of each type of random rules, and sets of any size. Quality is
the best valid set's as a share of all features'. Alternatives: eleven sets of five, one after
another. Quality is each set's as a share of the first's. Only quality is measured, not time.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from benchmarks import constraints, harness, summary, tables
from benchmarks.harness import Cell, Folders, Job, Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TAUS = (0.2, 0.4, 0.6, 0.8, 1.0)
SETS, SIZE, DRAWS = 11, 5, 5
BANDS = (0, 0.5, 0.9, 0.99, 1)
IMAGES = Path("docs/images")


def jobs(folders: Folders) -> list[Job]:
    names, types = tables.pmlb_names(folders), [t for t in constraints.TYPES if t != "none"]
    ruled = harness.grid(table=names, type=types, draw=range(DRAWS))
    ruled += harness.grid(table=names, type=["none"], draw=[0])
    return [
        *(Job("ours", cell, pruning) for cell in ruled),
        *(Job("ours", cell, alternatives) for cell in harness.grid(table=names, tau=TAUS)),
    ]


@cache
def _scores(folders: Folders, table: str) -> pd.Series:
    import fsconstraints as fs

    X, y = tables.read_clean(folders, f"pmlb/{table}")
    return pd.Series(fs.Problem(X, y, quality="mi", n_jobs=1).scores)


def pruning(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    scores = _scores(folders, cell["table"])
    drawn = constraints.of_type(cell["type"], list(scores.index), random.Random(harness.key(cell)))
    problem = fs.Problem.from_scores(scores, rules="\n".join(each.text() for each in drawn))
    size = (1, len(scores))
    with harness.stopwatch() as times:
        count = problem.count(size)
        best = problem.best(size) if count.value else None
    return {
        "pruned": 1 - count.value / (2 ** len(scores) - 1),
        "exact": count.exact,
        "quality": best and best.quality / scores.sum(),
        "proven": best is None or best.status == "optimal",
        **times,
    }


def alternatives(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    problem = fs.Problem.from_scores(_scores(folders, cell["table"]))
    with harness.stopwatch() as times:
        result = problem.alternatives(SETS, SIZE, cell["tau"])
    qualities = [each.quality / result[0].quality for each in result]
    return {"qualities": qualities, "proven": result.stop != "time_limit", **times}


def report(records: dict[str, list[Record]]) -> list[str]:
    if not records["pruning"] or not records["alternatives"]:
        return [summary.table([])]
    ruled = pd.DataFrame({**r["cell"], **r} for r in records["pruning"])
    sets = pd.DataFrame(
        {**r["cell"], "alternative": number, "quality": quality}
        for r in records["alternatives"]
        for number, quality in enumerate(r["qualities"])
    )
    met = ruled.dropna(subset="quality")
    IMAGES.mkdir(parents=True, exist_ok=True)
    _plot_pruning(met).savefig(IMAGES / "findings_pruning.png", dpi=110)
    _plot_alternatives(sets).savefig(IMAGES / "findings_alternatives.png", dpi=110)
    overall = {
        "Draws": len(ruled),
        "Rules can be met": len(met),
        "Counted exactly": int(ruled["exact"].sum()),
        "Proven": int(ruled["proven"].sum()),
        "Spearman, quality with share pruned": _spearman(met, "pruned"),
    }
    bands = met.groupby(pd.cut(met["pruned"], BANDS, include_lowest=True), observed=True)["quality"]
    by_band = (
        {
            "Share pruned": f"{abs(band.left):.0%} to {band.right:.0%}",
            "Draws": len(quality),
            "Mean quality": quality.mean(),
            "Keep 90% of it": f"{(quality >= 0.9).mean():.0%}",
        }
        for band, quality in bands
    )
    later = sets[sets["alternative"] > 0]
    trends = {
        "Searches": len(records["alternatives"]),
        "Proven": sum(record["proven"] for record in records["alternatives"]),
        "Spearman, quality with tau": _spearman(later, "tau"),
    }
    by_tau = (
        {
            "tau": tau,
            **_means(rows, (1, 2, 5, 10)),
            "Spearman with the number": _spearman(rows, "alternative"),
        }
        for tau, rows in sets.groupby("tau")
    )
    return [summary.table(rows) for rows in ([overall], by_band, [trends], by_tau)]


def _spearman(frame: pd.DataFrame, column: str) -> float:
    return float(frame["quality"].corr(frame[column], method="spearman"))


def _means(sets: pd.DataFrame, numbers: Sequence[int]) -> dict[str, str]:
    found = {number: sets[sets["alternative"] == number]["quality"] for number in numbers}
    return {f"Alternative {n}": f"{q.mean():.2f} ({len(q)} tables)" for n, q in found.items()}


def _figure(panels: int) -> tuple[Figure, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_ylim(-0.02, 1.03)
    return figure, axes


def _plot_pruning(ruled: pd.DataFrame) -> Figure:
    figure, (axes,) = _figure(1)
    axes.scatter(ruled["pruned"], ruled["quality"], s=9, alpha=0.3, lw=0, label="One draw of rules")
    means = ruled.groupby((ruled["pruned"] * 10).clip(upper=9.5) // 1)[["pruned", "quality"]].mean()
    axes.plot(means["pruned"], means["quality"], "o-", color="C1", label="Mean of each tenth")
    axes.set(xlabel="Share of sets pruned", ylabel="Best quality, relative to no rules")
    axes.legend(frameon=False, loc="lower left")
    return figure


def _plot_alternatives(sets: pd.DataFrame) -> Figure:
    from matplotlib import colormaps

    figure, (left, right) = _figure(2)
    for tau, rows in sets.groupby("tau"):
        quality = rows.groupby("alternative")["quality"]
        style = {"marker": ".", "color": colormaps["viridis"](0.9 * (1 - tau))}
        left.plot(quality.mean(), label=f"tau {tau:g}", **style)
        right.plot(quality.size() / sets["table"].nunique(), **style)
    left.set(xlabel="Alternative", ylabel="Mean quality, relative to the best set")
    right.set(xlabel="Alternative", ylabel="Share of tables that have one")
    figure.legend(frameon=False, loc="outside upper center", ncols=len(TAUS))
    return figure

"""Markdown tables of recorded runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import geometric_mean, median
from typing import Any

import pandas as pd

from benchmarks import verdict
from benchmarks.harness import Cell, Record, key

Row = dict[str, Any]
Pair = tuple[Record, Record]


def table(rows: Iterable[Row]) -> str:
    """Empty rows, which stand for work not yet run, are left out."""
    filled = [row for row in rows if row]
    if not filled:
        return "Not run yet."
    head = list(dict.fromkeys(name for row in filled for name in row))
    lines = [head, ["---"] * len(head), *([text(row.get(n, "")) for n in head] for row in filled)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def frame_table(frame: pd.DataFrame) -> str:
    """A table whose first columns are the frame's index."""
    return table(frame.reset_index().rename(columns=str).to_dict("records"))


def mean_and_error(values: Iterable[float], digits: int = 4) -> str:
    """The signed mean of independent values, such as leads over a peer, and its standard error."""
    sample = pd.Series(list(values), dtype=float)
    return f"{sample.mean():+.{digits}f} ± {sample.sem():.{digits}f}" if len(sample) else ""


def won_and_lost(leads: pd.Series) -> str:
    return f"{(leads > 0).sum()}, {(leads < 0).sum()}"


def text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)


def name(cell: Cell) -> str:
    return ", ".join(f"{axis} {value}" for axis, value in cell.items())


def where(records: Iterable[Record], **axes: Any) -> list[Record]:
    return [record for record in records if axes.items() <= record["cell"].items()]


def paired(ours: Iterable[Record], peer: Iterable[Record]) -> list[Pair]:
    theirs = {key(record["cell"]): record for record in peer}
    return [(mine, theirs[key(mine["cell"])]) for mine in ours if key(mine["cell"]) in theirs]


def speed(work: str, pairs: Sequence[Pair]) -> Row:
    """Times and ratios are geometric means. A capped peer makes its ratio a lower bound."""
    if not pairs:
        return {}

    def ratio(pair: Pair, clock: str = "wall") -> float:
        return float(pair[1][clock] / pair[0][clock])

    worst = min(pairs, key=ratio)
    return {
        "Work": work,
        "Cells": len(pairs),
        "Ours, s": geometric_mean(ours["wall"] for ours, _ in pairs),
        "Peer, s": geometric_mean(peer["wall"] for _, peer in pairs),
        "Times faster": geometric_mean(map(ratio, pairs)),
        "By CPU time": geometric_mean(ratio(pair, "cpu") for pair in pairs),
        "Ours proven": sum(ours["proven"] for ours, _ in pairs),
        "Peer capped": sum(not peer["proven"] for _, peer in pairs),
        "Lowest ratio": f"{text(ratio(worst))} ({name(worst[0]['cell'])})",
    }


def proofs(work: str, records: Sequence[Record], mark: float) -> Row:
    if not records:
        return {}
    proven = sum(record["proven"] and record["wall"] <= mark for record in records)
    slowest = max(records, key=lambda record: record["wall"])
    return {
        "Work": work,
        "Cells": len(records),
        f"Proven within {mark} s": f"{proven} ({proven / len(records):.1%})",
        "Fewer sets exist": sum(record["stop"] == "exhausted" for record in records),
        "Median, s": median(record["wall"] for record in records),
        "Slowest, s": f"{text(slowest['wall'])} ({name(slowest['cell'])})",
    }


def agreement(works: Mapping[str, Sequence[Pair]], judge: Callable[[Record, Record], str]) -> str:
    """The count of each verdict, then every cell that went against us."""
    rows, faults = [], []
    for work, pairs in works.items():
        verdicts = [judge(*pair) for pair in pairs]
        rows.append({"Optimum": work, **Counter(verdicts)} if pairs else {})
        faults += [
            f"- {found}: {name(ours['cell'])}: ours {ours['values']}, peer {peer['values']}"
            for found, (ours, peer) in zip(verdicts, pairs, strict=True)
            if found in (verdict.WORSE, verdict.INVALID)
        ]
    if not any(rows):
        return table(rows)
    return table(rows) + "\n\n" + ("\n".join(faults) or "Ours is worse in no cell.")

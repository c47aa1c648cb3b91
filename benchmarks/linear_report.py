"""The tables that sum up the benchmarks of linear models. All times are CPU seconds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from benchmarks import summary
from benchmarks.harness import Cell, Record, key
from benchmarks.summary import Pair, Row

TIE = 1e-7
"""Losses that differ by less than this share of the null loss count as equal."""


def report(records: dict[str, list[Record]]) -> list[str]:
    def part(name: str) -> list[Record]:
        return summary.where(records["ours"], part=name)

    leaps = summary.paired(part("leaps"), records["leaps"])
    ridge = summary.paired(part("ridge"), records["okridge"])
    tables = [
        [*_speeds("leaps", leaps), *_speeds("okridge", ridge)],
        _by_size(leaps),
        [{**_problem(record), "Ours, s": _seconds(record)} for record in part("marks")],
        _rules(part("rules"), part("leaps")),
        [
            {**_problem(ours), "Ours, s": _seconds(ours), "okridge, s": _seconds(peer)}
            for ours, peer in ridge
        ],
        map(_likelihood, part("likelihood")),
        map(_unproven, part("unproven")),
    ]
    return [summary.table(rows) for rows in tables]


def _name(cell: Cell) -> str:
    return cell["table"].split("/")[-1] if "table" in cell else f"correlation {cell['correlation']}"


def _problem(record: Record) -> Row:
    cell = record["cell"]
    shape = f"{record['rows']:,} x {record['columns']:,}"
    return {"Table": f"{_name(cell)}, {shape}", "Model": cell["model"], "Size": cell["size"]}


def _seconds(record: Record) -> str:
    return summary.text(record["cpu"]) if record["proven"] else f"over {record['cell']['limit']}"


def _cpu(record: Record) -> float:
    """A run without a proof counts at its limit."""
    return float(record["cpu"] if record["proven"] else record["cell"]["limit"])


def _speeds(peer: str, pairs: Sequence[Pair]) -> Iterator[Row]:
    groups = {
        "all": pairs,
        "we prove": [pair for pair in pairs if pair[0]["proven"]],
        "both prove": [pair for pair in pairs if pair[0]["proven"] and pair[1]["proven"]],
    }
    for cells, group in groups.items():
        if not group:
            continue
        ratios = [_cpu(theirs) / _cpu(ours) for ours, theirs in group]
        gains = [r["peer_loss"] - r["loss"] for r, _ in group if r.get("peer_loss") is not None]
        yield {
            "Peer": peer,
            "Cells": f"{cells}: {len(group)}",
            "Times faster": geometric_mean(ratios),
            "Lowest": min(ratios),
            "Peer capped": sum(not theirs["proven"] for _, theirs in group),
            "Our set fits better": sum(gain > TIE for gain in gains),
            "Worse": sum(gain < -TIE for gain in gains),
        }


def _by_size(pairs: Sequence[Pair]) -> list[Row]:
    rows: dict[str, Row] = {}
    for ours, peer in pairs:
        name, size = _name(ours["cell"]), ours["cell"]["size"]
        row = rows.setdefault(name, {"Ours; leaps, s": f"{name}, {ours.get('columns')}"})
        row[f"Size {size}"] = f"{_seconds(ours)}; {_seconds(peer)}"
    return list(rows.values())


def _rules(ruled: Sequence[Record], free: Sequence[Record]) -> Iterator[Row]:
    without = {key(record["cell"]): record for record in free}
    for rule in dict.fromkeys(record["cell"]["rule"] for record in ruled):
        records = summary.where(ruled, rule=rule)
        cells = [{a: v for a, v in r["cell"].items() if a != "rule"} for r in records]
        plain = [_cpu(without[key(cell | {"part": "leaps"})]) for cell in cells]
        ratios = [_cpu(record) / seconds for record, seconds in zip(records, plain, strict=True)]
        yield {
            "Rule": rule,
            "Cells": len(records),
            "Median, s": median(map(_cpu, records)),
            "Without, s": median(plain),
            "Median ratio": median(ratios),
            "Highest ratio": max(ratios),
        }


def _likelihood(record: Record) -> Row:
    return {
        **_problem(record),
        "Ours, s": _seconds(record),
        "Enumeration, s": record["enumeration"],
        "Times faster": record["enumeration"] / record["cpu"] if record["proven"] else "",
    }


def _unproven(record: Record) -> Row:
    losses = {"Ours": "loss", "Forward selection": "forward_loss", "abess": "peer_loss"}
    return {
        **_problem(record),
        "Proven": "yes" if record["proven"] else "no",
        **{name: f"{1 - record[field]:.4f}" for name, field in losses.items()},
    }

"""Generated tables of 1,000,000 x 200 and 200 x 20,000, and a tenth of each.

The query, rules and method are those of `wide`. Growth is the full size over its tenth; added
memory is the peak less what the process held with the table alone.
"""

from __future__ import annotations

from benchmarks import child, our_side, summary, tables, wide
from benchmarks.harness import Cell, Folders, Job, Record

TENTHS = {(1_000_000, 200): (100_000, 200), (200, 20_000): (200, 2_000)}


def _generated(cell: Cell) -> Record:
    return wide.measure(*tables.generate(cell["rows"], cell["columns"]), cell["quality"])


def ours(folders: Folders, cell: Cell) -> Record:
    our_side.warm_up()  # fills the kernels' cache on disk
    return child.call(_generated, cell) or {}


def jobs(folders: Folders) -> list[Job]:
    return [
        Job("ours", {"rows": rows, "columns": columns, "quality": quality}, ours)
        for full, tenth in TENTHS.items()
        for quality in ("gain", "mi", "mrmr")
        for rows, columns in (tenth, full)
    ]


def _added(record: Record) -> float:
    return float(record["peak_mb"] - record["before_mb"])


def _row(record: Record, records: list[Record]) -> summary.Row:
    cell = record["cell"]
    row = {"Table": f"{cell['rows']:,} x {cell['columns']:,}", **wide.row(record)}
    row["Added, MB"] = _added(record)
    rows, columns = TENTHS.get((cell["rows"], cell["columns"]), (0, 0))
    for tenth in summary.where(records, rows=rows, columns=columns, quality=cell["quality"]):
        row["Time growth"] = record["wall"] / tenth["wall"]
        row["Added memory growth"] = _added(record) / _added(tenth)
    return row


def report(records: dict[str, list[Record]]) -> list[str]:
    return [summary.table(_row(record, records["ours"]) for record in records["ours"])]

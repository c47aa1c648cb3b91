"""Draws cells, times them and keeps one JSON line for each, so that a run can resume."""

from __future__ import annotations

import itertools
import json
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIDES = ("peer", "ours")
Cell = dict[str, Any]
Record = dict[str, Any]


@dataclass(frozen=True)
class Folders:
    data: Path
    out: Path

    def log(self, benchmark: str, side: str) -> Path:
        """A file a side, so that the two sides can run at once."""
        return self.out / f"{benchmark}.{side}.jsonl"


@dataclass(frozen=True)
class Job:
    """One way to solve one cell."""

    side: str
    cell: Cell
    run: Callable[[Folders, Cell], Record]

    @property
    def method(self) -> str:
        return self.run.__name__


def grid(**axes: Iterable[Any]) -> list[Cell]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def draw(cells: Sequence[Cell], count: int, seed: str) -> list[Cell]:
    """Cells in random order; any prefix is a random sample too."""
    return random.Random(seed).sample(cells, len(cells))[:count]


@contextmanager
def stopwatch() -> Iterator[Record]:
    """Yields a record that holds `wall` and `cpu` seconds once the block ends."""
    times: Record = {}
    wall, cpu = time.perf_counter(), time.process_time()
    yield times
    times.update(wall=time.perf_counter() - wall, cpu=time.process_time() - cpu)


def key(cell: Cell) -> str:
    return json.dumps(cell, sort_keys=True)


def read(log: Path) -> list[Record]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def by_method(folders: Folders, benchmark: str) -> dict[str, list[Record]]:
    """Everything recorded so far on both sides. A method with no records has an empty list."""
    records = defaultdict(list)
    for side in SIDES:
        for record in read(folders.log(benchmark, side)):
            records[record["method"]].append(record)
    return records


def pending(jobs: Iterable[Job], log: Path) -> list[Job]:
    done = {(record["method"], key(record["cell"])) for record in read(log)}
    return [job for job in jobs if (job.method, key(job.cell)) not in done]


def run(jobs: Sequence[Job], folders: Folders, log: Path) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    for number, job in enumerate(jobs, 1):
        record = {"method": job.method, "cell": job.cell, **job.run(folders, job.cell)}
        with log.open("a") as file:
            file.write(json.dumps(record) + "\n")
        place = f"{log.stem} {number}/{len(jobs)} {job.method}"
        print(time.strftime("%X"), place, key(job.cell), f"{record['wall']:.3f} s", file=sys.stderr)

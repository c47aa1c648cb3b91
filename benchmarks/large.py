"""Tables that do not fit in memory as dense numbers: Parquet folders and a sparse matrix.

The folders hold the first 1, 3 and 10 million of the same generated rows, in files of 100,000.
They have 200 float32 columns, which are noisy readings of 20 hidden factors, and a target that 10
of the factors drive. The files take 8 GB under `--data`, and are written once. `fsconstraints
select` finds three sets under a budget and a correlation limit, with a fifth of the rows held out.
A feature costs 2 to 6, and the budget is 15.

The sparse matrix has 100,000 x 50,000 cells, of which 0.1% are filled. Five columns drive the
target, and a sixth is a copy of one of them. Three sets of five obey a correlation limit.

Each run has a fresh process with its kernels loaded. Memory is the peak of the resident memory of
that process and all its children, which include a cluster's workers. CPU seconds include them too.
"""

from __future__ import annotations

import contextlib
import io
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import child, summary
from benchmarks.harness import Cell, Folders, Job, Record, grid

FILE_ROWS, COLUMNS, FACTORS = 100_000, 200, 20
RULES = "cost: sum(price) <= 15\ncorrelation(features) <= 0.7\n"
SPARSE_SHAPE, DENSITY, PLANTED, COPY = (100_000, 50_000), 0.001, [11, 222, 3333, 24444, 45555], 7
SPARSE_QUALITIES = "auto", "gain", "mi", "correlation", "f", "fcbf", "mrmr", "jmi"


def _file(number: int, rows: int = FILE_ROWS) -> pd.DataFrame:
    """One file's rows. Its targets are the quantity `amount` and the class `label`."""
    design, rng = np.random.default_rng(0), np.random.default_rng([1, number])
    factors = rng.standard_normal((FACTORS, rows), dtype=np.float32)
    values = rng.standard_normal((COLUMNS, rows), dtype=np.float32)
    for column in values:
        column += design.uniform(0, 2.5) * factors[design.integers(FACTORS)]
    amount = np.linspace(1, 0.3, 10) @ factors[:10] + rng.standard_normal(rows)
    table = pd.DataFrame(values.T, columns=[f"x{j}" for j in range(COLUMNS)], copy=False)
    return table.assign(amount=amount.astype(np.float32), label=amount > 2)


def _folder(home: Path, rows: int) -> Path:
    """A folder of links to the first files, with the rules and the prices beside it."""
    (files := home / "files").mkdir(parents=True, exist_ok=True)
    (folder := home / f"rows-{rows}").mkdir(exist_ok=True)
    for number in range(rows // FILE_ROWS):
        if not (link := folder / f"part-{number}.parquet").exists():
            if not (file := files / link.name).exists():
                _file(number).to_parquet(partial := files / "partial", use_dictionary=False)
                partial.rename(file)
            link.hardlink_to(file)
    prices = np.random.default_rng(2).integers(2, 7, COLUMNS)
    names = pd.Index([f"x{j}" for j in range(COLUMNS)], name="feature")
    pd.Series(prices, names, name="price").to_csv(home / "prices.csv")
    (home / "rules.fsc").write_text(RULES, encoding="utf-8")
    return folder


@contextlib.contextmanager
def _watching() -> Iterator[Record]:
    """Yields a record that holds the seconds and the peak memory once the block ends."""
    import psutil

    own, record, done = psutil.Process(), {"peak_mb": 0.0}, threading.Event()

    def total(measure: Callable[[psutil.Process], float]) -> float:
        found = 0.0
        for process in own, *own.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += measure(process)
        return found

    def watch() -> None:
        while not done.wait(0.2):
            record["peak_mb"] = max(record["peak_mb"], total(lambda p: p.memory_info().rss) / 1e6)

    def cpu() -> float:
        return total(lambda p: sum(p.cpu_times()[:2]))

    watcher, wall, spent = threading.Thread(target=watch, daemon=True), time.perf_counter(), cpu()
    watcher.start()
    yield record
    done.set()
    watcher.join()
    record.update(wall=time.perf_counter() - wall, cpu=cpu() - spent)
    record["peak_mb"] = max(record["peak_mb"], child.peak_mb())


def _select(folder: Path, cell: Cell, *options: str) -> Record:
    from fsconstraints.cli.app import run

    home, other = folder.parent, {"amount": "label", "label": "amount"}[cell["target"]]
    arguments = ["select", folder, "--target", cell["target"], "--ignore", other, *options]
    arguments += ["--rules", home / "rules.fsc", "--attributes", home / "prices.csv"]
    arguments += ["--quality", cell["quality"], "--holdout", "0.2"]
    arguments += ["--time-limit", "600"] * (cell["quality"] == "auto")
    with contextlib.redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), "utf-8")):
        if code := run(list(map(str, arguments))):
            raise RuntimeError(f"select ended with the code {code}")
        return {"printed": printed.getvalue().decode()}


def _on_folder(folder: Path, cell: Cell) -> Record:
    (small := folder.parent / "warm-up").mkdir(exist_ok=True)
    _file(0, 1000).to_parquet(small / "part-0.parquet")
    _select(small, cell, "--sample-rows", "300", "--size", "2", "--sets", "1")
    with contextlib.ExitStack() as stack:
        options = []
        if cell["workers"]:
            from distributed import LocalCluster

            cluster = LocalCluster(
                n_workers=cell["workers"], threads_per_worker=1, host="127.0.0.1",
                dashboard_address=None, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )  # fmt: skip
            options = ["--scheduler", stack.enter_context(cluster).scheduler_address]
        with _watching() as record:
            found = _select(folder, cell, *options)
    return record | found


def _on_sparse(cell: Cell) -> Record:
    from scipy import sparse

    import fsconstraints as fs

    def select(shape: tuple[int, int], density: float, planted: list[int]) -> fs.Result:
        rng = np.random.default_rng(0)
        X = sparse.random_array(shape, density=density, random_state=rng, format="csc")
        X = X[:, np.where(np.arange(shape[1]) == COPY, planted[0], np.arange(shape[1]))].tocsr()
        y = X[:, planted] @ np.linspace(5, 3, len(planted)) + rng.standard_normal(shape[0])
        problem = fs.Problem(X, y, "correlation(features) <= 0.9", None, cell["quality"])
        return problem.alternatives(
            3, len(planted), time_limit=600 if cell["quality"] == "auto" else 60
        )

    select((20_000, 60), 0.05, [11, 22])
    with _watching() as record:
        result = select(SPARSE_SHAPE, DENSITY, PLANTED)
    first = {PLANTED[0] if int(name[1:]) == COPY else int(name[1:]) for name in result[0].features}
    found = {"planted": len(first & set(PLANTED)), "stop": result.stop, "n_sets": len(result)}
    return record | found | {"printed": str(result)}


def partitions(folders: Folders, cell: Cell) -> Record:
    return child.call(_on_folder, _folder(folders.data / "large", cell["rows"]), cell) or {}


def sparse_matrix(folders: Folders, cell: Cell) -> Record:
    return child.call(_on_sparse, cell) or {}


def jobs(folders: Folders) -> list[Job]:
    both, most = ["auto", "linear"], [10**7]
    cells = grid(quality=both, target=["amount"], workers=[0], rows=[10**6, 3 * 10**6, *most])
    cells += grid(quality=["linear"], target=["label"], workers=[0], rows=most)
    cells += grid(quality=both, target=["amount"], workers=[2], rows=most)
    return [
        *(Job("ours", cell, partitions) for cell in cells),
        *(Job("ours", cell, sparse_matrix) for cell in grid(quality=SPARSE_QUALITIES)),
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    def spent(run: Record) -> summary.Row:
        return {"Wall s": run["wall"], "CPU s": run["cpu"], "Peak MB": run["peak_mb"]}

    return [
        summary.table(
            {
                "Folder": summary.name(run["cell"]),
                **spent(run),
                "Result": run["printed"].split("\n")[0],
            }
            for run in records["partitions"]
        ),
        summary.table(
            {
                "Sparse": run["cell"]["quality"],
                **spent(run),
                "Planted columns in set 1": run["planted"],
                "Sets": run["n_sets"],
                "Stop": run["stop"],
            }
            for run in records["sparse_matrix"]
        ),
    ]

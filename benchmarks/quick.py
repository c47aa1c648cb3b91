"""Every feature through each interface, each in a new process, on two generated tables.

The small table is 500 x 24 and the large one 15,000 x 300, with gaps and a tenth of the columns
as text. The rules are a budget with shared fees, logic and a correlation limit. Seconds and peak
memory are of the whole process, with imports and reading. The baseline is a script that reads the
file with pandas and ranks the columns by one default LightGBM fit, with no rules. Kernels are
compiled beforehand, except in the demo's first run. A query has 20 s. If `--data` has arcene
(200 x 10,000), `check` also reviews a correlation limit and a size limit on it.
"""

from __future__ import annotations

import json
import os
import random
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import summary, tables
from benchmarks.harness import Cell, Folders, Job, Record

SHAPES = {"small": (500, 24), "large": (15_000, 300)}
LONG_RULES = 5000
_WIDE, _WIDE_OPTIONS = "wide/arcene.csv.gz", "--target target --rules wide.fsc"

_READ = "import pandas as pd; table = pd.read_csv('t.csv')\n"
_BASELINE = """import lightgbm
text = table.select_dtypes(exclude='number').columns
X = table.astype(dict.fromkeys(text, 'category')).drop(columns='y')
lightgbm.LGBMClassifier(verbose=-1).fit(X, table.y).feature_importances_.argsort()"""
_OURS = """import fsconstraints as fs; from pathlib import Path
table = fs.read_table('t.csv'); X, y = table.drop(columns='y'), table.y
terms = dict(rules=Path('r.fsc'), attributes='a.csv')
"""
_PROBLEM = "fs.Problem(X, y, **terms)"
_GIVEN = "t.csv --target y --attributes a.csv"
_RULED = f"{_GIVEN} --rules r.fsc"
_QUERIES = (
    "--conflict --sets 3",
    "--forced",
    "--why-not x7 --substitutes x7",
    "--impact",
    "--count",
    "--sample 100 --valid-sets 100 --near-best 0.01",
    "--stability 10",
    "--cross-validate 3",
)

COMMANDS = {
    "select": f"select {_RULED}",
    "select, mrmr, 3 sets at once": f"select {_RULED} --quality mrmr --size 5 --search sum",
    "select, 5,000 rules": f"select {_GIVEN} --rules long.fsc",
    "select, a model, 30 sets": f"select {_RULED} --quality model --model linear --evaluations 30",
    "select --report": f"select {_RULED} --report report.html",
    "check": f"check {_RULED}",
    "frontier": f"frontier {_RULED} --cost budget --size 1..6 --time-limit 20",
    "export": f"export {_RULED} --size 5",
    **{f"explain {query}": f"explain {_RULED} {query} --time-limit 20" for query in _QUERIES},
    "acquire": f"acquire {_RULED} --cost budget",
    "engineer": f"engineer {_RULED}",
    "automl, 5 pipelines": f"automl {_RULED} --evaluations 5",
}
SCRIPTS = {
    "read_table": "",
    "Problem.alternatives": f"{_PROBLEM}.alternatives()",
    "ConstrainedSelector": "fs.ConstrainedSelector(**terms).fit_transform(X, y)",
}
SMALL_ONLY = {
    "CostlyClassifier": "fs.CostlyClassifier(**terms, cost='budget').fit(X, y).acquire(X)",
    "FeatureEngineer": "fs.FeatureEngineer(**terms).fit_transform(X, y)",
    "AutoClassifier, 5 pipelines": "fs.AutoClassifier(**terms, evaluations=5).fit(X, y).predict(X)",
}
STARTS = {"--help": "--help", "demo, compiling": "demo", "demo": "demo"}

# A child of this process would inherit its peak memory, so a bare interpreter stands between.
_METER = """import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == 'darwin' else 1024) / 1e6
print(json.dumps(dict(wall=wall, cpu=used.ru_utime + used.ru_stime, peak_mb=peak)))"""


@cache
def inputs(folders: Folders, size: str) -> Path:
    """A folder with the table, its attributes and two rules files."""
    folder, rng = folders.out / f"quick_{size}", np.random.default_rng(7)
    folder.mkdir(parents=True, exist_ok=True)
    X, y = tables.generate(*SHAPES[size], seed=7)
    X = X.round(4).mask(rng.random(X.shape) < 0.02)
    for name in X.columns[9::10]:
        X[name] = pd.qcut(X[name], 4, labels=["low", "fair", "good", "high"])
    X.assign(y=y).to_csv(folder / "t.csv", index=False)
    panels = rng.integers(len(X.columns) // 4, size=len(X.columns))
    costs = tables.costs(X.columns, rng).assign(panel=[f"p{k}" for k in panels], fee=panels % 3 * 2)
    costs.rename_axis("feature").to_csv(folder / "a.csv")
    rules = [
        "budget: sum(cost) + sum(fee, by(panel)) <= 70",
        "require x0",
        "x1 -> x2 or x3",
        "together({x4, x5})",
        "for p in by(panel): count(p) <= 2",
        "correlation(features) <= 0.7",
    ]
    (folder / "r.fsc").write_text("\n".join(rules))
    draw = random.Random(7).sample
    lines = ("{} and {} -> not {} or {}".format(*draw(list(X), 4)) for _ in range(LONG_RULES))
    (folder / "long.fsc").write_text("\n".join([*rules, *lines][:LONG_RULES]))
    return folder


def _measured(
    arguments: list[str], folder: Path, again: bool = False, **environment: str
) -> Record:
    command = [sys.executable, "-S", "-c", _METER, sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    if "Compiling" in done.stderr and not environment and not again:
        return _measured(arguments, folder, again=True)
    record: Record = json.loads(done.stdout)
    return record


def ours(folders: Folders, cell: Cell) -> Record:
    work, folder = cell["work"], inputs(folders, cell["size"])
    if (script := (SCRIPTS | SMALL_ONLY).get(work)) is not None:
        return _measured(["-c", _OURS + script], folder)
    arguments = ["-m", "fsconstraints", *shlex.split((COMMANDS | STARTS)[work])]
    if work == "demo, compiling":
        return _measured(
            arguments, folder, NUMBA_CACHE_DIR=str(folder.absolute() / os.urandom(4).hex())
        )
    if work in STARTS:
        return sorted((_measured(arguments, folder) for _ in range(5)), key=lambda r: r["wall"])[2]
    return _measured(arguments, folder)


def baseline(folders: Folders, cell: Cell) -> Record:
    script = _READ if cell["work"] == "read_table" else _READ + _BASELINE
    return _measured(["-c", script], inputs(folders, cell["size"]))


def review(folders: Folders, cell: Cell) -> Record:
    folder, rules = inputs(folders, "small"), "correlation(features) <= 0.7\ncount(features) <= 10"
    (folder / "wide.fsc").write_text(rules)
    table = str((folders.data / _WIDE).absolute())
    return _measured(["-m", "fsconstraints", "check", table, *_WIDE_OPTIONS.split()], folder)


def jobs(folders: Folders) -> list[Job]:
    cells = [(work, "small") for work in (*STARTS, *COMMANDS, *SCRIPTS, *SMALL_ONLY)]
    cells += [(work, "large") for work in (*COMMANDS, *SCRIPTS)]
    peers = [(work, size) for work in ("read_table", "rank") for size in SHAPES]
    wide = [("check, arcene", "large")] * (folders.data / _WIDE).exists()
    sides = ("peer", baseline, peers), ("ours", ours, cells), ("ours", review, wide)
    return [
        Job(side, {"work": work, "size": size}, run)
        for side, run, listed in sides
        for work, size in listed
    ]


def report(records: dict[str, list[Record]]) -> list[str]:
    rows: dict[str, summary.Row] = {}
    for record in (*records["ours"], *records["review"], *records["baseline"]):
        work, size = record["cell"]["work"], record["cell"]["size"]
        name = f"Baseline: {work}" if record["method"] == "baseline" else work
        row = rows.setdefault(name, {"Work": name})
        row |= {f"{size.title()}, s": record["wall"], f"MB, {size}": record["peak_mb"]}
        kind = "read_table" if work == "read_table" else "rank"
        peers = summary.where(records["baseline"], work=kind, size=size)
        for peer in peers if record["method"] != "review" else ():
            row[f"To the baseline, {size}"] = record["wall"] / peer["wall"]
    return [summary.table(rows.values())]

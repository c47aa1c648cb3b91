"""The benchmark harness, on generated data and without the peers."""

import ast
import itertools
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bench_support import nap

from benchmarks import child, constraints, harness, summary, tables, verdict
from benchmarks import sequential as sequential_benchmark
from benchmarks.__main__ import NAMES
from benchmarks.scores import Scores


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "pmlb").mkdir()
    for seed in range(10):
        X, y = tables.generate(60, 16, seed)
        X.assign(target=y).to_csv(tmp_path / "pmlb" / f"t{seed}.csv.gz", index=False)
    return harness.Folders(tmp_path, tmp_path / "out")


def test_a_run_resumes_where_it_stopped(folders):
    calls = []

    def square(folders, cell):
        calls.append(cell["n"])
        if calls == [0, 1, 2]:
            raise KeyboardInterrupt
        return {"wall": 1.0, "value": cell["n"] ** 2}

    jobs = [harness.Job("ours", cell, square) for cell in harness.grid(n=range(4))]
    log = folders.log("squares", "ours")
    with pytest.raises(KeyboardInterrupt):
        harness.run(jobs, folders, log)
    harness.run(harness.pending(jobs, log), folders, log)
    assert calls == [0, 1, 2, 2, 3]
    assert [r["value"] for r in harness.by_method(folders, "squares")["square"]] == [0, 1, 4, 9]


def test_the_peer_gets_the_same_cells_for_both_qualities_and_ours_covers_them(folders):
    jobs = sequential_benchmark.jobs(folders)
    theirs = [job.cell for job in jobs if job.side == "peer"]
    assert len({harness.key(cell) for cell in theirs}) == 60
    assert [{**cell, "quality": "mrmr"} for cell in theirs[:30]] == theirs[30:]
    assert all(cell in [job.cell for job in jobs if job.side == "ours"] for cell in theirs)


def test_a_symmetric_redundancy_keeps_the_value_of_a_set():
    names = list("abc")
    redundancy = pd.DataFrame([[0, 0.2, 0.9], [0.4, 0, 0.9], [0.1, 0.1, 0]], names, names)
    scores = Scores(pd.Series([1.0, 0.6, 0.1], names), redundancy)
    assert scores.value("ab") == pytest.approx(0.8 - 0.3)
    assert scores.symmetric().value("abc") == pytest.approx(scores.value("abc"))


def answer(sets, values, search="sequential", proven=True):
    return {
        "cell": {"size": 2, "sets": 2, "tau": 0.5, "search": search},
        "sets": [list(features) for features in sets.split()],
        "values": values,
        "proven": proven,
        "solves": [{"proven": proven}] * 2,
    }


@pytest.mark.parametrize(
    ("ours", "peer", "expected"),
    [
        (answer("ab ac", [3, 2]), answer("ab bc", [3, 2]), verdict.EQUAL),
        (answer("ab ac", [3, 1]), answer("ab bc", [3, 2]), verdict.WORSE),
        (answer("ab ac", [3, 1]), answer("ad bc", [3, 2]), verdict.WORSE),
        (answer("ab ac", [3, 1]), answer("ad ab", [3, 3]), verdict.TIE),
        (answer("ab", [3]), answer("ab bc", [3, 2]), verdict.WORSE),
        (answer("ab ab", [3, 3]), answer("ab bc", [3, 2]), verdict.INVALID),
        (answer("ab ac", [3, 2]), answer("ab", [3], proven=False), "better, peer capped"),
        (answer("ab ac", [3, 1]), answer("ad bc", [2.9999, 2]), "better, within the peer's gap"),
        (answer("ab ac", [3, 1]), answer("ad bc", [2, 2]), "better than the peer's proof"),
        (answer("ab ac", [3, 1], "sum"), answer("ad bc", [2, 2], "sum"), verdict.EQUAL),
        (answer("ab ac", [3, 1], "min"), answer("ad bc", [2, 2], "min"), verdict.WORSE),
        (answer("ab", [3], "min"), answer("", [], "min"), verdict.EQUAL),
    ],
)
def test_verdicts(ours, peer, expected):
    assert verdict.of_alternatives(ours, peer) == expected
    text = summary.agreement({"Work": [(ours, peer)]}, verdict.of_alternatives)
    assert ("worse in no cell" in text) == (expected not in (verdict.WORSE, verdict.INVALID))


def test_speed_is_the_geometric_mean_over_cells_that_both_sides_ran():
    def runs(seconds):
        return [
            {"cell": {"n": n}, "wall": s, "cpu": s, "proven": s < 20} for n, s in seconds.items()
        ]

    pairs = summary.paired(runs({1: 1.0, 2: 0.1, 3: 5.0}), runs({2: 20.0, 1: 2.0}))
    row = summary.speed("Work", pairs)
    assert (row["Cells"], row["Peer capped"], row["Lowest ratio"]) == (2, 1, "2 (n 1)")
    assert row["Times faster"] == pytest.approx(20)


def test_a_child_tells_a_cap_from_a_crash():
    assert child.call(nap, 0, 60) == {"slept": 0}
    assert child.call(nap, 60, 0.01) is None
    with pytest.raises(RuntimeError, match="exit code 1"):
        child.call(nap, -1, 60)


def test_every_name_that_a_benchmark_imports_from_this_project_exists():
    """Most of those imports stand inside functions, where only a run of hours would reach them."""
    missing = []
    for file in (Path(__file__).parents[2] / "benchmarks").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            ours = ("fsconstraints", "benchmarks")
            if isinstance(node, ast.ImportFrom) and node.module.startswith(ours):
                try:
                    exec(ast.unparse(node), {})
                except ImportError as error:
                    if (error.name or "").startswith(ours):  # Peers need not be installed.
                        missing.append(f"{file.name}: {error}")
    assert not missing


def test_a_lead_is_shown_with_its_standard_error():
    assert summary.mean_and_error([1, 2, 6], 2) == "+3.00 ± 1.53"


def test_the_peer_side_loads_nothing_of_ours():
    imports = "; ".join(f"import benchmarks.{name}" for name in NAMES)
    code = f"{imports}; import sys; print('fsconstraints' in sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True
    )
    assert output.strip() == "False"


@pytest.mark.parametrize("kind", constraints.TYPES)
def test_the_text_of_a_constraint_means_what_its_plain_test_says(kind):
    import fsconstraints as fs

    names = [str(j) for j in range(10)]
    relevance = pd.Series(np.random.default_rng(0).random(10), names)
    rules = constraints.of_type(kind, names, random.Random(1))
    subsets = (s for size in range(1, 11) for s in itertools.combinations(names, size))
    valid = [s for s in subsets if all(rule.holds(s) for rule in rules)]
    problem = fs.Problem.from_scores(relevance, rules="\n".join(rule.text() for rule in rules))
    best = max(valid, key=Scores(relevance).value)
    assert set(problem.best(size=(1, 10)).features) == set(best)

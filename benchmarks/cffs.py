"""The best set under random constraints of ten types, against cffs (Z3), at a free size.

Each type has one random PMLB table from each of three ranges of width; wider tables are cut to 135
features. Both sides get the same constraints and cffs's own scores (mutual information, rounded to
two digits, which suits Z3). The time covers stating the problem and solving it, on one core. cffs
is stopped at 20 s and counted at the cap.
"""

from __future__ import annotations

import random

import pandas as pd

from benchmarks import child, constraints, our_side, summary, tables, verdict
from benchmarks.constraints import Constraint
from benchmarks.harness import Cell, Folders, Job, Record, draw, key, stopwatch
from benchmarks.scores import Scores

CAP, WIDEST = 20, 135
WIDTHS = (range(15, 30), range(30, 60), range(60, WIDEST + 1))


def _task(folders: Folders, cell: Cell) -> tuple[pd.Series, list[Constraint]]:
    from cffs.feature_qualities import mut_info

    X, y = tables.read_clean(folders, f"pmlb/{cell['table']}")
    X = X.iloc[:, : cell["features"]]
    rules = constraints.of_type(cell["type"], list(X.columns), random.Random(key(cell)))
    return pd.Series(mut_info(X, y), X.columns), rules


def _answer(relevance: pd.Series, rules: list[Constraint], sets: list[list[str]]) -> Record:
    return {
        "sets": sets,
        "values": [Scores(relevance).value(features) for features in sets],
        "valid": all(rule.holds(features) for rule in rules for features in sets),
    }


def _optimize(relevance: pd.Series, rules: list[Constraint]) -> Record:
    import z3
    from cffs.combi_solving import Problem

    Problem(["a", "b"], [0.5, 0.25]).optimize()  # warm up
    names, qualities = list(relevance.index), relevance.tolist()
    with child.cap(CAP), stopwatch() as times:
        problem = Problem(names, qualities)
        variables = {variable.get_name(): variable for variable in problem.get_variables()}
        for rule in rules:
            problem.add_constraint(rule.for_cffs(variables))
        try:
            selected = problem.optimize()["selected"]
        except z3.Z3Exception:  # cffs asks for a model even when the constraints clash
            selected = None
    if selected is None and problem.optimizer.check() != z3.unsat:
        raise RuntimeError("cffs failed on constraints that can be met")
    return {**times, **_answer(relevance, rules, [selected] if selected else []), "proven": True}


def peer(folders: Folders, cell: Cell) -> Record:
    capped = {"wall": CAP, "cpu": CAP, "sets": [], "values": [], "proven": False}
    return child.call(_optimize, *_task(folders, cell)) or capped


def ours(folders: Folders, cell: Cell) -> Record:
    import fsconstraints as fs

    relevance, rules = _task(folders, cell)
    text = "\n".join(rule.text() for rule in rules)
    record = our_side.race(
        lambda: fs.Problem.from_scores(relevance, rules=text),
        n_sets=1,
        size=(1, len(relevance)),
        time_limit=CAP,
    )
    return {**record, **_answer(relevance, rules, record["sets"])}


def jobs(folders: Folders) -> list[Job]:
    sized = []
    for name in tables.pmlb_names(folders):
        X, _ = tables.read_clean(folders, f"pmlb/{name}")
        sized.append({"table": name, "features": min(X.shape[1], WIDEST)})
    cells = [
        {"type": kind, **table}
        for kind in constraints.TYPES
        for widths in WIDTHS
        for table in draw([t for t in sized if t["features"] in widths], 1, f"{kind} {widths}")
    ]
    return [Job(run.__name__, cell, run) for run in (peer, ours) for cell in cells]


def _judge(mine: Record, theirs: Record) -> str:
    if not mine["valid"]:
        return verdict.INVALID
    # cffs may answer with features that all score zero, or with none: both are worth nothing.
    return verdict.of_values(sum(mine["values"]), sum(theirs["values"]), theirs["proven"])


def report(records: dict[str, list[Record]]) -> list[str]:
    pairs = summary.paired(records["ours"], records["peer"])
    works = {"All": pairs}
    for widths in WIDTHS:
        work = f"{widths[0]} to {widths[-1]} features"
        works[work] = [pair for pair in pairs if pair[0]["cell"]["features"] in widths]
    return [
        summary.table(summary.speed(*work) for work in works.items()),
        summary.agreement({"All": pairs}, _judge),
    ]

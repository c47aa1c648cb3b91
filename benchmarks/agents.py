"""The pretrained agents against other searches of the default quality, on held-out rows.

The tables, splits and prices are those of `default`, and none was in pretraining. Tables of over
1,000 training rows are split twice, and others four times. Every search scores sets by the same
quick models and folds. LightGBM then judges its set by the share of the test rows' variance that
it explains. Leads are differences between table means, with their standard error.
"""

from __future__ import annotations

import random
import warnings
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import pandas as pd

from benchmarks import default_tables, our_side, summary
from benchmarks.constraints import pair_rules
from benchmarks.default_tables import Split
from benchmarks.harness import Cell, Folders, Job, Record, stopwatch

BUDGETS = 20, 40, 100
SIZES = {"Size 3": 3, "Size 5": 5, "Size 10": 10}
CASES = {"Sizes": list(SIZES), "Budget": ["Budget"], "Logic": ["Logic"]}
MOST_FOR_FORWARD = 100
DIVISORS = {"untrained": 1, "same evidence": 1, "bayes": 2, "greedy": 2}
"""Against each peer, the trained agents get the peer's evaluations divided by this."""
Found = Iterator[tuple[str, str, list[str], int]]
"""For each run its name and case, the set, and how many sets were scored."""


class Searches:
    """The cases of one split. They share their scores, which spares fits and changes no set."""

    def __init__(self, data: Split) -> None:
        import fsconstraints as fs
        from fsconstraints import dsl
        from fsconstraints.problem.facts import ProblemFacts
        from fsconstraints.problem.prepared import Prepared

        prices, rng = default_tables.prices(data), random.Random(data.seed)
        given = fs.Problem(data.X, data.y, None, prices, "f", task=data.task, n_jobs=1)
        strong = sorted(given.scores, key=lambda name: -given.scores[name])[:16]
        logic = pair_rules(strong, 5, rng)
        rules = {
            **dict.fromkeys(SIZES),
            "Budget": default_tables.budget_rule(prices),
            "Logic": [*logic, "correlation(features) <= 0.7", "count(features) <= 6"],
        }
        self.cases = {}
        for case, text in rules.items():  # As a repeat, it does not correct the scores it shows.
            facts = ProblemFacts(given.catalog, given._prepared.dataset, "auto")
            self.cases[case] = Prepared(facts, dsl.load(text), is_repeat=True)
            self.measure = self.cases[case].auto = self.cases["Size 3"].auto
        self.names = given.catalog.names

    def run(self, name: str, method: Any, budgets: tuple[int, ...], *cases: str) -> Found:
        from fsconstraints.problem import searching

        for case in cases or self.cases:
            for evaluations in budgets:
                prepared, counts = self.cases[case], [evaluations]
                options = prepared.options(
                    n_sets=1, size=SIZES.get(case), time_limit=None, evaluations=evaluations,
                    method=method if method == "greedy" else _counting(method, counts),
                )  # fmt: skip
                best = searching.alternatives(prepared, options)[0]
                yield name.format(evaluations), case, list(best.features), counts[-1]

    def forward_candidates(self) -> list[int]:
        gains = self.measure.refiner.white_box("gain").scores
        return sorted(self.cases["Size 3"].usable, key=lambda j: -gains[j])[:MOST_FOR_FORWARD]

    def forward_evaluations(self, size: int) -> int:
        return sum(len(self.forward_candidates()) - chosen for chosen in range(size))


def _counting(method: Any, counts: list[int]) -> Callable[[Any], Any]:
    from fsconstraints.problem.methods import method_named

    class Counted:
        def __init__(self, setting: Any) -> None:
            self.method = method_named(method)(setting)

        def explore(self, stage: Any, evaluations: int) -> None:
            self.method.explore(stage, evaluations)
            counts.append(stage.cache.spent)

    return Counted


def trained(searches: Searches) -> Found:
    budgets = sorted({*BUDGETS, *(budget // 2 for budget in BUDGETS)})
    yield from searches.run("trained {}", "marlfs", tuple(budgets))
    for case, size in SIZES.items():
        tenth = searches.forward_evaluations(size) // 10
        yield from searches.run("trained, a tenth", "marlfs", (tenth,), case)


def peers(searches: Searches) -> Found:
    from fsconstraints import MarlfsConfig
    from fsconstraints.rl.marlfs.pretrained.networks import by_hand

    yield from searches.run("untrained {}", MarlfsConfig(learn=False), BUDGETS)
    yield from searches.run("same evidence {}", MarlfsConfig(weights=by_hand()), BUDGETS)
    yield from searches.run("bayes {}", "bayes", BUDGETS)
    yield from searches.run("greedy {}", "greedy", BUDGETS)
    chosen, left, scores = list[int](), searches.forward_candidates(), searches.measure.scores
    for size in range(1, max(SIZES.values()) + 1):
        chosen.append(max(left, key=lambda j: scores.score(tuple(sorted([*chosen, j])))))
        left.remove(chosen[-1])
        if f"Size {size}" in SIZES:
            names = [searches.names[j] for j in chosen]
            yield "forward", f"Size {size}", names, searches.forward_evaluations(size)


def _judge(data: Split, features: frozenset[str]) -> float:
    return default_tables.judged(data, features, ("LightGBM",))["LightGBM"]


def _job(side: str, cell: Cell, searcher: Callable[[Searches], Found]) -> Job:
    @wraps(searcher)
    def run(folders: Folders, cell: Cell) -> Record:
        data = default_tables.split(folders, cell["table"], cell["split"])
        with our_side.one_core(), warnings.catch_warnings(action="ignore"), stopwatch() as times:
            runs = [
                {"run": name, "case": case, "scored": scored, "score": _judge(data, frozenset(s))}
                for name, case, s, scored in searcher(Searches(data))
            ]
        return {**times, "rows": len(data.y), "runs": runs}

    return Job(side, cell, run)


def jobs(folders: Folders) -> list[Job]:
    cells = [
        {"split": split, "table": name}
        for split in range(4)
        for name in default_tables.names(folders)
        if split < 2 or len(default_tables.split(folders, name, 0).y) <= 1000
    ]
    return [
        _job(*side) for cell in cells for side in (("ours", cell, trained), ("peer", cell, peers))
    ]


def lead(scores: pd.DataFrame, ours: str, peer: str) -> summary.Row:
    """`scores` has a column for each run, and the levels table, case and rows in its index."""
    leads = (scores[ours] - scores[peer]).dropna()

    def mean(kept: Any) -> str:
        return summary.mean_and_error(leads[kept].groupby("table").mean())

    by_table = leads.groupby("table").mean()
    cases, rows = map(leads.index.get_level_values, ("case", "rows"))
    return {
        "Agents": ours,
        "Lead over": peer,
        "All": mean(rows > 0),
        "Median table": f"{by_table.median():+.4f}",
        "Won, lost": summary.won_and_lost(by_table),
        **{name: mean(cases.isin(own)) for name, own in CASES.items()},
        "To 1,000 rows": mean(rows <= 1000),
        "More rows": mean(rows > 1000),
    }


def tabulated(records: list[Record]) -> tuple[pd.DataFrame, pd.Series]:
    """The scores as `lead` takes them, and each run's mean number of scored sets."""
    runs = pd.DataFrame(
        {**r["cell"], "rows": r["rows"], **run} for r in records for run in r["runs"]
    )
    scores = runs.pivot(index=["table", "case", "split", "rows"], columns="run", values="score")
    return scores, runs.groupby("run")["scored"].mean()


def report(records: dict[str, list[Record]]) -> list[str]:
    if not (records["trained"] and records["peers"]):
        return [summary.table([])]
    scores, scored = tabulated([*records["trained"], *records["peers"]])
    pairs = [
        *(
            (f"trained {budget // divisor}", f"{peer} {budget}")
            for peer, divisor in DIVISORS.items()
            for budget in BUDGETS
        ),
        ("trained, a tenth", "forward"),
    ]
    by_table = scores.filter(like=" 40").rsub(scores["trained 40"], axis=0).groupby("table").mean()
    return [
        summary.table(lead(scores, *pair) for pair in pairs),
        "Leads by table at 40 evaluations",
        summary.frame_table(by_table.drop(columns="trained 40").round(3)),
        "Mean number of sets scored. For greedy it is the most swaps, after its proposals.",
        summary.table([scored.to_dict()]),
    ]

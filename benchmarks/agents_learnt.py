"""Which evidence moves the pretrained agents, by the number of rows.

They search 160 new draws of the pretraining tables. A figure is the mean change in a network's
output when one kind of evidence rises by its standard deviation and all else stays. The value of a
set is in units of the usual difference between leading sets. A bid is the logarithm of the gain
that a feature expects by joining.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import summary
from benchmarks.harness import Cell, Folders, Job, Record, grid, stopwatch

DRAWS = 160
ROWS = {"Under 150 rows": 150, "150 to 600": 600, "Over 600": np.inf}
PRIORS = {
    "Strength alone": ("alone_significance", "alone", "smoothed_alone"),
    "Gain in trees on all features": (
        "forest_significance",
        "forest",
        "trees_significance",
        "trees",
    ),
    "Many distinct values": ("distinct_values",),
    "Overlap with members": ("overlap",),
    "Votes of the proposers": ("votes", "lasted"),
}
VALUE = {
    "Score": ("score", "small_lead", "regressed_score", "median_fold"),
    "Score predicted from other sets": ("predicted_score",),
    "Additive fit of the target": ("fit", "significance"),
    "Additive fit of the smoothed target": ("smoothed_fit",),
    **PRIORS,
}
BID = {
    "Own effect in this search": ("own_effect", "best_try"),
    "Earlier tries": ("tries",),
    "Additive fit of the target": ("added", "added_significance"),
    "Additive fit of the smoothed target": ("smoothed_added",),
    **PRIORS,
}


def _output(network: str, rows: Any, context: Any) -> Any:
    from fsconstraints.rl.marlfs.pretrained.networks import corrections, load_agents, run

    if network == "value":
        return rows[:, 0] + corrections(load_agents(), rows, context)
    return run(load_agents(), network, rows, context)[:, 0]


def _effects(
    network: str, kinds: Mapping[str, Sequence[str]], rows: Any, context: Any
) -> Iterator[Record]:
    from fsconstraints.rl.marlfs.pretrained.networks import INPUTS

    for kind, names in kinds.items():
        raised = rows + rows.std(axis=0) * np.isin(INPUTS[network], names)
        after, before = (_output(network, x, context) for x in (raised, rows))
        yield {"network": network, "evidence": kind, "effect": float((after - before).mean())}


def draw(folders: Folders, cell: Cell) -> Record:
    from benchmarks import pretrain
    from fsconstraints import Error, load_agents
    from fsconstraints.problem.training.practice import Practice
    from fsconstraints.problem.training.stand_ins import StandIn
    from fsconstraints.rl.marlfs.pretrained.options import AGENTS

    rng, log, effects, rows = np.random.default_rng([77, cell["draw"]]), list[Any](), [], 0
    with stopwatch() as times, suppress(Error):
        practice = Practice(pretrain.draw(folders, rng), rng)
        scorer, rows = (
            StandIn(practice.dataset, practice.whole, False, rng),
            len(practice.dataset.train),
        )
        practice.search(practice.question(()), scorer, load_agents(), 30, log)
    if moves := [each.agent_rows for step in log for each in step.tries]:
        last, agents = log[-1], np.vstack(moves)
        joining = agents[agents[:, AGENTS.index("member")] == 0]
        effects += _effects("value", VALUE, last.rows, last.context)
        effects += _effects("bid", BID, joining, last.context) if len(joining) else ()
        first = _output("value", last.rows, last.context).argmax() == 0
        effects.append(
            {"network": "value", "evidence": "Accepts the best score", "effect": 1.0 * first}
        )
    return {**times, "rows": rows, "effects": effects}


def jobs(folders: Folders) -> list[Job]:
    return [Job("ours", cell, draw) for cell in grid(draw=range(DRAWS))]


def report(records: dict[str, list[Record]]) -> list[str]:
    if not (rows := [{"rows": r["rows"], **e} for r in records["draw"] for e in r["effects"]]):
        return [summary.table([])]
    effects = pd.DataFrame(rows)
    effects["rows"] = pd.cut(effects["rows"], [0, *ROWS.values()], labels=list(ROWS))
    means = effects.pivot_table(
        "effect", ["network", "evidence"], "rows", observed=True, sort=False
    )
    return [summary.frame_table(means[list(ROWS)].map("{:+.2f}".format))]

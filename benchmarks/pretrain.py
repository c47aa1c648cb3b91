"""Makes the agents' weights: `python -m benchmarks.pretrain DATA WEIGHTS.json`.

The first round is played by agents that add up their evidence with equal weights, and each later
one by the agents that all earlier rounds have trained. Half of the tables are real.
"""

from __future__ import annotations

import argparse
import functools
import logging
from pathlib import Path

import numpy as np

from benchmarks import pretraining_tables
from benchmarks.harness import Folders
from fsconstraints.data.dataset import Dataset
from fsconstraints.problem.training import practised
from fsconstraints.rl.marlfs.pretrained.networks import by_hand

ROUNDS = 1200, 1200, 2000, 2800


def draw(folders: Folders, rng: np.random.Generator) -> Dataset:
    if rng.random() < 0.5:
        return Dataset(*pretraining_tables.generated(rng), n_jobs=1)
    return Dataset(*pretraining_tables.real(folders, rng), n_jobs=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    logging.getLogger().handlers[0].addFilter(lambda record: "round" in record.msg)
    tables = functools.partial(draw, Folders(given.data, given.weights.parent))
    start = by_hand()
    start.weights["promise.last_bias"] -= 3  # Value iteration starts from next to no promise.
    practised(start, tables, ROUNDS, given.seed, given.jobs).save(given.weights)


if __name__ == "__main__":
    main()

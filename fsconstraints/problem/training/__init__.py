"""Trains the agents by practice: on the user's tables, or on many for the shipped weights."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.problem import Problem
from fsconstraints.problem.training.practice import (
    FEWEST_FEATURES,
    FEWEST_ROWS,
    SEARCHES_A_DRAW,
    Practice,
)
from fsconstraints.rl.marlfs.pretrained.experience import Choices, Transitions, stacked
from fsconstraints.rl.marlfs.pretrained.networks import Agents, load_agents
from fsconstraints.runtime.clock import progress
from fsconstraints.runtime.parallel import one_blas_thread
from fsconstraints.runtime.pytorch import require_torch

Draw = Callable[[np.random.Generator], Dataset]

_GENTLE_PACE = 0.1
_MOST_ROWS = 20_000


def train_agents(
    problems: Problem | Iterable[Problem],
    searches: int = 200,
    *,
    start: Agents | None = None,
    random_state: int = 0,
    n_jobs: int | None = -1,
) -> Agents:
    """Train the agents further on your own tables. This needs PyTorch.

    They search random parts of the training rows under random rules, and are rewarded by the
    score on other training rows. A problem's rules, quality and held-out rows play no part.

    Parameters
    ----------
    problems : Problem, or a list of them
        Each gives a table and its target, with any groups and times.
    searches : int, default=200
        About how many searches to practise in all.
    start : Agents, default=None
        The agents to train. The default is the pretrained ones. They are left as they are.
    random_state : int, default=0
        The seed. The result does not depend on `n_jobs`.
    n_jobs : int, default=-1
        How many processes practise at once.

    Returns
    -------
    Agents
        To `save`, or to pass as `MarlfsConfig(weights=...)`.
    """
    given = list(problems) if isinstance(problems, Iterable) else [problems]
    if not given or not all(isinstance(each, Problem) for each in given):
        raise Error("Give the tables as problems, as in train_agents([Problem(X, y)]).")
    if not (start is None or isinstance(start, Agents)):
        raise Error("start takes agents. Open their file with fsconstraints.load_agents.")
    seed = whole("random_state", random_state, 0)
    draw = functools.partial(_one_of, [_rows_to_practise_on(each) for each in given])
    rounds = [whole("The number of searches", searches)]
    return practised(start or load_agents(), draw, rounds, seed, n_jobs or 1, _GENTLE_PACE)


def practised(
    agents: Agents, draw: Draw, rounds: Sequence[int], seed: int, n_jobs: int, pace: float = 1.0
) -> Agents:
    """Train the agents in rounds, and return the new agents.

    In each round they make that many searches on tables from `draw`, and then learn from all
    searches so far. `pace` scales the learning rate.
    """
    require_torch("Training the agents needs")
    from fsconstraints.rl.marlfs.pretrained.fitting import fitted

    found: list[tuple[list[Any], list[Any]]] = []
    for number, searches in enumerate(rounds):
        progress.info("Practising %d searches in round %d of %d", searches, number + 1, len(rounds))
        draws = np.arange(-(-searches // SEARCHES_A_DRAW))
        parts = np.array_split(draws, min(len(draws), 4 * effective_n_jobs(n_jobs)))
        tasks = (delayed(_practise)(agents, draw, (seed, number), part) for part in parts)
        found += [each for part in Parallel(n_jobs)(tasks) for each in part]
        if not found:
            raise Error("No search could be practised on these tables. Allow more searches.")
        choices, transitions = (
            map(np.concatenate, zip(*side, strict=True)) for side in zip(*found, strict=True)
        )
        agents = fitted(agents, Choices(*choices), Transitions(*transitions), seed + number, pace)
    return agents


@one_blas_thread()
def _practise(
    agents: Agents, draw: Draw, seed: tuple[int, int], draws: Iterable[int]
) -> list[tuple[list[Any], list[Any]]]:
    found = []
    for number in draws:
        rng = np.random.default_rng([*seed, number])
        with suppress(Error):  # The rows that were drawn may not be enough to split.
            choices, transitions = Practice(draw(rng), rng).searches(agents)
            found += [(stacked(choices), stacked(transitions))] * bool(choices and transitions)
    return found


def _rows_to_practise_on(problem: Problem) -> Dataset:
    dataset = problem._prepared.facts.table("Training the agents")
    features = len(dataset.names) - len(dataset.left_out)
    if len(dataset.train) < FEWEST_ROWS or features < FEWEST_FEATURES:
        raise Error(
            f"To practise, the agents need {FEWEST_ROWS} training rows and {FEWEST_FEATURES} "
            f"features. One table has {len(dataset.train)} and {features}."
        )
    return dataset.subset(np.sort(np.random.default_rng(0).permutation(dataset.train)[:_MOST_ROWS]))


def _one_of(datasets: Sequence[Dataset], rng: np.random.Generator) -> Dataset:
    return datasets[int(rng.integers(len(datasets)))]

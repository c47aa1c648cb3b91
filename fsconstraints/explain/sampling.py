"""Lists of valid sets: all of them, or a random few."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from fsconstraints.core.answer import Part, SequenceAnswer
from fsconstraints.core.errors import OutOfTime
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.core.result import Selection
from fsconstraints.explain.counting.count import EXACT_WORK, each_diagram
from fsconstraints.explain.counting.diagram import Diagram, Features, diagram_of
from fsconstraints.explain.counting.draws import SetChecks, draw
from fsconstraints.explain.counting.plan import Plan, plan_for
from fsconstraints.explain.exchange import Exchange, legend, loss_fields, loss_shown
from fsconstraints.explain.wording import scores_shown, warnings_in
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.kernel.search import KernelSearch
from fsconstraints.solvers.model import Model
from fsconstraints.solvers.objective import Objective

T = TypeVar("T", FeatureSet, Selection)

_FEW = 2000
_BATCH = 500
_RAREST = 200
"""Where fewer than one draw in so many passes the tests, uniformity is given up."""
_IDLE_ROUNDS = 20
_TRY_WORK = 100_000_000


@dataclass(frozen=True)
class Sets(SequenceAnswer[T]):
    """A sequence of valid sets: all of them, a sample, or those near the best.

    Attributes
    ----------
    sets : tuple of FeatureSet or of Selection
        The sets. Those near the best are selections, with their scores.
    headline : str
        What they are, in a sentence.
    complete : bool
        Whether these are all the sets of their kind.
    uniform : bool or None
        For a sample, whether every valid set had exactly the same chance.
    notices : tuple of str
        What the user should know about the answer.
    losses : tuple of Exchange
        For measured sets near the best, the step from the first to each, with its interval.
    """

    sets: tuple[T, ...]
    headline: str
    complete: bool
    uniform: bool | None = None
    notices: tuple[str, ...] = ()
    losses: tuple[Exchange, ...] = ()
    _listed = "sets"

    def to_dict(self) -> dict[str, Any]:
        sets = [s.to_dict() if isinstance(s, Selection) else {"features": list(s)} for s in self]
        sampled = {} if self.uniform is None else {"uniform": self.uniform}
        for each, step in zip(sets, self.losses, strict=False):
            each.update(loss_fields(step))
        measured = {"metric": self.losses[0].metric} if self.losses else {}
        return {"sets": sets, "complete": self.complete, **sampled, **measured}

    def parts(self) -> Iterator[Part]:
        yield self.headline
        scored: list[Selection] = [each for each in self.sets if isinstance(each, Selection)]
        if self.losses:
            yield from _with_losses(self.losses)
        elif scored:
            rows: Iterator[tuple[Selection, str]] = zip(scored, scores_shown(scored), strict=True)
            yield [["Features", "Search score"], *([", ".join(s.features), v] for s, v in rows)]
        else:
            yield [["Features"], *([", ".join(s)] for s in self.sets if isinstance(s, FeatureSet))]
        yield from warnings_in(self.notices)


def _with_losses(steps: Sequence[Exchange]) -> Iterator[Part]:
    scores = scores_shown([step.after for step in steps])
    pairs = zip(steps, scores, strict=True)
    rows = ([", ".join(step.after.features), score, loss_shown(step)] for step, score in pairs)
    yield [["Features", "Score", "Loss"], *rows]
    yield from legend(*steps)


def first_sets(
    model: Model, limit: int, clock: Clock, work: float = np.inf
) -> tuple[list[Features], bool]:
    """Up to `limit` valid sets, and whether there are proven to be no others."""
    walk = KernelSearch(
        model.copy(), Objective.of_weights(np.zeros(model.n_features)), 0, climb=False
    )
    sets: list[Features] = []
    for found in walk.batches(clock, work):
        for i in range(len(found.value)):
            if len(sets) == limit:
                return sets, False
            sets.append(model.features_in(found.true_variables(i)))
    return sets, walk.closed


def sample(model: Model, n: int, clock: Clock, seed: int) -> tuple[list[Features], bool, bool]:
    """Up to `n` different valid sets, whether they are uniform, and whether they are all."""
    rng = np.random.default_rng(seed)
    first, complete = first_sets(model, max(_FEW, 2 * n), clock.share(0.25), _TRY_WORK)
    first = [first[i] for i in rng.permutation(len(first))]
    if complete:
        return first[:n], True, len(first) <= n
    drawn: dict[Features, None] = {}
    uniform, idle = True, 0
    with suppress(OutOfTime):
        for batch, even in _batches(plan_for(model), clock, rng):
            before, uniform = len(drawn), uniform and even
            drawn.update(dict.fromkeys(batch))
            idle = idle + 1 if len(drawn) == before else 0
            if len(drawn) >= n or idle == _IDLE_ROUNDS:
                break
    uniform = uniform and len(drawn) >= n
    return list(drawn | dict.fromkeys(first))[:n], uniform, False


def _batches(
    plan: Plan, clock: Clock, rng: np.random.Generator
) -> Iterator[tuple[list[Features], bool]]:
    """Random valid sets, and whether they are exactly uniform."""
    tests = SetChecks(plan.model.catalog, plan.checks, clock)
    whole = diagram_of(plan, clock, work=EXACT_WORK)
    if whole is not None:
        yield from ((batch, True) for batch in _by_rejection(whole, tests, rng))
    for diagram in each_diagram(plan, whole, clock, rng):
        clock.check()
        sets, _ = draw(diagram, 0, _BATCH, rng, tests)
        # Sets of one draw share much of their history, so only a few of them are used.
        yield [features for features in sets[: _BATCH // 5] if tests.passes(features)], False


def _by_rejection(
    whole: Diagram, tests: SetChecks, rng: np.random.Generator
) -> Iterator[list[Features]]:
    tried = passed = 0
    while tried <= _RAREST * (passed + 10):
        batch = list(filter(tests.passes, draw(whole, 0, _BATCH, rng)[0]))
        tried, passed = tried + _BATCH, passed + len(batch)
        yield batch

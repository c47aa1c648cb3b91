"""What searches leave behind for training, as arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.pretrained.search import SearchStep

_SETS, _FLIPS, _TRIES, _EVERY = 20, 6, 2, 3
_USUAL_UNIT, _MOST = 0.015, 8


class Choices(NamedTuple):
    """Moments at which a set could be accepted. Each has the sets that were in question."""

    rows: Any
    present: Any
    context: Any
    held_out: Any
    """Each set's score on held-out rows, less the first's, in the search's unit."""
    unit: Any
    weight: Any


class Transitions(NamedTuple):
    """Steps from a set, each with up to two moves."""

    before: Any
    context: Any
    after: Any
    """The rows of the current set and of the moves' sets, once those are scored."""
    context_after: Any
    rescaling: Any
    """From the unit after to the unit before."""
    tried: Any
    complete: Any
    leads: Any
    """Of the moves' scores over the current set's."""
    agent_rows: Any
    flipped: Any
    move_rows: Any
    weight: Any


def choices_of(log: Sequence[SearchStep], held_out: Callable[[Features], float]) -> list[Choices]:
    """Some of the steps, with the true scores of their leading sets."""
    found = []
    for step in log[::-_EVERY]:
        sets = step.sets[:_SETS]
        scores = np.array([held_out(features) for features in sets])
        leads = ((scores - scores[0]) / step.unit).clip(-_MOST, _MOST)
        rows, present, leads = (
            _padded(part, _SETS) for part in (step.rows, np.ones(len(sets)), leads)
        )
        found.append(Choices(rows, present, step.context, leads, step.unit, _weight(step)))
    return found


def transitions_of(log: Sequence[SearchStep]) -> list[Transitions]:
    found = []
    for step, following in pairwise(log):
        if not (tries := [each for each in step.tries if len(each.agent_rows) <= _FLIPS][:_TRIES]):
            continue
        places = {features: at for at, features in enumerate(following.sets)}
        sets = [step.centre, *(each.features for each in tries)]
        parts = (
            np.ones(len(tries)),
            [each.features in places for each in tries],
            [
                np.clip((each.value - step.centre_value) / step.unit, -_MOST, _MOST)
                for each in tries
            ],
            [_padded(each.agent_rows, _FLIPS) for each in tries],
            [_padded(np.ones(len(each.agent_rows)), _FLIPS) for each in tries],
            [each.move_row for each in tries],
        )
        found.append(Transitions(
            step.rows[step.sets.index(step.centre)], step.context,
            _padded(following.rows[[places.get(s, 0) for s in sets]], 1 + _TRIES),
            following.context, min(following.unit / step.unit, 2),
            *(_padded(part, _TRIES) for part in parts), _weight(step),
        ))  # type: ignore[call-arg]  # fmt: skip
    return found


def stacked(records: Sequence[Sequence[Any]]) -> list[Any]:
    """One array for each field of these records."""
    return [np.array(field, np.float32) for field in zip(*records, strict=True)]


def _weight(step: SearchStep) -> float:
    """A mistake costs in proportion to the unit. If all sets tie there is nothing to learn."""
    return 0.0 if step.unit < 1e-9 else min(max(step.unit / _USUAL_UNIT, 0.1), 3.0)


def _padded(rows: Any, length: int) -> Any:
    rows = np.asarray(rows, np.float32)[:length]
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), np.float32)])

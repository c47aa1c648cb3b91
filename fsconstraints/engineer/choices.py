"""The sets of formulas that a search offers, and the choice among them by validation scores.

Scores have a row for each choice, with the score on all rows first and then on bootstrap samples.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.engineer.sample import SearchRows
from fsconstraints.engineer.scaling import standard
from fsconstraints.engineer.search import Candidates
from fsconstraints.engineer.source_rules import Allowed
from fsconstraints.engineer.trees import Tree
from fsconstraints.evaluation.intervals import bootstrap_z

Choice = tuple[Tree, ...]

_HARM = -1.0
"""A choice harms the trees if it leaves them behind by more than this many standard errors."""
_TREE_WEIGHT = 2.0
"""A choice's worth is the share of a linear model's error that it saves, plus twice the trees'."""
_LEAST_WORTH = 0.01
_SUMS, _SUMS_COST = 2, 0.01
"""So many weighted sums are offered. They are hard to read, so they must add this much worth."""
_MODEL_Z = (0.0, 0.0, 0.0, 1.0, 0.5)
_MORE_Z, _MORE_GAIN = 0.5, 0.1
"""Beside formulas that help the user's model, more need a larger lead, and this share more gain."""
_SAME = 1 - 1e-9
"""Formulas with this correlation are one feature written in two ways, as `a - b` and `b - a`."""


def default_choices(found: Candidates, most: int) -> list[Choice]:
    """Return no formula, the curves, two ways to share the room, and two sets with sums.

    One of those lacks the other features for trees, as a good sum often makes them needless.
    """
    mixes = (
        (*found.terms, *found.for_trees),
        _with_terms(found, found.for_trees, most),
        _with_terms(found, found.sums[:_SUMS], most),
        _with_terms(found, (*found.for_trees, *found.sums[:_SUMS]), most),
    )
    return [(), found.curves, *((*mix, *found.minor)[:most] for mix in mixes)]


def model_choices(found: Candidates, most: int, all_columns: bool) -> list[Choice]:
    """Return no formula, the terms, and the terms with minor ones, sums or features for trees.

    Unless the model may have all columns, the terms' sources may crowd out better columns. The
    curves need no further sources, and so they then come before the terms.
    """
    curves = () if all_columns else found.curves
    longer = [(*found.terms, *more)[:most] for more in (found.minor, found.sums)]
    return [(), curves, found.terms, *longer, _with_terms(found, found.for_trees, most)]


def _with_terms(found: Candidates, for_trees: Choice, most: int) -> Choice:
    """Where room is short, the features for trees get up to a third of it, rounded up."""
    for_trees = tuple(dict.fromkeys(for_trees))
    room = max(most - len(found.terms), min(math.ceil(most / 3), len(for_trees)))
    return (*found.terms[: most - room], *for_trees[:room])


def reconciled(choice: Choice, found: Candidates, sample: SearchRows, allowed: Allowed) -> Choice:
    """Drop what repeats a formula or breaks the rules, as the kinds were found apart.

    The sums have the first claim after the terms, because the other kinds have sets without them.
    """
    if len(choice) < 2:
        return choice
    block = standard(sample.block(choice))
    repeats = np.tril(np.abs(block @ block.T) > _SAME * block.shape[1], -1).any(axis=1)
    distinct = [tree for tree, repeat in zip(choice, repeats, strict=True) if not repeat]
    kept: list[Tree] = []
    for tree in sorted(distinct, key=lambda tree: tree not in (*found.terms, *found.sums)):
        if allowed([*kept, tree]):
            kept.append(tree)
    return tuple(tree for tree in distinct if tree in kept)


def best_by_default(choices: Sequence[Choice], linear: Floats, trees: Floats) -> int:
    """Return the choice that lowers the two models' errors most, and does not harm the trees."""
    worth = _share_saved(linear[:, 0]) + _TREE_WEIGHT * _share_saved(trees[:, 0])
    worth[-2:] -= _SUMS_COST, 2 * _SUMS_COST
    useful = (at for at, choice in enumerate(choices) if choice and worth[at] > _LEAST_WORTH)
    harmless = (at for at in useful if bootstrap_z(trees[at] - trees[0]) > _HARM)
    return max(harmless, key=lambda at: worth[at], default=0)


def _share_saved(scores: Floats) -> Floats:
    """Turn shares of variance explained into shares of the plain model's error that are saved."""
    saved: Floats = (scores - scores[0]) / max(1 - float(scores[0]), 1e-6)
    return saved


def best_for_model(choices: Sequence[Choice], scores: Floats) -> int:
    """Return the position of the last choice that is clearly ahead of the best before it."""
    best, gains = 0, scores[:, 0] - scores[0, 0]
    for at, needed in enumerate(_MODEL_Z, 1):
        sure = bootstrap_z(scores[at] - scores[best]) > needed + _MORE_Z * bool(best)
        is_new = choices[at] not in ((), choices[best])
        if sure and is_new and gains[at] > gains[best] * (1 + _MORE_GAIN):
            best = at
    return best

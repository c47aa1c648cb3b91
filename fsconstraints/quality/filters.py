"""The qualities that need no model.

Several targets get the mean of their scores, and survival is read as its martingale residual.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fsconstraints.core.arrays import Floats, Ints
from fsconstraints.core.pairwise import Pairwise
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.summed_association import association_with
from fsconstraints.data.table import is_finite, level_codes, level_places
from fsconstraints.quality.base import Quality
from fsconstraints.quality.information import CHANCE_SCORE, Information, JointInformation
from fsconstraints.quality.summed_information import SummedInformation

_LEAST_RESIDUAL = 1e-9
"""Keeps the F statistic of a perfect predictor finite."""


_Filter = Callable[[Dataset, Ints], Quality]


def _mean_over_targets(of_one: _Filter) -> _Filter:
    @functools.wraps(of_one)
    def of_all(dataset: Dataset, used: Ints) -> Quality:
        each = [of_one(part, used) for part in dataset.by_target()]
        return replace(each[0], scores=np.mean([quality.scores for quality in each], axis=0))

    return of_all


@_mean_over_targets
def mi(dataset: Dataset, used: Ints) -> Quality:
    """Each feature's mutual information with the target."""
    return Quality("mi", _information(dataset, used).relevance(), negligible=CHANCE_SCORE)


@_mean_over_targets
def mrmr(dataset: Dataset, used: Ints) -> Quality:
    """Minimum redundancy, maximum relevance: mutual information, less what pairs share."""
    information = _information(dataset, used)
    pairs = Pairwise(len(dataset.names), information.redundancy, (0, information.most_shared))
    return Quality("mrmr", information.relevance(), "mrmr", pairs, negligible=CHANCE_SCORE)


def jmi(dataset: Dataset, used: Ints) -> Quality:
    """Joint mutual information: what each pair of features says about the target."""
    kind = JointInformation if dataset.table.is_dense else SummedInformation
    each = [kind(part, used) for part in dataset.by_target()]
    most = float(np.mean([information.target_entropy for information in each]))
    pairs = Pairwise(len(dataset.names), functools.partial(_mean_joint, each), (0, most))
    scores = np.mean([information.relevance() for information in each], axis=0)
    return Quality("jmi", scores, "jmi", pairs, negligible=CHANCE_SCORE)


def fcbf(dataset: Dataset, used: Ints) -> Quality:
    """Mutual information. Two features that share more than the weaker one scores clash."""
    each = [_information(part, used) for part in dataset.by_target()]
    information, scores = each[0], np.mean([one.relevance() for one in each], axis=0)
    clashes = Pairwise(len(scores), functools.partial(_clashes, information, scores))
    return Quality("fcbf", scores, clashes=clashes, negligible=CHANCE_SCORE)


@_mean_over_targets
def correlation(dataset: Dataset, used: Ints) -> Quality:
    """Each feature's absolute association with the target, adjusted for its number of levels."""
    explained, terms = _explained(dataset, used)
    spare = dataset.n_rows - 1 - terms
    # Each term beyond the first explains some variance by chance alone.
    adjusted = explained - (1 - explained) * (terms - 1) / np.maximum(spare, 1)
    return Quality("correlation", np.sqrt(np.maximum(adjusted, 0)) * ((spare > 0) | (terms == 1)))


@_mean_over_targets
def f(dataset: Dataset, used: Ints) -> Quality:
    """Each feature's F statistic against the target."""
    explained, terms = _explained(dataset, used)
    spare = np.maximum(dataset.n_rows - 1 - terms, 0)
    return Quality("f", explained / terms * spare / np.maximum(1 - explained, _LEAST_RESIDUAL))


def _information(dataset: Dataset, used: Ints) -> Information:
    return (Information if dataset.table.is_dense else SummedInformation)(dataset, used)


def _mean_joint(
    each: Sequence[JointInformation | SummedInformation], rows: Ints, columns: Ints
) -> Floats:
    first, *others = (information.joint(rows, columns) for information in each)
    return sum(others, first) / len(each) if others else first


def _clashes(information: Information, scores: Floats, rows: Ints, columns: Ints) -> Floats:
    shared = information.redundancy(rows, columns)
    weaker = np.minimum(scores[rows, None], scores[columns])
    return ((shared > 0) & (shared >= weaker)).astype(np.float64)


def _explained(dataset: Dataset, used: Ints) -> tuple[Floats, Floats]:
    """Each feature's squared association with the target, and its degrees of freedom.

    A number explains nothing of the rows where it is missing, so three lucky values cannot win.
    Where its pattern of gaps explains more than its values, that counts instead.
    """
    table, target = dataset.table, dataset.target.column
    explained, terms = np.zeros(len(dataset.names)), np.ones(len(dataset.names))
    explained[used] = np.minimum(association_with(table, used, target, dataset.n_jobs), 1) ** 2
    numbers = used[table.levels[used] == 0]
    known = table.count(is_finite, numbers, dataset.n_jobs)
    explained[numbers] *= known / table.n_rows
    if len(gappy := numbers[known < table.n_rows]):
        by_gaps = association_with(table, gappy, target, dataset.n_jobs, of_gaps=True)
        explained[gappy] = np.maximum(explained[gappy], np.minimum(by_gaps, 1) ** 2)
    for j, counts in table.level_counts(used[table.levels[used] > 0]).items():
        terms[j] = level_places(counts).max()
    target_terms = level_codes(target.values).max() if target.levels else 1
    return explained, np.maximum(terms, max(target_terms, 1))

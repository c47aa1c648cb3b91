"""The queries that repeat the whole selection on other rows: stability and cross-validation."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Ints
from fsconstraints.core.checks import whole
from fsconstraints.core.errors import Error, Infeasible, OutOfTime
from fsconstraints.data.dataset import Dataset
from fsconstraints.data.splits import subsample
from fsconstraints.evaluation.folds import with_events
from fsconstraints.evaluation.spec import ModelScore
from fsconstraints.explain import diagnosis
from fsconstraints.explain.joint import one_set, witness
from fsconstraints.explain.performance import Performance, Score
from fsconstraints.explain.stability import Stability
from fsconstraints.problem.derived import check_unseen
from fsconstraints.problem.notices import on_baseline
from fsconstraints.problem.options import SearchOptions
from fsconstraints.problem.prepared import Prepared
from fsconstraints.problem.searching import alternatives
from fsconstraints.report.result import Result
from fsconstraints.runtime.clock import Clock, progress
from fsconstraints.search.question import Size


@dataclass
class _Tally:
    """Counts how the repeats of a selection ended, for the notices."""

    unit: str
    asked: int
    found: int = 0
    unproven: int = 0
    constant: int = 0
    other_quality: int = 0
    failures: list[Infeasible] = field(default_factory=list)

    def notices(self) -> Iterator[str]:
        of = f"of {self.asked} {self.unit}"
        if self.failures:
            rules = "; ".join(map(str, self.failures[0].conflict))
            yield f"No set obeyed the rules in {len(self.failures)} {of}, at first for: {rules}"
        if self.constant:
            yield f"{self.constant} {of} were skipped, as their target has one value."
        if undone := self.asked - self.found - self.constant - len(self.failures):
            yield f"Cut short by the time limit: {undone} {of} are missing."
        if self.other_quality:
            yield f"{self.other_quality} {of} used another quality, such as mi in place of gain."
        if self.unproven:
            yield f"In {self.unproven} {of} the sets are not proven to be the best: time ran out."


def stability(
    prepared: Prepared, options: SearchOptions, n_resamples: int, share: float, clock: Clock
) -> Stability:
    """How often each feature is in the best set, on random shares of the training rows."""
    dataset = _refittable(prepared, "Stability")
    n_resamples = whole("n_resamples", n_resamples, 2)
    if not (isinstance(share, numbers.Real) and 0 < share < 1):
        raise Error(f"The share must be between 0 and 1, such as 0.5, not {share!r}.")
    design, rng = dataset.design.take(dataset.train), np.random.default_rng(dataset.random_state)
    samples = (dataset.train[subsample(design, share, rng)] for _ in range(n_resamples))
    tally = _Tally("resamples", n_resamples)
    runs = _repeat(prepared, samples, replace(options, n_sets=1), tally, clock)
    sets = tuple(result[0].features for _, result in runs)
    if not sets:
        _raise_cause(prepared, options.size, tally, clock)
    named = prepared.facts.left_out & prepared.bound.named
    candidates = {*prepared.usable, *named} - prepared.bound.unfitted
    method = f"A resample repeats the whole selection on {share:.0%} of the training {design.unit}."
    told = (*tally.notices(), *_on_copies(prepared), *_on_sample(dataset))
    return Stability(sets, len(tally.failures), len(candidates), method, told)


def cross_validate(
    prepared: Prepared, options: SearchOptions, folds: int, clock: Clock
) -> Performance:
    """The score of the whole procedure: each fold selects its own sets, and tests a model."""
    dataset = _refittable(prepared, "Cross-validation")
    splits = dataset.folds(folds, quiet=True)
    told = [f"The rows allow only {len(splits)} folds."] if len(splits) < folds else []
    told += check_unseen(prepared.formulas, dataset, splits[0]) if prepared.catalog.sources else []
    if dataset.task == "survival":
        n_folds, splits = len(splits), with_events(dataset, splits)
        if skipped := n_folds - len(splits):
            told.append(f"{skipped} of {n_folds} folds were skipped, as they have no event.")
    varied = [split for split in splits if dataset.target.take(split[1]).varies]
    tally = _Tally("folds", len(splits), constant=len(splits) - len(varied) if varied else 0)
    splits = varied or splits
    judge, scores = prepared.facts.judge, []
    for i, result in _repeat(prepared, (train for train, _ in splits), options, tally, clock):
        chosen = [prepared.usable, *(selection.features.numbers for selection in result)]
        scores.append([judge.evaluate(each, *splits[i]).score for each in chosen])
    if not scores:
        _raise_cause(prepared, options.size, tally, clock)
        raise Error(f"No fold could be scored. {' '.join(tally.notices())}")
    ranks = [[f for f in scores if len(f) > k] for k in range(1, max(map(len, scores)))]
    told += [
        f"Set {k} was found in only {len(having)} of {len(scores)} folds."
        for k, having in enumerate(ranks, 1)
        if len(having) < len(scores)
    ]
    return Performance(
        "Cross-validated",
        judge.metric(splits[0][1]).name,
        "Range of folds",
        tuple(Score.of_folds([f[k] for f in having]) for k, having in enumerate(ranks, 1)),
        Score.of_folds([fold[0] for fold in scores]),
        tuple(Score.of_folds([f[k] - f[0] for f in have]) for k, have in enumerate(ranks, 1)),
        f"Each of {len(scores)} folds selected its own sets and tested {judge.name} on other "
        "rows. This scores the procedure, not one list of features.",
        (
            *told,
            *tally.notices(),
            *on_baseline(prepared.catalog, prepared.bound),
            *_on_copies(prepared),
            *_on_sample(dataset),
        ),
    )


def _on_sample(dataset: Dataset) -> Iterator[str]:
    if dataset.is_sampled:
        yield f"The repeats draw only on the sample of {len(dataset.train):,} training rows."


def _on_copies(prepared: Prepared) -> list[str]:
    """The notice of copied rows, unless the problem gave it when it was made."""
    return [n for n in prepared.facts.table("Resampling").on_copies if n not in prepared.notices]


def _refittable(prepared: Prepared, purpose: str) -> Dataset:
    """Return the dataset, or raise if the quality cannot be measured again on other rows."""
    dataset, quality = prepared.facts.table(purpose), prepared.facts.asked_quality
    if isinstance(quality, pd.Series | Mapping):
        raise Error(
            f"{purpose} must measure the features again on other rows, which given scores "
            "do not allow. Choose a quality by name, or pass an unfitted estimator."
        )
    if isinstance(quality, ModelScore) and isinstance(quality.cv, Iterable):
        raise Error(
            f"{purpose} must split other rows into folds, which given folds do not allow. "
            "Give cv as a number or a splitter."
        )
    if hasattr(quality, "fit"):
        from fsconstraints.quality.estimator import is_fitted

        if is_fitted(quality):
            raise Error(
                f"{purpose} must fit the model again on other rows, but it was fitted "
                "beforehand. Pass it unfitted."
            )
    return dataset


def _repeat(
    prepared: Prepared, samples: Iterable[Ints], options: SearchOptions, tally: _Tally, clock: Clock
) -> Iterator[tuple[int, Result]]:
    """Select on each sample of rows. Yield the position and result of each that finds a set."""
    target = prepared.facts.table("Resampling").target
    if options.checkpoint is not None:
        raise Error("A checkpoint serves one search, not its repeats on other rows. Drop it.")
    prepared = prepared.for_search(options.search, options.solver)
    prepared.at(options.size, clock)  # Refuses a bad size at once, and loads the kernels.
    seconds_to_fit = 0.0
    for i, rows in enumerate(samples):
        if clock.remaining <= seconds_to_fit:  # A fit cannot be stopped once it has begun.
            return
        if not target.take(rows).varies:
            tally.constant += 1
            continue
        progress.info("Repeating the selection: %d of %d", i + 1, tally.asked)
        fitting = Clock()
        part = prepared.on_rows(rows)
        seconds_to_fit = fitting.elapsed
        seconds = clock.remaining / min(tally.asked - i, 3)
        try:
            result = alternatives(part, replace(options, time_limit=max(seconds, 0.05)))
        except Infeasible as error:
            tally.failures.append(error)
            continue
        except OutOfTime:
            continue
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        tally.found += 1
        tally.other_quality += result.quality != prepared.quality.name
        tally.unproven += result.stop == "time_limit"
        yield i, result


def _raise_cause(prepared: Prepared, size: Size, tally: _Tally, clock: Clock) -> None:
    """Explain why no repeat found a set. Return if only the resampled rows are to blame."""
    if tally.failures:
        later = Clock(max(clock.remaining, 1))
        if witness(request := one_set(prepared.at(size, later)), later) is None:
            raise diagnosis.no_set(request, later)
    elif tally.constant < tally.asked:
        raise OutOfTime("The time limit passed before one repeat was done. Allow more time.")

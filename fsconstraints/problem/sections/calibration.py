"""Whether the model's numbers can be taken at face value: predictions beside held-out outcomes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from fsconstraints.core.arrays import Flags, Floats, Ints
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.fitted.model import FittedModel
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.problem.sections.model import class_name, event_class
from fsconstraints.report.html import Block, Paragraph, Picture, Tabulated
from fsconstraints.report.plots import CalibrationGroup, as_image, calibration_plot
from fsconstraints.report.text import number_format
from fsconstraints.runtime.clock import Clock

_Z = 1.96
_FEWEST_ROWS, _ROWS_A_GROUP, _MOST_GROUPS, _MOST_TARGETS = 10, 15, 10, 6
"""No group is smaller than the first, so the page gives away no single row."""


def calibration(evidence: ReportEvidence, _: Clock) -> Iterator[Block]:
    facts = evidence.prepared.facts
    dataset = facts.table("Calibration")
    weights = np.ones(dataset.n_rows) if facts.weights is None else facts.weights
    if len(test := dataset.test[weights[dataset.test] > 0]) < 2 * _FEWEST_ROWS:
        raise Error(f"Calibration needs at least {2 * _FEWEST_ROWS} held-out rows. Give a holdout.")
    fitted = evidence.model(0)
    measure = {"classification": _of_classes, "survival": _of_survival}.get(
        dataset.task, _of_numbers
    )
    panels = measure(evidence, dataset, fitted, test, weights)
    groups = [group for each in panels.values() for group in each]
    off = sum(not group.low <= group.predicted <= group.high for group in groups)
    yield (
        "Can the model's numbers be taken at face value? The held-out rows are grouped by their "
        "prediction, and each group's average prediction is set beside what happened. They differ "
        f"by more than chance in {off or 'none'} of the {len(groups)} groups. Even for a perfect "
        "model, about 1 group in 20 would."
    )
    as_shares = dataset.task != "regression"
    yield Picture(as_image(calibration_plot(panels, as_shares)), narrow=len(panels) == 1)
    for title, each in panels.items():
        values = [value for group in each for value in group[1:]]
        shown = "{:.1%}".format if as_shares else number_format(values)
        grid = [[title, "Rows", "Predicted", "Observed (95% interval)"]]
        for i, (rows, predicted, observed, low, high) in enumerate(each, 1):
            verdict = " (too high)" if predicted > high else " (too low)" * (predicted < low)
            found = f"{shown(observed)} ({shown(low)} to {shown(high)})"
            grid.append([f"Group {i}", f"{rows:,}", shown(predicted) + verdict, found])
        yield Tabulated(grid)
    if dataset.task == "survival":
        yield Paragraph(
            "aside",
            "The predictions use the baseline risk of the training rows (Breslow). The observed "
            "risk allows for cases that were followed for a shorter time (Kaplan-Meier).",
        )
    if dataset.design.unit != "rows":
        yield Paragraph(
            "aside", "The intervals take the rows as independent, so they may be too narrow."
        )


def _of_classes(
    evidence: ReportEvidence, dataset: Dataset, fitted: FittedModel, test: Ints, weights: Floats
) -> dict[str, list[CalibrationGroup]]:
    if fitted.estimator is not None and not hasattr(fitted.estimator, "predict_proba"):
        raise Error(f"{fitted.name} gives no probabilities to check.")
    chances, classes = fitted.predict_proba(evidence.rows(test, fitted)), fitted.classes_
    if len(classes) == 2:
        place = classes.tolist().index(event := event_class(dataset))
        title, named, predicted = (
            f"Chance of {class_name(event)}",
            classes[place],
            chances[:, place],
        )
    else:
        title = "Chance that the likeliest class is right"
        named, predicted = classes[chances.argmax(axis=1)], chances.max(axis=1)
    happened, groups = np.asarray(dataset.target.labels(test) == named, np.float64), []
    for at in _grouped(predicted, _MOST_GROUPS):
        own = weights[test][at]
        share = float(np.average(happened[at], weights=own))
        ends = _wilson(share, _effective_rows(own))
        groups.append(CalibrationGroup(len(at), _mean(predicted[at], own), share, *ends))
    return {title: groups}


def _of_numbers(
    evidence: ReportEvidence, dataset: Dataset, fitted: FittedModel, test: Ints, weights: Floats
) -> dict[str, list[CalibrationGroup]]:
    from scipy.special import stdtrit

    outputs = np.reshape(fitted.predict(evidence.rows(test, fitted)), (len(test), -1)).T
    panels = dict[str, list[CalibrationGroup]]()
    triples = zip(fitted.targets[:_MOST_TARGETS], outputs, dataset.target.outputs, strict=False)
    for name, predicted, truth in triples:
        for at in _grouped(predicted, _MOST_GROUPS if len(outputs) == 1 else _MOST_GROUPS // 2):
            own, errors = weights[test][at], truth[test][at] - predicted[at]
            mean, bias = _mean(predicted[at], own), _mean(errors, own)
            spare = max(_effective_rows(own) - 1, 1)
            half = float(stdtrit(spare, 0.975)) * math.sqrt(
                _mean((errors - bias) ** 2, own) / spare
            )
            group = CalibrationGroup(
                len(at), mean, mean + bias, mean + bias - half, mean + bias + half
            )
            panels.setdefault(name, []).append(group)
    return panels


def _of_survival(
    evidence: ReportEvidence, dataset: Dataset, fitted: FittedModel, test: Ints, weights: Floats
) -> dict[str, list[CalibrationGroup]]:
    times, events, train = dataset.target.times, dataset.target.events, dataset.train
    assert times is not None and events is not None
    if not (fitted.is_linear or fitted.name == "LightGBM"):
        raise Error(f"The model ({fitted.name}) only ranks the cases, and gives no risks to check.")
    known, new = (fitted.predict(evidence.rows(rows, fitted)) for rows in (train, test))
    if fitted.is_linear:
        known, new = np.exp(known - known.mean()), np.exp(new - known.mean())
    horizon = float(f"{np.median(times[train]):.2g}")
    steps = _hazard_steps(times[train], events[train], weights[train], known, horizon)[0]
    predicted, groups = -np.expm1(-steps.sum() * new), []
    for at in _grouped(predicted, _MOST_GROUPS // 2):
        rows, own = test[at], weights[test][at]
        steps, at_risk = _hazard_steps(times[rows], events[rows], own, np.ones(len(at)), horizon)
        risk, n = 1 - float(np.prod(1 - steps)), _effective_rows(own)
        if 0 < risk < 1:  # As many uncensored rows as would give Greenwood's variance.
            n *= risk / (1 - risk) / float((steps / (1 - steps) * own.sum() / at_risk).sum())
        elif not risk:
            n *= _mean(times[rows] >= horizon, own)
        groups.append(CalibrationGroup(len(at), _mean(predicted[at], own), risk, *_wilson(risk, n)))
    return {f"Risk of the event by {fitted.targets[0]} {horizon:,.12g}": groups}


def _hazard_steps(
    times: Floats, events: Flags, weights: Floats, ratios: Floats, horizon: float
) -> tuple[Floats, Floats]:
    """At each time up to the horizon, the baseline hazard and the weight that is at risk."""
    distinct, place = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(place, weights * ratios)[::-1], dtype=np.float64)[::-1]
    kept = (distinct <= horizon) & (at_risk > 0)
    return np.bincount(place, weights * events)[kept] / at_risk[kept], at_risk[kept]


def _grouped(predicted: Floats, most: int) -> list[Ints]:
    """Positions in groups of about equal size, by rising prediction. Ties stay together."""
    order = np.argsort(predicted, kind="stable")
    count = min(most, max(2, len(order) // _ROWS_A_GROUP))
    wanted = np.arange(1, count) * len(order) // count
    cuts = [0]
    for cut in np.searchsorted(predicted[order], predicted[order][wanted - 1], "right").tolist():
        if min(cut - cuts[-1], len(order) - cut) >= _FEWEST_ROWS:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def _mean(values: Floats | Flags, weights: Floats) -> float:
    return float(np.average(values, weights=weights))


def _effective_rows(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _wilson(share: float, n: float) -> tuple[float, float]:
    """Wilson's 95% interval of a share of `n` rows."""
    centre, half = (
        n * share + _Z**2 / 2,
        _Z * math.sqrt(max(n * share * (1 - share), 0) + _Z**2 / 4),
    )
    low, high = (centre - half) / (n + _Z**2), (centre + half) / (n + _Z**2)
    return max(min(low, share), 0), min(max(high, share), 1)

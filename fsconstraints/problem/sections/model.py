"""The fitted model: coefficients and points, or what any other model does with each column."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.explain.wording import counted
from fsconstraints.fitted.model import FittedModel
from fsconstraints.problem.sections.evidence import ReportEvidence
from fsconstraints.report.html import Block, Paragraph, Tabulated
from fsconstraints.report.text import features_by_use
from fsconstraints.runtime.clock import Clock

_ROWS_PROBED, _MOST_OUTPUTS, _MOST_LEVELS, _FEWEST_OF_A_LEVEL = 400, 3, 4, 10
_SHARES = (0.05, 0.5, 0.95)
_FEWEST_SHOWN = 5
"""The counts of a smaller bin would give away single rows' outcomes."""


def model(evidence: ReportEvidence, clock: Clock) -> Iterator[Block]:
    dataset, fitted = evidence.prepared.facts.table("A model"), evidence.model(0)
    n_fitted, n_train = evidence.prepared.facts.judge.n_fitted, len(dataset.all_train)
    rows = counted(n_train, "training row") if evidence.result.holdout else f"all {n_train:,} rows"
    rows = f"a sample of {n_fitted:,} of {rows}" if n_fitted < n_train else rows
    scores = " Its scores are the ones above." * bool(evidence.result.holdout)
    yield f"The model of set 1 is {fitted.name}, fitted on {rows}.{scores}"
    if not fitted.is_linear or evidence.coding == "spline":
        yield "It has no short formula, so the table shows how it responds to each column."
        yield from _probed(fitted, evidence, dataset, clock)
    if fitted.is_linear:
        yield from _coefficients(fitted, evidence.coding == "woe")
    if evidence.is_scorecard and fitted.has_points:
        yield from _screening(evidence)
        for position in range(len(evidence.result)):
            yield Paragraph("heading", f"Points: {evidence.name(position).lower()}")
            yield from _points(evidence.model(position), evidence.prepared.facts.weights)
            if position:
                yield _coefficient_table(evidence.model(position)._effects(False))


def _coefficients(fitted: FittedModel, of_evidence: bool) -> Iterator[Block]:
    summary = fitted._effects(fitted.has_curves)
    step = "one more unit of " + ("weight of evidence" if of_evidence else "the term")
    step = "the term, or with its first value against its second" if fitted.has_curves else step
    if fitted.task == "survival":
        meaning = f"A hazard ratio is how many times as fast the event comes with {step}"
    elif fitted.task == "classification":
        classes = fitted.classes_.tolist()
        odds = (
            f"of {class_name(classes[1])}"
            if len(classes) == 2
            else "of a class, against the commonest,"
        )
        meaning = f"An odds ratio is what the odds {odds} are multiplied by with {step}"
    else:
        meaning = f"A coefficient is how much the prediction changes with {step}"
    yield f"{meaning}, if the others stay the same."
    if summary.index.nlevels == 1:
        yield _coefficient_table(summary)
    for output in summary.index.unique(0) if summary.index.nlevels > 1 else ():
        yield Paragraph("heading", str(output))
        yield _coefficient_table(pd.DataFrame(summary.xs(output)))
    yield Paragraph(
        "aside",
        "The same rows chose the features, so these intervals and p-values look surer than they "
        "are. They describe associations, not causes.",
    )


def _coefficient_table(summary: pd.DataFrame) -> Tabulated:
    columns = {"Term": list(map(str, summary.index))}
    columns["Coefficient"] = list(map(_digits, summary["coefficient"]))
    ends = [tuple(map(_digits, pair)) for pair in zip(summary["low"], summary["high"], strict=True)]
    for name in summary.columns.intersection(["odds_ratio", "hazard_ratio"]):
        rows = [_ratios(*row) for row in summary[[name, "ratio_low", "ratio_high"]].to_numpy()]
        columns[name.replace("_", " ").capitalize()] = [row[0] for row in rows]
        ends = [row[1:] for row in rows]
    columns["95% interval"] = [" to ".join(pair) for pair in ends]
    columns["p-value"] = ["below 0.001" if p < 0.001 else f"{p:.3f}" for p in summary["p_value"]]
    for row in np.flatnonzero(summary["coefficient"].isna()):
        for name, cells in list(columns.items())[1:]:
            cells[row] = "determined by other terms" * (name == "Coefficient")
    return Tabulated.of_columns(columns)


def _screening(evidence: ReportEvidence) -> Iterator[Block]:
    """The measures by which a scorecard's features are screened, for those in any set."""
    facts, catalog = evidence.prepared.facts, evidence.prepared.catalog
    names = features_by_use(evidence.result)
    measures = {"Information value": facts.information_values()}
    told = "Information value is a feature's strength on its own: below 0.02 is usually dropped."
    with suppress(Error):  # It needs a time column or a second table.
        measures["Stability index"] = facts.stability_indexes()
        told += " The stability index (PSI) is how far its values shift: above 0.25 is far."
    columns = {"Feature": names}
    for heading, values in measures.items():
        columns[heading] = [f"{values[catalog.index[name]]:.3f}" for name in names]
    sets = list(enumerate(evidence.result, 1))
    columns["In sets"] = [", ".join(str(i) for i, s in sets if n in s.features) for n in names]
    yield Paragraph("heading", "The features")
    yield told
    yield Tabulated.of_columns(columns)


def _points(fitted: FittedModel, weights: Floats | None) -> Iterator[Block]:
    points = fitted.points()
    base, bins = points.iloc[0], points.iloc[1:]
    spec = "z.0f" if (points["points"] % 1 == 0).all() else "z.2f"
    yield (
        f"Start from {base['points']:{spec}} points, and add those of the case's bin for each "
        f"feature. In the total, {base['bin']}."
    )
    starts = (bins["feature"] != bins["feature"].shift()).to_numpy()
    columns = {
        "Feature": [
            str(name) * bool(new) for name, new in zip(bins["feature"], starts, strict=True)
        ],
        "Bin": list(map(str, bins["bin"])),
    }
    columns["Points"] = [f"{value:{spec}}" for value in bins["points"]]
    counts = list(zip(bins["rows"], bins["events"], strict=True))
    few = f"under {_FEWEST_SHOWN}"
    heading = "Rows" if weights is None else "Weighted rows"
    columns[heading] = [few if 0 < n < _FEWEST_SHOWN else f"{n:,.0f}" for n, _ in counts]
    columns[f"Share {class_name(fitted.classes_[1])}"] = [
        f"{events / n:.1%}" if n >= _FEWEST_SHOWN else "" for n, events in counts
    ]
    columns["Weight of evidence"] = [f"{value:z.3f}" for value in bins["woe"]]
    yield Tabulated.of_columns(columns, (0, 1), np.flatnonzero(starts).tolist(), "points")


def _probed(
    fitted: FittedModel, evidence: ReportEvidence, dataset: Dataset, clock: Clock
) -> Iterator[Block]:
    """Permutation importance and partial dependence, on a sample of the training rows."""
    rng = np.random.default_rng(dataset.random_state)
    training = evidence.rows(dataset.train, fitted)
    sample = training.take(rng.permutation(len(training))[:_ROWS_PROBED]).reset_index(drop=True)
    titles, usual = _outputs(fitted, dataset, sample)
    spec = ".0%" if fitted.task == "classification" else "z.3g"
    reliance, effects = {}, dict[str, list[tuple[str, Floats]]]()
    for name in clock.watching(fitted.columns):
        shuffled = _with_cells(sample, sample[name].take(rng.permutation(len(sample))))
        change = np.abs(_outputs(fitted, dataset, shuffled)[1] - usual).mean(axis=0)
        reliance[name] = float((change / np.maximum(usual.std(axis=0), 1e-300)).sum())
        typed = dataset.table.take(dataset.train).column(dataset.names.index(name))
        effects[name] = []
        for row in _typical_rows(typed.values, bool(typed.levels)):
            same = _with_cells(sample, training[name].take([row] * len(sample)))
            mean = _outputs(fitted, dataset, same)[1].mean(axis=0)
            effects[name].append((_label(training[name].iloc[row], bool(typed.levels)), mean))
    names, total = sorted(reliance, key=lambda name: -reliance[name]), sum(reliance.values()) or 1
    columns = {"Column": names, "Reliance": [f"{reliance[name] / total:.0%}" for name in names]}
    for k, title in enumerate(titles if len(titles) <= _MOST_OUTPUTS else ()):
        columns[f"{title}, at each value"] = [
            "; ".join(f"{label} → {mean[k]:{spec}}" for label, mean in effects[name])
            for name in names
        ]
    yield Tabulated.of_columns(columns, (0, *range(2, len(columns))), style="cards")
    yield Paragraph(
        "aside",
        "Reliance is the column's share of how far the predictions move when each column in turn "
        "is shuffled. An arrow gives the average prediction if every case had that value: a low, "
        "middle and high one, or the commonest categories. These are associations, not causes.",
    )


def _with_cells(rows: pd.DataFrame, column: pd.Series[Any]) -> pd.DataFrame:
    changed = rows.copy()
    changed[column.name] = column.array
    return changed


def _outputs(fitted: FittedModel, dataset: Dataset, rows: pd.DataFrame) -> tuple[list[str], Floats]:
    """What the model predicts for these rows, as a title and a column for each output."""
    if fitted.task != "classification":
        titles = [f"Predicted {name}" for name in fitted.targets]
        predicted = np.asarray(fitted.predict(rows), np.float64).reshape(len(rows), -1)
        return ["Risk score"] if fitted.task == "survival" else titles, predicted
    classes = fitted.classes_.tolist()
    if fitted.estimator is None or hasattr(fitted.estimator, "predict_proba"):
        chances = fitted.predict_proba(rows)
    else:
        chances = np.asarray(fitted.predict(rows)[:, None] == fitted.classes_, np.float64)
    shown = [classes.index(event_class(dataset))] if len(classes) == 2 else range(len(classes))
    return [f"Chance of {class_name(classes[k])}" for k in shown], chances[:, shown]


def class_name(label: Any) -> str:
    return f"“{_label(label, True)}”"


def event_class(dataset: Dataset) -> Any:
    """Of two classes, the one that a reader thinks of as the event: 1, true, or else the rarer."""
    assert dataset.target.classes is not None
    if set(classes := dataset.target.classes.tolist()) == {0, 1}:
        return max(classes)
    counts = np.bincount(dataset.target.values[dataset.train].astype(np.int64), minlength=2)
    return classes[int(counts.argmin())]


def _typical_rows(values: Floats, is_category: bool) -> list[int]:
    """The rows that hold a low, middle and high number, or the commonest levels."""
    known = np.flatnonzero(np.isfinite(values))
    distinct, firsts, counts = np.unique(values[known], return_index=True, return_counts=True)
    if is_category or len(distinct) <= len(_SHARES):
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        places = np.sort(common[counts[common] >= _FEWEST_OF_A_LEVEL])
    else:
        places = np.unique(np.searchsorted(counts.cumsum(), np.multiply(_SHARES, len(known))))
    return list(known[firsts[places]].tolist())


def _label(cell: Any, is_category: bool) -> str:
    if isinstance(cell, bool | np.bool_):
        return "yes" if cell else "no"
    if isinstance(cell, numbers.Real):
        return str(cell).removesuffix(".0") if is_category else _digits(float(cell), 3)
    return str(cell).removesuffix(" 00:00:00")


def _digits(value: float, count: int = 4) -> str:
    return f"{float(f'{value:.{count}g}'):z,.12g}"


def _ratios(ratio: float, low: float, high: float) -> tuple[str, ...]:
    """A ratio and its interval. One near 1 needs more decimals to show its distance from 1."""
    gap = abs(ratio - 1)
    decimals = min(8, 1 - math.floor(math.log10(gap))) if 0 < gap < 0.1 else 2
    return tuple(f"{v:.{decimals}f}" if 0.1 <= v < 1000 else f"{v:.2g}" for v in (ratio, low, high))

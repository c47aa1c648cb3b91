"""The common paths of purchases, as a small tree that a person can read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.arrays import Flags
from fsconstraints.explain.wording import amount, counted
from fsconstraints.rl.acquire.trace import Acquisition, json_value

_USUALLY = 0.75
"""A condition is shown if its precision and its recall are at least this."""
_MOST_CATEGORIES = 30


@dataclass(frozen=True)
class Branch:
    """Cases that have made the same purchases so far.

    Attributes
    ----------
    when : str or None
        The simple condition that best tells these cases from the others at the fork, if one does.
    share : float
        Their share of all cases.
    buys : tuple of str
        What is bought for all of them next, in order.
    predictions : dict
        Where the branch ends, the share of its cases that get each label.
    mean_cost : float
        The mean total cost of its cases.
    branches : tuple of Branch
        The branches that follow, commonest first.
    is_rest : bool
        Whether it gathers paths that are too rare to show.
    """

    when: str | None
    share: float
    buys: tuple[str, ...]
    predictions: dict[Any, float]
    mean_cost: float
    branches: tuple[Branch, ...] = ()
    is_rest: bool = False

    def _as_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "buys": list(self.buys),
            "predictions": {str(json_value(k)): share for k, share in self.predictions.items()},
            "branches": [branch._as_dict() for branch in self.branches],
        }

    def _lines(self, depth: int = 0) -> Iterator[str]:
        steps = [f"buy {', '.join(self.buys)}"] * bool(self.buys)
        if self.is_rest:
            steps = ["rarer paths"]
        elif len(self.predictions) == 1:
            steps.append(f"predict {next(iter(self.predictions))}")
        elif self.predictions:
            labels = [f"{label} ({share:.0%})" for label, share in self.predictions.items()]
            steps.append(f"predict {' or '.join(labels[:3])}{' or another' * (len(labels) > 3)}")
        start = f"{'|  ' * depth}{self.share:.0%}{f', {self.when}' if self.when else ''}"
        end = "" if self.branches else f" [cost {amount(round(self.mean_cost, 2))}]"
        yield f"{start}: {', then '.join(steps)}{end}"
        for branch in self.branches:
            yield from branch._lines(depth + 1)


@dataclass(frozen=True)
class Paths(Answer):
    """A summary of what a model buys for some cases. It describes the model, and is no substitute.

    Attributes
    ----------
    n_cases : int
        The number of cases.
    root : Branch
        What is bought for all of them, with the branches that follow.
    """

    n_cases: int
    root: Branch

    @classmethod
    def of(cls, cases: Sequence[Acquisition], min_share: float) -> Paths:
        return cls(len(cases), _branch(cases, 0, None, len(cases), min_share * len(cases)))

    def to_dict(self) -> dict[str, Any]:
        return {"n_cases": self.n_cases, **self.root._as_dict()}

    def parts(self) -> Iterator[Part]:
        yield (
            f"The common paths of {counted(self.n_cases, 'case')}, at a mean cost of "
            f"{amount(round(self.root.mean_cost, 2))}:"
        )
        yield from self.root._lines()


def _branch(
    cases: Sequence[Acquisition], depth: int, when: str | None, total: int, fewest: float
) -> Branch:
    """Follow cases that share their first `depth` purchases, up to the next fork."""
    buys = []
    while len(ways := _ways(cases, depth)) == 1 and None not in ways:
        buys.append(str(cases[0].purchases[depth]))
        depth += 1
    share, cost = len(cases) / total, _mean_cost(cases)
    counts = Counter(case.prediction for case in cases).most_common()
    if list(ways) == [None] and (len(counts) == 1 or counts[-1][1] < fewest):
        return Branch(when, share, tuple(buys), {k: n / len(cases) for k, n in counts}, cost)
    stopped, groups = ways.pop(None, []), list(ways.values())
    by_label = defaultdict(list)
    for k in stopped:
        by_label[cases[k].prediction].append(k)
    groups += by_label.values() if all(len(g) >= fewest for g in by_label.values()) else [stopped]
    known = pd.DataFrame([{str(p): p.value for p in case.purchases[:depth]} for case in cases])
    branches, rest = [], []
    for group in sorted(groups, key=len, reverse=True):
        own = [cases[k] for k in group]
        if len(own) < fewest:
            rest += own
        else:
            condition = _condition(known, np.isin(np.arange(len(cases)), group))
            branches.append(_branch(own, depth, condition, total, fewest))
    if rest:
        branches.append(Branch(None, len(rest) / total, (), {}, _mean_cost(rest), is_rest=True))
    return Branch(when, share, tuple(buys), {}, cost, tuple(branches))


def _ways(cases: Sequence[Acquisition], depth: int) -> dict[Any, list[int]]:
    """Group the cases' positions by their next purchase, which is None for those that stop."""
    ways = defaultdict(list)
    for k, case in enumerate(cases):
        ways[case.purchases[depth].path if depth < len(case.purchases) else None].append(k)
    return dict(ways)


def _mean_cost(cases: Sequence[Acquisition]) -> float:
    return float(np.mean([case.cost for case in cases]))


def _condition(known: pd.DataFrame, chosen: Flags) -> str | None:
    """Describe the chosen cases by one known value, if that beats saying nothing."""
    best, n = (0.0, ""), chosen.sum()
    for name, column in known.items():
        for text, meets in _tests(str(name), column, chosen):
            hits = (meets & chosen).sum()
            if (
                hits >= _USUALLY * max(n, meets.sum())
                and (meets & ~chosen).sum() < (~chosen).sum() / 2
            ):
                best = max(best, (2 * hits / (n + meets.sum()), text), key=lambda pair: pair[0])
    return None if not best[0] else f"{'if' if best[0] == 1 else 'mostly if'} {best[1]}"


def _tests(name: str, column: pd.Series[Any], chosen: Flags) -> Iterator[tuple[str, Flags]]:
    """Yield the conditions on one value that are worth trying, each with the cases that meet it."""
    yield f"{name} is missing", column.isna().to_numpy()
    if column.dtype.kind not in "if" or column.nunique() <= 2:
        for value in column.value_counts().index[:_MOST_CATEGORIES]:
            shown = amount(value) if isinstance(value, float) else str(value)[:40]
            yield f"{name} is {shown}", (column == value).to_numpy(bool, na_value=False)
        if column.nunique() > 2:
            shares = pd.Series(chosen).groupby(column).mean()
            if 1 < len(some := shares.index[shares > 0.5]) <= 4:
                words = " or ".join(str(value)[:40] for value in some)
                yield f"{name} is {words}", column.isin(some).to_numpy()
        return
    # The best range has the most chosen cases over others: the largest rise of a running sum.
    net = pd.Series(np.where(chosen, 1, -1)).groupby(column).sum()
    sums = np.append(0, net.cumsum())
    end = int((sums - np.minimum.accumulate(sums)).argmax())
    if end:
        first = int(sums[:end].argmin())
        low, high = net.index[first], net.index[end - 1]
        text = f"{name} is {low:.6g}" + f" to {high:.6g}" * int(low < high)
        if first == 0 or end == len(net):
            text = f"{name} <= {high:.6g}" if first == 0 else f"{name} >= {low:.6g}"
        yield text, column.between(low, high).to_numpy()

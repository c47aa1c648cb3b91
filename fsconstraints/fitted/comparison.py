"""The coefficients of several linear models side by side, such as those of a frontier."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fsconstraints.core.answer import Answer, Part
from fsconstraints.core.records import plain

_SHOWN = {
    "hazard_ratio": "Hazard ratios",
    "odds_ratio": "Odds ratios",
    "coefficient": "Coefficients",
}
_MOST_ACROSS = 8


@dataclass(frozen=True, eq=False)
class CoefficientGrid(Answer):
    """What `FittedModel.summary` gave for each set, by the set's cost."""

    summaries: Mapping[str, pd.DataFrame]
    of_quartiles: bool = False
    """Whether they are those of `FittedModel.contrasts` instead."""

    def to_dict(self) -> dict[str, Any]:
        each = self.summaries.items()
        return {cost: plain(table.reset_index().to_dict("records")) for cost, table in each}

    def parts(self) -> Iterator[Part]:
        if not self.summaries:
            return
        first = next(iter(self.summaries.values()))
        column = next(name for name in _SHOWN if name in first)
        whose = "".join(f" of the class {label}" for label in set(first.get("positive_class", ())))
        show = "{:.4g}".format if column == "coefficient" else ratio_shown
        step = "a high value against a low one" if self.of_quartiles else "one more unit"
        yield f"{_SHOWN[column]}{whose} in the set of each cost. A number's is for {step}."
        costs = list(self.summaries)
        across = math.ceil(len(costs) / math.ceil(len(costs) / _MOST_ACROSS))
        rows: dict[str, dict[str, str]] = {}
        for cost, table in self.summaries.items():
            for term, value in table.loc[table["feature"] != "", column].items():
                label = ": ".join(map(str, term)) if isinstance(term, tuple) else str(term)
                rows.setdefault(label, {})[cost] = "none" if math.isnan(value) else show(value)
        for some in (costs[at : at + across] for at in range(0, len(costs), across)):
            cells = ([label, *(row.get(cost, "") for cost in some)] for label, row in rows.items())
            yield [["Term", *some], *(row for row in cells if any(row[1:]))]


def ratio_shown(ratio: float) -> str:
    """Format an odds or hazard ratio with three digits, or more if it is close to 1."""
    if not 0 < abs(ratio - 1) < 0.1:
        return f"{ratio:#.3g}".removesuffix(".")
    return f"{ratio:.{min(1 - math.floor(math.log10(abs(ratio - 1))), 12)}f}"

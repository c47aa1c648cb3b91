"""What a search returns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, overload

from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import FeatureSet
from fsconstraints.io.versioned import JsonFormat

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from fsconstraints.io.files import File

FORMAT = JsonFormat(
    "fsconstraints result",
    version=1,
    what="a saved result",
    advice="Write one with result.save() or with select --output FILE.json.",
    max_bytes=2**27,
)

Status = Literal["optimal", "feasible"]
Stop = Literal["complete", "exhausted", "time_limit", "interrupted", "evaluations"]


@dataclass(frozen=True)
class BudgetUse:
    """How much of an upper limit on a sum one set uses."""

    rule: Source
    name: str
    """The rule's label, or else the sum as written; under a `for`, with its group."""
    used: Fraction
    limit: Fraction

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "used": float(self.used),
            "limit": float(self.limit),
            "line": self.rule.line,
        }


@dataclass(frozen=True)
class Selection:
    """One feature set that obeys every rule."""

    features: FeatureSet
    quality: float
    objective: float
    """The quality plus the weights of the preferences that hold."""
    status: Status
    """Only a proof makes it "optimal"."""
    bound: float
    """No valid set in this one's place has a higher objective. After a simultaneous search, each
    set carries the whole gap of the sum or the minimum. A black box's is infinite, or a proof."""
    budgets: tuple[BudgetUse, ...] = ()
    holdout: float | None = None
    """The score of a model on rows that the selection never saw."""

    @property
    def gap(self) -> float:
        """How much better the best set in this one's place can be at most."""
        return self.bound - self.objective

    @property
    def budget_names(self) -> list[str]:
        """A distinct name for each budget, as two rules may limit the same sum."""
        seen: Counter[str] = Counter()
        names = []
        for budget in self.budgets:
            seen[budget.name] += 1
            count = seen[budget.name]
            names.append(budget.name if count == 1 else f"{budget.name} ({count})")
        return names

    def to_dict(self) -> dict[str, Any]:
        return {
            "features": list(self.features),
            **({"sources": list(self.features.sources)} if self.features.catalog.sources else {}),
            "size": len(self.features),
            "quality": _finite(self.quality),
            "objective": _finite(self.objective),
            "status": self.status,
            "bound": _finite(self.bound),
            "gap": _finite(self.gap),
            "budgets": [budget.to_dict() for budget in self.budgets],
            "holdout": _finite(self.holdout),
        }


@dataclass(frozen=True)
class Holdout:
    """How the sets were scored on held-out rows."""

    metric: str
    rows: int
    all_features: float
    """The same model's score with every usable column."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "metric": self.metric,
            "rows": int(self.rows),
            "all_features": _finite(self.all_features),
        }


class Deferred(Mapping[str, Any]):
    """Values that are worked out on first use. Then, as in a pickle, their sources are let go."""

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._content: dict[str, Any] | Callable[[], dict[str, Any]] = make

    def _values(self) -> dict[str, Any]:
        if not isinstance(self._content, dict):
            self._content = self._content()
        return self._content

    def __getitem__(self, key: str) -> Any:
        return self._values()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._values(),)

    def __repr__(self) -> str:
        return repr(self._values())


@dataclass(frozen=True)
class Result(Sequence[Selection]):
    """The alternatives: in the order found or, from a simultaneous search, best first."""

    sets: tuple[Selection, ...]
    stop: Stop
    notices: list[str]
    quality: str
    """The name of the quality."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """The score of each feature that is in any set."""
    task: str | None = None
    holdout: Holdout | None = None
    seconds: float = field(default=0.0, compare=False)
    evaluations: int | None = None
    """How many sets a black box scored."""
    failures: int = 0
    """How many of them failed to get a score."""
    curve: tuple[float, ...] = ()
    """The best objective after each evaluation."""
    origin: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """What the sets were chosen from: the rules, options, seed, and digests of the tables."""
    classes: tuple[str, ...] = ()
    """The target's classes as text. There are none for regression."""

    @property
    def common(self) -> FeatureSet:
        """The features that every set has."""
        shared = self.sets[0].features.mask
        for selection in self.sets:
            shared &= selection.features.mask
        return FeatureSet(self.sets[0].features.catalog, shared)

    @overload
    def __getitem__(self, index: int) -> Selection: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Selection]: ...
    def __getitem__(self, index: int | slice) -> Selection | Sequence[Selection]:
        return self.sets[index]

    def __iter__(self) -> Iterator[Selection]:
        return iter(self.sets)

    def __len__(self) -> int:
        return len(self.sets)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, ready for JSON. A number that is not finite is None."""
        curve, catalog = list(map(_finite, self.curve)), self.sets[0].features.catalog
        derived = {name: list(sources) for name, sources in catalog.sources.items()}
        effort = {"evaluations": self.evaluations, "failures": self.failures, "curve": curve}
        return {
            **FORMAT.head,
            "sets": [selection.to_dict() for selection in self.sets],
            "stop": self.stop,
            "notices": list(self.notices),
            "common": list(self.common),
            "quality_name": self.quality,
            "scores": {name: _finite(score) for name, score in self.scores.items()},
            "task": self.task,
            **({"classes": list(self.classes)} if self.classes else {}),
            "holdout": None if self.holdout is None else self.holdout.to_dict(),
            "seconds": self.seconds,
            **({} if self.evaluations is None else effort),
            **self.origin,
            "columns": list(catalog.columns),
            **({"derived": derived} if derived else {}),
        }

    def save(self, path: File) -> None:
        """Write `to_dict()` to a .json file, which `fsconstraints.load_result` opens."""
        from fsconstraints.report.stored import save_result

        save_result(self, path)

    def to_frame(self) -> pd.DataFrame:
        """One row for each set, indexed like the result. `features` holds lists of names."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def records(self) -> list[dict[str, Any]]:
        """One flat record for each set, with an entry for each budget's use."""
        return [self._record(selection) for selection in self.sets]

    def _record(self, selection: Selection) -> dict[str, Any]:
        record = selection.to_dict()
        del record["budgets"], record["holdout"]
        if self.holdout is not None:
            record["holdout"] = selection.holdout
            record["holdout_all_features"] = self.holdout.all_features
        for name, budget in zip(selection.budget_names, selection.budgets, strict=True):
            record[f"used: {name}"] = float(budget.used)
        return record

    def plot(self) -> Figure:
        """The sets as a matrix, with a row for each feature."""
        from fsconstraints.report.plots import matrix_plot

        return matrix_plot(self)

    def _repr_html_(self) -> str:
        from fsconstraints.report.markup import parts_html
        from fsconstraints.report.text import notice_line, result_parts

        return parts_html([*result_parts(self), *map(notice_line, self.notices)])

    def __str__(self) -> str:
        from fsconstraints.report.text import plain_text

        return plain_text(self)

    def __repr__(self) -> str:
        sets = ", ".join(str(list(selection.features)) for selection in self.sets)
        return f"Result([{sets}], stop={self.stop!r})"


def _finite(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None

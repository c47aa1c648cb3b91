"""The pipelines that can be built: three steps, their settings, and which steps go together."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Steps = tuple[str, ...]
"""The preprocessing, the feature step and the model, or the start of them."""
Preset = tuple[Steps, Mapping[str, float]]
"""Steps, and settings that did well with them on another table."""


class Hyperparameter(NamedTuple):
    """A setting of one step, with the values that the search may try."""

    default: float
    values: tuple[float, ...]
    """In order, so that neighbours behave alike."""


_BOOSTING = {
    "rate": Hyperparameter(0.08, (0.02, 0.035, 0.05, 0.08, 0.12, 0.2)),
    "leaves": Hyperparameter(16, (2, 3, 4, 6, 10, 16, 24, 40, 64, 128)),
    "leaf_rows": Hyperparameter(10, (1, 2, 3, 5, 10, 20, 40)),
    "columns": Hyperparameter(0.5, (0.1, 0.2, 0.3, 0.5, 0.7, 1)),
    "rows": Hyperparameter(0.85, (0.5, 0.7, 0.85, 1)),
    "penalty": Hyperparameter(1, (0.01, 0.1, 1, 3, 10, 30)),
}
_FOREST = {
    "columns": Hyperparameter(0.3, (0.03, 0.06, 0.1, 0.2, 0.3, 0.5, 0.7, 1)),
    "leaf_rows": Hyperparameter(1, (1, 2, 3, 5, 8, 15)),
}

PREPROCESSING: dict[str, dict[str, Hyperparameter]] = {
    "plain": {},
    "standard": {},
    "ranks": {},
    "splines": {"pieces": Hyperparameter(4, (2, 3, 4, 6, 10))},
}
FEATURE_STEPS = {
    "all": {},
    "screen": {"keep": Hyperparameter(0.3, (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.7))},
    "pca": {
        "components": Hyperparameter(24, (4, 8, 12, 16, 24, 40, 64, 128)),
        "whiten": Hyperparameter(0.5, (0, 0.5, 1)),
    },
}
MODELS = {
    "lightgbm": _BOOSTING,
    "random_lightgbm": _BOOSTING | {"leaf_rows": Hyperparameter(3, _BOOSTING["leaf_rows"].values)},
    "extra_trees": _FOREST,
    "forest": _FOREST | {"columns": Hyperparameter(0.2, _FOREST["columns"].values)},
    "ridge": {
        "penalty": Hyperparameter(30, (0.001, 0.01, 0.1, 1, 3, 10, 30, 100, 300, 1000, 3000))
    },
    "logistic": {"penalty": Hyperparameter(10, (0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300))},
    "kernel": {
        "penalty": Hyperparameter(0.3, (0.0001, 0.001, 0.01, 0.03, 0.1, 0.3, 1, 3)),
        "reach": Hyperparameter(1.5, (0.25, 0.4, 0.6, 1, 1.5, 2.5, 4, 8)),
        "smooth": Hyperparameter(1, (0, 1)),
        "focus": Hyperparameter(0.25, (0, 0.25, 0.5)),
    },
    "network": {
        "width": Hyperparameter(64, (32, 64, 128, 256)),
        "depth": Hyperparameter(2, (1, 2, 3)),
        "rate": Hyperparameter(0.006, (0.001, 0.003, 0.006, 0.012)),
        "dropout": Hyperparameter(0.1, (0, 0.1, 0.2, 0.4)),
        "decay": Hyperparameter(0.1, (0.01, 0.1, 0.3, 1, 3)),
    },
    "neighbours": {
        "count": Hyperparameter(12, (2, 4, 7, 12, 20, 40, 80)),
        "focus": Hyperparameter(0.5, (0, 0.25, 0.5)),
    },
}
_STAGES = PREPROCESSING, FEATURE_STEPS, MODELS
_LOG_TARGET = {"log_target": Hyperparameter(0, (0, 1))}

_TAKES = {
    "plain": ("lightgbm", "random_lightgbm", "extra_trees", "forest"),
    "standard": ("ridge", "logistic", "kernel", "network", "neighbours"),
    "ranks": ("ridge", "logistic", "kernel", "network"),
    "splines": ("ridge", "logistic", "network"),
}
_AFTER_PCA = ("ridge", "logistic", "kernel", "network", "extra_trees")
_FEWEST_TO_REDUCE = 8
_MOST_FOR_SPLINES = 300


@dataclass(frozen=True, order=True)
class Pipeline:
    """Three steps, and a value for each of their hyperparameters."""

    steps: Steps
    settings: tuple[tuple[str, float], ...]

    @property
    def model(self) -> str:
        return self.steps[-1]

    def __getitem__(self, name: str) -> float:
        """The value of a hyperparameter, or 0 if these steps lack it."""
        return dict(self.settings).get(name, 0)

    def __str__(self) -> str:
        return " > ".join(self.steps)


@dataclass(frozen=True)
class PipelineSpace:
    """The pipelines that suit one table."""

    classification: bool
    n_columns: int
    skewed_target: bool = False
    """Whether the target is a quantity whose logarithm is worth trying."""

    def paths(self) -> list[Steps]:
        """Every sequence of steps that suits the table."""
        return [steps for steps in itertools.product(*_STAGES) if self._suits(*steps)]

    def pipeline(self, steps: Steps, wanted: Mapping[str, float] | None = None) -> Pipeline:
        """The defaults, or the nearest values to those wanted. Unknown names are ignored."""
        settings = {}
        for name, (default, values) in self.hyperparameters(steps).items():
            distances = np.abs(np.array(values) - (wanted or {}).get(name, default))
            settings[name] = values[distances.argmin()]
        return Pipeline(steps, tuple(settings.items()))

    def near(self, pipeline: Pipeline, rng: np.random.Generator) -> Pipeline:
        """The pipeline with about two hyperparameters moved by a place or two."""
        grid, settings = self.hyperparameters(pipeline.steps), dict(pipeline.settings)
        for name, (_, values) in grid.items():
            if rng.random() < 2 / (len(grid) + 1):
                place = values.index(settings[name]) + rng.choice([-2, -1, -1, 1, 1, 2])
                settings[name] = values[min(max(place, 0), len(values) - 1)]
        return self.pipeline(pipeline.steps, settings)

    def hyperparameters(self, steps: Steps) -> dict[str, Hyperparameter]:
        """The hyperparameters of these steps, by name."""
        own = (stage[step].items() for stage, step in zip(_STAGES, steps, strict=True))
        return dict(itertools.chain(*own)) | (_LOG_TARGET if self.skewed_target else {})

    def _suits(self, preprocessing: str, features: str, model: str) -> bool:
        if model == "logistic" and not self.classification:
            return False
        if features != "all" and self.n_columns < _FEWEST_TO_REDUCE:
            return False
        if features == "pca":
            return preprocessing == "standard" and model in _AFTER_PCA
        if preprocessing == "splines" and features == "all" and self.n_columns > _MOST_FOR_SPLINES:
            return False
        return model in _TAKES[preprocessing]

"""Earlier runs, one JSON file each, and the warm start that the nearest of them give.

A run holds meta-features, a Q-table and settings by operator name. It holds no rows, and no
names of columns or classes.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, as_path, writable, write_whole
from fsconstraints.io.versioned import JsonFormat
from fsconstraints.rl.automl.agent import PipelineAgent, Suggestion
from fsconstraints.rl.automl.space import Steps

PACKAGED = Path(__file__).with_name("runs")

_FORMAT = JsonFormat(
    "fsconstraints-automl-run",
    version=1,
    what="a saved run",
    advice="Move it away, or name another file.",
    max_bytes=2**22,
)
_JOIN = " > "
_NEAREST = 8


@dataclass(frozen=True)
class Run:
    meta: dict[str, float]
    values: dict[Steps, float]
    suggestions: list[tuple[Suggestion, float]]
    """The best settings on each branch, with their rewards."""

    @classmethod
    def of(cls, meta: dict[str, float], agent: PipelineAgent) -> Run:
        suggestions: dict[Steps, tuple[Suggestion, float]] = {}
        for pipeline, reward in sorted(agent.rewards().items(), key=lambda pair: -pair[1]):
            suggestions.setdefault(
                pipeline.steps, ((pipeline.steps, dict(pipeline.settings)), reward)
            )
        tried = {steps[:n] for steps in suggestions for n in range(1, len(steps) + 1)}
        values = {state: agent.table.values[state] for state in sorted(tried)}
        return cls(meta, values, list(suggestions.values()))

    def to_dict(self) -> dict[str, Any]:
        return {
            "meta": {name: round(value, 4) for name, value in self.meta.items()},
            "q": {_JOIN.join(steps): round(value, 4) for steps, value in self.values.items()},
            "best": {
                _JOIN.join(steps): {"reward": round(reward, 4), **settings}
                for (steps, settings), reward in self.suggestions
            },
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Run:
        values = {tuple(key.split(_JOIN)): value for key, value in _numbers(content["q"]).items()}
        best = {
            tuple(key.split(_JOIN)): _numbers(suggestion)
            for key, suggestion in content["best"].items()
        }
        suggestions: list[tuple[Suggestion, float]] = [
            (suggestion, suggestion[1]["reward"]) for suggestion in best.items()
        ]
        return cls(_numbers(content["meta"]), values, suggestions)

    def save(self, file: File) -> None:
        check_target(file)
        content = _FORMAT.head | self.to_dict()
        write_whole(file, (json.dumps(content, indent=1) + "\n").encode())


@dataclass(frozen=True)
class Start:
    """With no fields given, a cold start."""

    neighbours: list[str] = field(default_factory=list)
    values: dict[Steps, float] = field(default_factory=dict)
    suggestions: list[Suggestion] = field(default_factory=list)


def read_store(store: File | None) -> dict[str, Run]:
    """The runs by name: none, the packaged ones, or those and a folder's."""
    if store is None:
        return {}
    runs = {path.stem: _read(path) for path in sorted(PACKAGED.glob("*.json"))}
    if store == "packaged":
        return runs
    if not (folder := as_path(store)).is_dir():
        raise Error(f"The store {store} is not a folder. Name one that holds saved runs.")
    return runs | {str(path): _read(path) for path in sorted(folder.glob("*.json"))}


def check_target(file: File) -> None:
    """A slip must not replace some other file."""
    _FORMAT.check_target(file)
    if (target := writable(file)).exists():
        _read(target)


def warm_start(runs: Mapping[str, Run], meta: Mapping[str, float]) -> Start:
    """The nearest run's Q-table, steadied by the next few, which count less with distance."""
    names = [name for name in meta if all(name in run.meta for run in runs.values())]
    if not runs or not names:
        return Start()
    stored = np.array([[run.meta[name] for name in names] for run in runs.values()])
    gaps = np.abs(stored - [meta[name] for name in names]) / (stored.std(axis=0) + 0.01)
    distances = np.minimum(gaps, 3).mean(axis=1)
    order = np.argsort(distances, kind="stable")[:_NEAREST]
    neighbours = [list(runs)[i] for i in order]
    near = [runs[name] for name in neighbours]
    weights = (distances[order] + 0.02) ** -3
    weights /= weights.sum()
    states = sorted({state for run in near for state in run.values})
    values = (weights @ np.array([_filled(run.values, states) for run in near])).tolist()
    promises = [
        (weight * min(abs(reward), 1) ** 8, suggestion)
        for run, weight in zip(near, weights, strict=True)
        for suggestion, reward in run.suggestions
    ]
    suggestions = [suggestion for _, suggestion in sorted(promises, key=lambda pair: -pair[0])]
    return Start(neighbours, dict(zip(states, values, strict=True)), suggestions)


def _filled(values: Mapping[Steps, float], states: Sequence[Steps]) -> list[float]:
    """Where a run has not been, it counts as middling."""
    middling = float(np.median(list(values.values()) or [0]))
    return [values.get(state, middling) for state in states]


def _numbers(content: Mapping[str, Any]) -> dict[str, float]:
    numbers = {name: float(value) for name, value in content.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError("a number is not finite")
    return numbers


def _read(path: Path) -> Run:
    content = _FORMAT.read(path)
    try:
        return Run.from_dict(content)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise Error(f"{path} is not {_FORMAT.what}. {_FORMAT.advice}") from None

"""Earlier runs, one JSON file each, and the warm start that the nearest of them give.

A run holds meta-features, a Q-table and settings by operator name. It holds no rows, and no
names of columns or classes.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, as_path, writable, write_whole
from fsconstraints.io.versioned import JsonFormat
from fsconstraints.rl.automl.agent import PipelineAgent, Preset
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
    """What one search learnt, for later searches to start from."""

    meta: dict[str, float]
    values: dict[Steps, float]
    """The Q-values of the states that it visited."""
    best: dict[Steps, dict[str, float]]
    """The best settings on each branch, and under "reward" what they earned."""

    @classmethod
    def of(cls, meta: dict[str, float], agent: PipelineAgent) -> Run:
        """What this agent has learnt on a table with these meta-features."""
        best: dict[Steps, dict[str, float]] = {}
        for pipeline, reward in sorted(agent.rewards().items(), key=lambda pair: -pair[1]):
            best.setdefault(pipeline.steps, {"reward": round(reward, 4), **dict(pipeline.settings)})
        tried = {steps[:n] for steps in best for n in range(1, len(steps) + 1)}
        return cls(meta, {state: agent.table.values[state] for state in sorted(tried)}, best)

    def to_dict(self) -> dict[str, Any]:
        """The run as JSON values."""
        return {
            "meta": {name: round(value, 4) for name, value in self.meta.items()},
            "q": {_JOIN.join(steps): round(value, 4) for steps, value in self.values.items()},
            "best": {_JOIN.join(steps): settings for steps, settings in self.best.items()},
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Run:
        """The inverse of `to_dict`."""
        values = {tuple(key.split(_JOIN)): value for key, value in _numbers(content["q"]).items()}
        best = {tuple(key.split(_JOIN)): _numbers(each) for key, each in content["best"].items()}
        if not all("reward" in each for each in best.values()):
            raise KeyError("reward")
        return cls(_numbers(content["meta"]), values, best)

    def save(self, file: File) -> None:
        """Write the run to a JSON file."""
        check_target(file)
        content = _FORMAT.head | self.to_dict()
        write_whole(file, (json.dumps(content, indent=1) + "\n").encode())


@dataclass(frozen=True)
class WarmStart:
    """The nearest runs, and the Q-values and presets that they give. Empty for a cold start."""

    neighbours: list[str] = field(default_factory=list)
    values: dict[Steps, float] = field(default_factory=dict)
    presets: list[Preset] = field(default_factory=list)


def read_store(store: File | None) -> dict[str, Run]:
    """The runs by name: none, the packaged ones, or those and a folder's."""
    if store is None:
        return {}
    runs = {
        path.stem: _FORMAT.load(path, Run.from_dict) for path in sorted(PACKAGED.glob("*.json"))
    }
    if store == "packaged":
        return runs
    if not (folder := as_path(store)).is_dir():
        raise Error(f"The store {store} is not a folder. Name one that holds saved runs.")
    return runs | {
        str(path): _FORMAT.load(path, Run.from_dict) for path in sorted(folder.glob("*.json"))
    }


def check_target(file: File) -> None:
    """Refuse a path that cannot be written, or that holds anything but a saved run."""
    _FORMAT.check_target(file)
    if (target := writable(file)).exists():
        _FORMAT.load(target, Run.from_dict)


def warm_start(runs: Mapping[str, Run], meta: Mapping[str, float]) -> WarmStart:
    """The nearest run's Q-table, steadied by the next few, which count less with distance."""
    names = [name for name in meta if all(name in run.meta for run in runs.values())]
    if not runs or not names:
        return WarmStart()
    stored = np.array([[run.meta[name] for name in names] for run in runs.values()])
    gaps = np.abs(stored - [meta[name] for name in names]) / (stored.std(axis=0) + 0.01)
    distances = np.minimum(gaps, 3).mean(axis=1)
    order = np.argsort(distances, kind="stable")[:_NEAREST]
    neighbours = [list(runs)[i] for i in order]
    near = [runs[name] for name in neighbours]
    weights = (distances[order] + 0.02) ** -3
    states = sorted({state for run in near for state in run.values})
    values, ranked = np.zeros(len(states)), list[tuple[float, Preset]]()
    for run, weight in zip(near, weights / weights.sum(), strict=True):
        unvisited = np.median(list(run.values.values()) or [0])
        values += weight * np.array([run.values.get(state, unvisited) for state in states])
        ranked += [(weight * min(abs(x[1]["reward"]), 1) ** 8, x) for x in run.best.items()]
    presets = [preset for _, preset in sorted(ranked, key=lambda pair: -pair[0])]
    return WarmStart(neighbours, dict(zip(states, values.tolist(), strict=True)), presets)


def _numbers(content: Mapping[str, Any]) -> dict[str, float]:
    numbers = {name: float(value) for name, value in content.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError("a number is not finite")
    return numbers

"""Earlier runs, from the portfolio and from users' files, and the warm start that they give.

A run holds meta-features, a Q-table and settings by operator name. It holds no rows, and no
names of columns or classes.
"""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fsconstraints.core.arrays import Floats
from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, as_path, writable, write_whole
from fsconstraints.io.versioned import JsonFormat
from fsconstraints.rl.automl.portfolio import Portfolio
from fsconstraints.rl.automl.space import Preset, Steps

_FORMAT = JsonFormat(
    "fsconstraints-automl-run",
    version=1,
    what="a saved run",
    advice="Move it away, or name another file.",
    max_bytes=2**22,
)
_JOIN = " > "
_NEAREST, _OWN_PRESETS = 8, 4


@dataclass(frozen=True)
class Run:
    """What one search learnt, for later searches to start from."""

    meta: dict[str, float]
    values: dict[Steps, float]
    """The Q-values of the states that it visited."""
    best: dict[Steps, dict[str, float]]
    """The best settings on each branch, and under "reward" what they earned."""

    @classmethod
    def of(cls, meta: dict[str, float], rewards: Iterable[tuple[Preset, float]]) -> Run:
        """The run in which each state is worth the best reward of a pipeline through it."""
        best: dict[Steps, dict[str, float]] = {}
        values: dict[Steps, float] = {}
        for (steps, settings), reward in sorted(rewards, key=lambda pair: -pair[1]):
            best.setdefault(steps, {"reward": round(reward, 4), **settings})
            for n in range(1, len(steps) + 1):
                values.setdefault(steps[:n], reward)
        return cls(meta, dict(sorted(values.items())), best)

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


@dataclass(frozen=True, eq=False)
class WarmStart:
    """What the stored runs say about a new table. It is empty for a cold start."""

    neighbours: list[str] = field(default_factory=list)
    values: dict[Steps, float] = field(default_factory=dict)
    presets: list[Preset] = field(default_factory=list)
    own: list[Preset] = field(default_factory=list)
    """The best settings of the leading models in those near runs that the user saved."""
    portfolio: Portfolio | None = None
    weights: Floats = field(default_factory=lambda: np.ones(0))
    """How much each of the portfolio's tables counts."""


def read_store(store: File | None) -> dict[str, Run]:
    """The runs by name: none, the packaged ones, or those and a folder's."""
    if store is None:
        return {}
    if store == "packaged":
        return dict(_packaged_runs())
    if not (folder := as_path(store)).is_dir():
        raise Error(f"The store {store} is not a folder. Name one that holds saved runs.")
    return _packaged_runs() | {
        str(path): _FORMAT.load(path, Run.from_dict) for path in sorted(folder.glob("*.json"))
    }


@functools.cache
def _packaged_runs() -> dict[str, Run]:
    portfolio, runs = Portfolio.packaged(), {}
    for (name, meta), rewards in zip(portfolio.meta.items(), portfolio.rewards, strict=True):
        pairs = zip(portfolio.presets, rewards.tolist(), strict=True)
        runs[name] = Run.of(meta, (pair for pair in pairs if not math.isnan(pair[1])))
    return runs


def check_target(file: File) -> None:
    """Refuse a path that cannot be written, or that holds anything but a saved run."""
    _FORMAT.check_target(file)
    if (target := writable(file)).exists():
        _FORMAT.load(target, Run.from_dict)


def warm_start(runs: Mapping[str, Run], meta: Mapping[str, float]) -> WarmStart:
    """The nearest runs' Q-tables and settings, and the portfolio, all weighted by nearness."""
    if not runs:
        return WarmStart()
    nearness = _nearness(runs, meta)
    neighbours = sorted(runs, key=lambda name: -nearness[name])[:_NEAREST]
    states = sorted({state for name in neighbours for state in runs[name].values})
    values, ranked = np.zeros(len(states)), list[tuple[float, str, Preset]]()
    for name in neighbours:
        run, weight = runs[name], nearness[name] / sum(map(nearness.__getitem__, neighbours))
        unvisited = np.median(list(run.values.values()) or [0])
        values += weight * np.array([run.values.get(state, unvisited) for state in states])
        ranked += [(weight * min(abs(x[1]["reward"]), 1) ** 8, name, x) for x in run.best.items()]
    ranked.sort(key=lambda each: -each[0])
    portfolio, own = Portfolio.packaged(), dict[str, Preset]()
    for _, name, preset in ranked:
        if name not in portfolio.meta:
            own.setdefault(preset[0][-1], preset)
    weights = np.array([nearness.get(name, 0) for name in portfolio.meta])
    return WarmStart(
        neighbours,
        dict(zip(states, values.tolist(), strict=True)),
        [preset for *_, preset in ranked],
        list(own.values())[:_OWN_PRESETS],
        portfolio if weights.any() else None,
        weights,
    )


def _nearness(runs: Mapping[str, Run], meta: Mapping[str, float]) -> dict[str, float]:
    """A weight for each run. All are equal if the meta-features are unknown."""
    names = [name for name in meta if all(name in run.meta for run in runs.values())]
    stored = np.array([[run.meta[name] for name in names] for run in runs.values()])
    gaps = np.abs(stored - [meta[name] for name in names]) / (stored.std(axis=0) + 0.01)
    distances = np.minimum(gaps, 3).sum(axis=1) / max(len(names), 1)
    return dict(zip(runs, ((distances + 0.02) ** -3).tolist(), strict=True))


def _numbers(content: Mapping[str, Any]) -> dict[str, float]:
    numbers = {name: float(value) for name, value in content.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError("a number is not finite")
    return numbers

"""The four networks that all agents share, and the file of their weights.

The arithmetic uses only what NumPy and PyTorch have in common, so a search runs it on arrays, and
training on tensors.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error
from fsconstraints.io.files import File, write_whole
from fsconstraints.io.fingerprint import fingerprint
from fsconstraints.io.versioned import JsonFormat
from fsconstraints.rl.marlfs.pretrained.options import AGENTS, MOVES
from fsconstraints.rl.marlfs.pretrained.standing import CONTEXT, SETS

FORMAT = JsonFormat("fsconstraints.agents", 1, "a file of agents", max_bytes=2**24)
MESSAGE, _WIDTH, _MOST_CORRECTION = 8, 32, 3
INPUTS = {
    "bid": AGENTS,
    "move": (*MOVES, *(f"message_{i}" for i in range(MESSAGE))),
    "value": SETS,
    "promise": SETS,
}
_NAMED = {name: list(inputs) for name, inputs in (INPUTS | {"context": CONTEXT}).items()}
_OUTPUTS = {"bid": 1 + MESSAGE, "move": 1, "value": 1, "promise": 1}
_LAYERS = (
    "first", "context", "first_bias", "second", "second_bias", "last", "last_bias", "direct",
    "gate",
)  # fmt: skip


class Agents:
    """The weights that the agents share.

    `fsconstraints.load_agents` and `fsconstraints.train_agents` return them, and
    `MarlfsConfig(weights=...)` takes them.

    Parameters
    ----------
    weights : mapping of str to array
        The layers of the networks, by name.
    """

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.weights = dict(weights)

    def __repr__(self) -> str:
        return f"Agents({fingerprint(list(self.weights.values()))[:12]})"

    def save(self, path: File) -> None:
        """Write the weights to a JSON file.

        Parameters
        ----------
        path : str or Path
            The file to write. Its name ends in .json.
        """
        FORMAT.check_target(path)
        weights = {name: np.round(values, 4).tolist() for name, values in self.weights.items()}
        record = FORMAT.head | {"inputs": _NAMED, "weights": weights}
        write_whole(path, (json.dumps(record, separators=(",", ":")) + "\n").encode())


def run(agents: Agents, name: str, rows: Any, context: Any) -> Any:
    """Apply one network along the last axis. `context` is for all rows, or has one for each."""
    first, by_context, bias, second, second_bias, last, last_bias, direct, gate = (
        agents.weights[f"{name}.{layer}"] for layer in _LAYERS
    )
    hidden = (rows @ first + (context @ by_context + bias)).clip(min=0)
    hidden = (hidden @ second + second_bias).clip(min=0)
    gated = (rows * (context @ gate)).sum(-1)[..., None]
    return hidden @ last + last_bias + rows @ direct + gated


def corrections(agents: Agents, rows: Any, context: Any) -> Any:
    """How much better than its score each set should be on new rows.

    A correction is bounded by the noise of the scores. So however strange the table, no set is
    preferred to one that clearly scores higher, and a score without noise stands as it is.
    """
    free = run(agents, "value", rows, context)[..., 0]
    bound = _MOST_CORRECTION * context[..., CONTEXT.index("noise")]
    return free * bound / (free**2 + bound**2 + 1e-12) ** 0.5


def _linear(**slopes: Mapping[str, float]) -> Agents:
    """Networks whose hidden units are silent, so that each is a weighted sum of its inputs."""
    rng, weights = np.random.default_rng(0), dict[str, Any]()
    for name, inputs in INPUTS.items():
        n, outputs = len(inputs), _OUTPUTS[name]
        spread = (2 / (n + len(CONTEXT))) ** 0.5
        direct = np.zeros((n, outputs))
        for column, slope in slopes.get(name, {}).items():
            direct[inputs.index(column), 0] = slope
        layers = {
            "first": rng.normal(0, spread, (n, _WIDTH)),
            "context": rng.normal(0, spread, (len(CONTEXT), _WIDTH)),
            "first_bias": np.zeros(_WIDTH),
            "second": rng.normal(0, (2 / _WIDTH) ** 0.5, (_WIDTH, _WIDTH)),
            "second_bias": np.zeros(_WIDTH),
            "last": np.zeros((_WIDTH, outputs)),
            "last_bias": np.zeros(outputs),
            "direct": direct,
            "gate": np.zeros((len(CONTEXT), n)),
        }
        layers["last"][:, 1:] = rng.normal(0, 0.3 / _WIDTH**0.5, (_WIDTH, outputs - 1))
        weights |= {f"{name}.{layer}": values for layer, values in layers.items()}
    return Agents(weights)


def untrained() -> Agents:
    """Agents that bid at random, never stop, and accept whichever set scores best."""
    return _linear()


def by_hand() -> Agents:
    """Agents that bid by adding up their evidence with equal weights. Pretraining starts here.

    Their way to value a set was the best of twenty simple ones on the pretraining tables.
    """
    merits = (
        "alone", "smoothed_alone", "forest", "trees", "ridge", "votes", "lasted", "added",
        "smoothed_added", "own_effect", "doubt",
    )  # fmt: skip
    return _linear(
        bid=dict.fromkeys(merits, 0.5) | {"tries": -0.5, "price": -0.5},
        move={
            "fit": 0.5,
            "smoothed_fit": 0.5,
            "predicted_score": 0.5,
            "joining": -1,
            "leaving": -1,
        },
        value={"smoothed_fit": 0.5},
    )


def load_agents(path: File | None = None) -> Agents:
    """Read the agents' weights.

    Parameters
    ----------
    path : str or Path, default=None
        A file that `Agents.save` wrote. The default is the pretrained agents.

    Returns
    -------
    Agents
    """
    return _shipped() if path is None else FORMAT.load(path, _from_record)


@functools.cache
def _shipped() -> Agents:
    return FORMAT.load(Path(__file__).with_name("weights.json"), _from_record)


def _from_record(record: dict[str, Any]) -> Agents:
    if record["inputs"] != _NAMED:
        raise Error("Its networks read other inputs than those of its version.")
    weights = {}
    for name, blank in untrained().weights.items():
        weights[name] = np.array(record["weights"][name], float)
        if weights[name].shape != blank.shape or not np.isfinite(weights[name]).all():
            raise Error(f"The weights {name} are not {blank.shape} finite numbers.")
    return Agents(weights)

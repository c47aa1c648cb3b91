"""The stored form of a table's policy and bins: JSON, with the arrays' bytes beside it."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from typing import Any

from fsconstraints.evaluation.trees import Trees
from fsconstraints.io.codec import Codec
from fsconstraints.rl.acquire.tables.bins import FieldBins
from fsconstraints.rl.acquire.tables.predictor import Predictor
from fsconstraints.rl.acquire.tables.stages import BuyingStage, GainModel, NextMoves, StagedPolicy
from fsconstraints.rl.acquire.tokens import FieldEncoder

_ARRAYS = "arrays.bin"
_CODEC = Codec(
    {
        "coder": (FieldEncoder, "kind has_gaps labels knots scores steps bins"),
        "bins": (FieldBins, "kind labels edges encoder loadings"),
        "trees": (
            Trees,
            "roots outputs n_outputs features thresholds gap_goes_left children leaves",
        ),
        "predictor": (Predictor, "bias effects trees shares"),
        "gain": (GainModel, "mean trees"),
        "moves": (NextMoves, "stages tolls units may_stop"),
        "stage": (BuyingStage, "fields predictor moves gains"),
        "policy": (StagedPolicy, "method stages owners stakes weights"),
    }
)
"""The stored names never change. After renaming a field, write `stored_name=new_name` here."""


def stored(
    encoders: Sequence[Any], policy: StagedPolicy
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return the entries of the manifest, and the members of the archive."""
    arrays = io.BytesIO()
    return {"table": _CODEC.encode((encoders, policy), arrays)}, {_ARRAYS: arrays.getvalue()}


def restored(manifest: Mapping[str, Any], members: Mapping[str, bytes]) -> tuple[Any, StagedPolicy]:
    """Return the encoders and the policy. Raise `ValueError` if they do not fit together."""
    encoders, policy = _CODEC.decode(manifest["table"], members[_ARRAYS])
    policy.check(len(encoders[0]))
    return encoders, policy

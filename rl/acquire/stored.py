"""A trained model as a file: JSON and arrays of numbers, so that loading runs no code."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np
import torch

from fsconstraints.archive import Format
from fsconstraints.dsl import logic
from fsconstraints.errors import Error, Source
from fsconstraints.files import File
from fsconstraints.rl.acquire.agent import Agent
from fsconstraints.rl.acquire.buyer import Buyer
from fsconstraints.rl.acquire.network import Classifier
from fsconstraints.rl.acquire.policy import Policy
from fsconstraints.rl.acquire.schema import Field, Schema
from fsconstraints.rl.acquire.shop import Shop
from fsconstraints.rl.acquire.tokens import Coder
from fsconstraints.torching import torch_to_ourselves

FORMAT = Format("fsconstraints costly classifier", 1)

_NODES: dict[str, tuple[type, tuple[str, ...]]] = {
    "any": (logic.AnyOf, ("members",)),
    "all": (logic.AllOf, ("members",)),
    "not": (logic.Not, ("operand",)),
    "and": (logic.And, ("operands",)),
    "or": (logic.Or, ("operands",)),
    "iff": (logic.Iff, ("left", "right")),
    "needs": (logic.Needs, ("wanting", "needed")),
    "term": (logic.Term, ("weight", "truth", "label")),
    "sum": (logic.Sum, ("weights", "terms", "constant")),
    "compare": (logic.Compare, ("left", "relation", "right")),
    "rule": (logic.Rule, ("source", "conditions")),
    "prefer": (logic.Preference, ("source", "weight", "truth")),
    "source": (Source, ("text", "line")),
}
"""Rules are stored as bound, since binding them again could need the training table."""
_TAGS = {kind: (tag, parts) for tag, (kind, parts) in _NODES.items()}


def check_storable(shop: Shop) -> None:
    for rule in shop.rules:
        if any(type(condition) not in _TAGS for condition in rule.conditions):
            raise Error(
                f"A saved model cannot hold this rule, which needs code or the training table: "
                f"{rule.source}. Write it otherwise, such as correlation(...) for vif(...)."
            )


def save(buyer: Buyer, about: Mapping[str, Any], file: File) -> None:
    shop, classes = buyer.shop, buyer.classes
    check_storable(shop)
    if not all(isinstance(label, str | int | float) for label in classes.tolist()):
        raise Error("Only labels that are text, numbers or booleans can be saved. Convert them.")
    manifest = {
        "about": about,
        "classes": classes.tolist(),
        "class_weights": buyer.weights.tolist(),
        "fields": list(map(asdict, shop.schema.fields)),
        "attributes": {name: _plain(values) for name, values in shop.schema.attributes.items()},
        "coders": [list(map(asdict, level)) for level in buyer.coders],
        "terms": _plain((shop.rules, shop.preferences, shop.cost, shop.budget)),
    }
    weights = io.BytesIO()
    arrays: Any = {k: v.float().numpy() for k, v in _parts(buyer.agent).state_dict().items()}
    np.savez(weights, allow_pickle=False, **arrays)
    FORMAT.write(file, manifest, {"weights.npz": weights.getvalue()})


def load(file: File) -> tuple[Buyer, dict[str, Any]]:
    with FORMAT.read(file) as (manifest, members), torch_to_ourselves(seed=0):
        fields = (
            Field(f["name"], tuple(f["keys"]), f["kind"], f["within"]) for f in manifest["fields"]
        )
        attributes = {name: _built(values) for name, values in manifest["attributes"].items()}
        schema, labels = Schema(tuple(fields), attributes), manifest["classes"]
        coders = [[Coder(**coder) for coder in level] for level in manifest["coders"]]
        agent = Agent(Classifier(schema, coders, len(labels)), Policy(schema, len(labels)))
        arrays = np.load(io.BytesIO(members["weights.npz"]), allow_pickle=False)
        _parts(agent).load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
        classes = np.array(labels, object if any(isinstance(x, str) for x in labels) else None)
        shop, weights = (
            Shop(schema, *_built(manifest["terms"])),
            np.array(manifest["class_weights"]),
        )
        buyer = Buyer(shop, coders, classes, weights, agent.for_use())
        buyer.outcomes([{}])  # Parts that do not fit together fail now.
        return buyer, dict(manifest["about"])


def _parts(agent: Agent) -> torch.nn.Module:
    return torch.nn.ModuleDict({"classifier": agent.classifier, "policy": agent.policy})


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case Fraction():
            return {"fraction": [value.numerator, value.denominator]}
        case frozenset():
            return {"set": sorted(map(int, value))}
        case Mapping():
            return {"map": [[int(key), _plain(item)] for key, item in value.items()]}
        case tuple():
            return list(map(_plain, value))
    tag, parts = _TAGS[logic.Rule if isinstance(value, logic.Rule) else type(value)]
    return {tag: [_plain(getattr(value, part)) for part in parts]}


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_built, value))
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    if tag in ("set", "map"):
        return (frozenset if tag == "set" else dict)(_built(parts))
    return (Fraction if tag == "fraction" else _NODES[tag][0])(*_built(parts))

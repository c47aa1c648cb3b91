"""Saves and loads a costly classifier as JSON and arrays, so that loading runs no code."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fsconstraints.core.errors import Error, Source
from fsconstraints.data.vif import Gram, Inflation
from fsconstraints.dsl import logic
from fsconstraints.io.codec import Codec, stored_labels
from fsconstraints.io.files import File
from fsconstraints.io.versioned import ModelFormat
from fsconstraints.rl.acquire.cost_model import CostModel
from fsconstraints.rl.acquire.inference import TrainedModel
from fsconstraints.rl.acquire.schema import Field, Schema
from fsconstraints.rl.acquire.tables import storage
from fsconstraints.rl.acquire.tables.stages import StagedPolicy
from fsconstraints.rl.acquire.tokens import FieldEncoder
from fsconstraints.runtime.pytorch import isolated_torch, require_torch

FORMAT = ModelFormat("fsconstraints costly classifier", 2)
"""Version 2 adds the policies for tables. A neural agent is still written as version 1."""

_NO_CODE: Any = None


def _without_code(value: Any) -> Any:
    """Drop a function's code, and replace a VIF limit's table with its inner products."""
    match value:
        case logic.Predicate():
            return logic.Predicate(_NO_CODE)
        case logic.VifLimit(members, _, Inflation() as inflation):
            return replace(value, measure=inflation.gram(sorted(members)))
    return value


_CODEC = Codec(
    {
        "field": (Field, "name keys kind within"),
        "coder": (FieldEncoder, "kind has_gaps labels knots scores steps bins"),
        # Rules are stored as bound, since binding them again could need the training table.
        "any": (logic.AnyOf, "members"),
        "all": (logic.AllOf, "members"),
        "not": (logic.Not, "operand"),
        "and": (logic.And, "operands"),
        "or": (logic.Or, "operands"),
        "iff": (logic.Iff, "left right"),
        "needs": (logic.Needs, "wanting needed"),
        "term": (logic.Term, "weight truth label"),
        "sum": (logic.Sum, "weights terms constant"),
        "compare": (logic.Compare, "left relation right"),
        "vif": (logic.VifLimit, "members limit measure"),
        "gram": (Gram, "matrix owners"),
        "function": (logic.Predicate, "accepts"),
        "rule": (logic.Rule, "source conditions"),
        "prefer": (logic.Preference, "source weight truth"),
        "source": (Source, "text line"),
    },
    positional=True,
    prepare=_without_code,
)
"""The stored names never change. After renaming a field, write `stored_name=new_name` here."""


def save(trained: TrainedModel, about: Mapping[str, Any], file: File) -> None:
    costs, labels = trained.costs, stored_labels(trained.classes)
    manifest = {
        "about": about,
        "classes": labels["values"],
        "class_type": labels["type"],
        "class_weights": trained.weights.tolist(),
        "fields": list(map(_CODEC.fields, costs.schema.fields)),
        "attributes": {
            name: _CODEC.encode(values) for name, values in costs.schema.attributes.items()
        },
        "terms": _CODEC.encode((costs.rules, costs.preferences, costs.cost, costs.budget)),
    }
    if isinstance(trained.agent, StagedPolicy):
        entries, members = storage.stored(trained.encoders, trained.agent)
        return FORMAT.write(file, manifest | entries, members)
    manifest["coders"] = [list(map(_CODEC.fields, level)) for level in trained.encoders]
    weights = io.BytesIO()
    arrays: Any = {k: v.float().numpy() for k, v in _parts(trained.agent).state_dict().items()}
    np.savez(weights, **arrays)
    replace(FORMAT, version=1).write(file, manifest, {"weights.npz": weights.getvalue()})


def load(file: File, functions: Sequence[logic.Rule]) -> tuple[TrainedModel, dict[str, Any]]:
    """Return the model and its other attributes. `functions` are its rules that are code."""
    with FORMAT.read(file) as (manifest, members):
        fields = (_CODEC.build("field", field) for field in manifest["fields"])
        attributes = {
            name: _CODEC.decode(values) for name, values in manifest["attributes"].items()
        }
        schema, labels = Schema(tuple(fields), attributes), manifest["classes"]
        if "table" in manifest:
            encoders, agent = storage.restored(manifest, members)
        else:
            encoders = [[_CODEC.build("coder", c) for c in level] for level in manifest["coders"]]
            agent = _neural_agent(schema, encoders, len(labels), members["weights.npz"])
        plain = object if any(isinstance(label, str) for label in labels) else None
        classes = np.array(labels, manifest.get("class_type", plain))
        rules, *terms = _CODEC.decode(manifest["terms"])
        costs = CostModel(schema, _with_functions(rules, functions, file), *terms)
        weights = np.array(manifest["class_weights"])
        trained = TrainedModel(costs, encoders, classes, weights, agent)
        trained.outcomes([{}])  # Parts that do not fit together fail now.
        return trained, dict(manifest["about"])


def _neural_agent(schema: Schema, encoders: Any, n_classes: int, weights: bytes) -> Any:
    require_torch("This model needs")
    import torch

    from fsconstraints.rl.acquire.agent import Agent
    from fsconstraints.rl.acquire.network import Classifier
    from fsconstraints.rl.acquire.policy import Policy

    with isolated_torch(seed=0):
        agent = Agent(Classifier(schema, encoders, n_classes), Policy(schema, n_classes))
        arrays = np.load(io.BytesIO(weights), allow_pickle=False)
        _parts(agent).load_state_dict({name: torch.from_numpy(arrays[name]) for name in arrays})
        return agent.for_use()


def _with_functions(
    rules: Sequence[logic.Rule], functions: Sequence[logic.Rule], file: File
) -> tuple[logic.Rule, ...]:
    blank = [rule for rule in rules if rule.conditions == (logic.Predicate(_NO_CODE),)]
    wanted, given = (sorted(part, key=lambda rule: rule.source.text) for part in (blank, functions))
    if (names := [rule.source.text for rule in wanted]) != [rule.source.text for rule in given]:
        raise Error(
            f"{file} holds no code, and these of its rules are functions: {', '.join(names)}. "
            "Give the same again, as in CostlyClassifier.load(file, functions=[...])."
            if names
            else f"No rule of {file} is a function. Load it without functions."
        )
    own = dict(zip(wanted, given, strict=True))
    return tuple(own.get(rule, rule) for rule in rules)


def _parts(agent: Any) -> Any:
    import torch

    return torch.nn.ModuleDict({"classifier": agent.classifier, "policy": agent.policy})

"""Which descriptions of a crystal's slip systems predict a reaction density?

A column is a quantity on one of twelve slip systems (`shear_7`), an aggregate over them
(`shear_max`), or a strain direction. The data are generated, not simulated or measured.
"""

import numpy as np
import pandas as pd

import fsconstraints as fs

rng, n = np.random.default_rng(0), 800
quantities = ["density", "shear", "stress", "rate_forward", "rate_central"]
aggregates = ["min", "max", "median", "std"]
system_group = {system: "ABC"[(system - 1) // 4] for system in range(1, 13)}

state = rng.normal(size=(4, n, 1)) + 0.7 * rng.normal(size=(4, n, 3)).repeat(4, axis=2)
state += 0.4 * rng.normal(size=state.shape)
rates = [state[3] + 0.2 * rng.normal(size=(n, 12)) for _ in range(2)]
columns, facts = {}, {}
for quantity, values in zip(quantities, [*state[:3], *rates], strict=True):
    for system, group in system_group.items():
        columns[f"{quantity}_{system}"] = values[:, system - 1]
        facts[f"{quantity}_{system}"] = {"quantity": quantity, "slip_group": group}
    for aggregate in aggregates:
        columns[f"{quantity}_{aggregate}"] = getattr(np, aggregate)(values, axis=1)
        facts[f"{quantity}_{aggregate}"] = {"quantity": quantity, "aggregate": aggregate}
for direction in ["xx", "yy", "zz", "xy", "xz", "yz"]:
    columns[f"strain_{direction}"] = rng.normal(size=n)
    facts[f"strain_{direction}"] = {"quantity": "strain"}
X, attributes = pd.DataFrame(columns), pd.DataFrame.from_dict(facts, orient="index")
y = state[0, :, :4].mean(1) + state[1, :, 4:8].mean(1) + state[2].max(1) + state[3].min(1)
y += X.filter(like="strain") @ [1, 0.9, 0.9, 0.8, 0.8, 0.1] + rng.normal(size=n)

always = r"""
strain_directions: count("strain_*") <= 3
one_rate: not (any("rate_forward_*") and any("rate_central_*"))
representative: for g in by(slip_group): for q in by(quantity): count(g & q) <= 1
quality_floor: forbid where(quality < 0.15)
correlation(features) <= 0.8
let raw = /_\d+$/
let aggregated = /_(min|max|median|std)$/
"""
one_group = "count(by(slip_group)) <= 1"
one_group_each = """for q in by(quantity): (
    any(q & where(slip_group == "A")) + any(q & where(slip_group == "B"))
    + any(q & where(slip_group == "C")) <= 1)"""
one_aggregate = "count(by(aggregate)) <= 1"
one_aggregate_each = "for q in by(quantity): count(q & aggregated) <= 1"

# Each hypothesis adds a rule. The quality that it costs shows how well the data bear it.
hypotheses = {
    "no further rule": "",
    "one group of slip systems": one_group,
    "one group for each quantity": one_group_each,
    "one kind of aggregate": one_aggregate,
    "one aggregate for each quantity": one_aggregate_each,
    "aggregates or raw values": "not (any(aggregated) and any(raw))",
}
best = {
    name: fs.Problem(X, y, always + rule, attributes, quality="correlation").best(size=(1, 12))
    for name, rule in hypotheses.items()
}
for name, selection in best.items():
    print(f"{name}: quality {selection.quality:.3f}\n   ", *selection.features)

"""Order tests one at a time for each patient, and stop when the diagnosis is clear."""

import numpy as np
import pandas as pd

import fsconstraints as fs

rng = np.random.default_rng(0)


def patient() -> dict:
    """A cheap screen clears most. For the rest, the densest nodule's biopsy decides."""
    screen = rng.normal()
    nodules = [
        {"density": round(rng.uniform(0, 0.5), 2), "biopsy": "benign"}
        for _ in range(rng.integers(1, 4))
    ]
    ill = bool(screen > 0.5 and rng.random() < 0.5)
    suspect = {"density": round(rng.uniform(0.7, 1), 2), "biopsy": "malignant" if ill else "benign"}
    nodules.insert(rng.integers(len(nodules) + 1), suspect)
    return {
        "age": int(rng.integers(30, 80)),
        "screen": round(screen, 2),
        "scan": nodules,
        "ill": ill,
    }


patients = [patient() for _ in range(1200)]
prices = {"age": 0, "screen": 5, "scan": 40, "scan.density": 0, "scan.biopsy": 60}

model = fs.CostlyClassifier(
    rules="scan needs screen",
    attributes=pd.Series(prices, name="cost"),
    budget=165,
    cost_weight=0.001,  # A point of accuracy is worth a mean cost of 10.
    updates=200,
).fit(patients[:1000], "ill")

outcome = model.evaluate(patients[1000:])
print(outcome, f"Buying everything costs {model.full_cost_:.0f}.", sep="\n", end="\n\n")

# In practice the values arrive one by one. Here they are looked up.
record = next(case for case in patients[1000:] if case["ill"])
session = model.start()
for request in session:
    value = record
    for step in request.path:
        value = value[step]
    session.give(value)
print(session.result)

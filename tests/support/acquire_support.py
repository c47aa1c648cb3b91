"""Small generated tasks for costly classification."""

import numpy as np
import pandas as pd

COSTS = {
    "cost": {
        "age": 0, "home.town": 0.1, "notes": 2, "tags": 0.2, "tags.item": 0.1, "visits": 1,
        "visits.kind": 0, "visits.level": 0.5, "visits.tests": 0.3, "visits.tests.value": 0.2,
    }
}  # fmt: skip


def patients(n, seed=0):
    """The label is whether the urgent visit had a high level. There are gaps and empty lists."""
    rng, records = np.random.default_rng(seed), []
    for i in range(n):
        kinds = ["urgent", "routine", "follow-up"][: rng.integers(0, 4) if i % 5 == 0 else 3]
        visits = [
            {
                "kind": kind,
                "level": round(float(rng.choice([-1, 1]) + rng.normal(0, 0.2)), 2),
                "tests": [{"value": int(v)} for v in rng.integers(0, 9, rng.integers(0, 3))],
            }
            for kind in kinds
        ]
        record = {"age": int(rng.integers(20, 80)), "home": {"town": str(rng.choice(list("PQR")))}}
        record["ill"] = "yes" if visits and visits[0]["level"] > 0 else "no"
        record |= {"visits": [visits[k] for k in rng.permutation(len(visits))]}
        record |= {"tags": rng.choice(list("abc"), rng.integers(0, 3)).tolist()}
        records.append(record | ({"notes": str(rng.choice(["fine", "tired"]))} if i % 3 else {}))
    return records


def switched(n, seed=0):
    """`switch` says whether `left` or `right` decides, so two purchases do and no fixed two."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, 2, (n, 4)), columns=["switch", "left", "right", "noise"])
    return table.assign(y=np.where(table.switch, table.left, table.right))


def clinic(n, seed=0):
    """A cheap screen settles most cases, and a dear assay the rest. There are gaps and words."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(2), columns=["screen", "assay", "noise"])
    table["age"] = np.where(rng.random(n) < 0.1, np.nan, rng.integers(20, 80, n))
    table["ward"], table["note"] = rng.choice(list("ABCDEFG"), n), rng.choice(["fine", "tired"], n)
    risk = table.screen + 0.7 * table.assay + 0.3 * (table.ward == "A") + rng.normal(0, 0.15, n)
    return table.assign(ill=np.where(risk > 1, "yes", "no"))


def at(record, path):
    for step in path:
        record = record[step] if isinstance(step, int) else (record or {}).get(step)
    return record

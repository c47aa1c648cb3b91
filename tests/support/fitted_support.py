"""A small table with every kind of column, and a target of every kind for it."""

import numpy as np
import pandas as pd

import fsconstraints as fs

SET = ["income", "town", "owner", "joined"]


def mixed(n=300, seed=0):
    """The table, and its targets by name."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "income": rng.normal(50, 10, n).round(2),
            "town": rng.choice(["007", "07", "west", "=east"], n, p=[0.4, 0.2, 0.2, 0.2]),
            "noise": rng.normal(size=n).round(3),
            "owner": rng.random(n) < 0.4,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 200, n), "D"),
        }
    )
    signal = (X["income"] - 50) / 10 + (X["town"] == "07") - X["owner"] + X["joined"].dt.month / 4
    noisy = signal + rng.normal(size=n)
    X.loc[rng.random(n) < 0.1, "income"] = np.nan
    X.loc[rng.random(n) < 0.1, "town"] = None
    return X, {
        "two": pd.Series(np.where(noisy > 1.5, "bad", "good"), name="status"),
        "three": pd.Series(np.array([30, 10, 20])[np.digitize(noisy, [0, 1.5])], name="grade"),
        "number": pd.Series(1000 + 50 * noisy, name="spend"),
        "several": pd.DataFrame({"fat": noisy, "water": 9 - 3 * signal + rng.normal(size=n)}),
        "survival": fs.Survival(np.ceil(rng.exponential(50 / np.exp(signal))), rng.random(n) < 0.7),
    }

"""A table with every kind of column, and ways to cut it into partitions."""

import itertools

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd


def mixed_table(n=1200, seed=0):
    """Its targets are `amount` and `label`. The rows are sorted by `label`."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n))
    colour = rng.choice(["red", "green", "blue", "grey"], n, p=[0.5, 0.3, 0.19, 0.01])
    table = pd.DataFrame({
        "a": a.astype("float32"),
        "twin": a + 0.2 * rng.normal(size=n),
        "far": 1e9 + b,
        "gappy": np.where(c > 0.5, np.nan, c),
        "few_gaps": np.where(np.arange(n) % 400 == 7, np.inf, b * c),
        "other_half": np.where(c < 0.49, np.nan, a),
        "steps": rng.poisson(2, n),
        "flag": rng.random(n) < 0.02,
        "colour": pd.Series(colour).mask(rng.random(n) < 0.05),
        "shop": [f"s{k}" for k in (3 * b + rng.normal(size=n)).round().astype(int)],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n), "D"),
        "same": 1.5,
    })  # fmt: skip
    amount = 2 * a + b + (c > 0.5) + (colour == "green") + rng.normal(size=n)
    table["amount"], table["label"] = (
        amount,
        np.array(["lo", "mid", "hi"])[np.digitize(amount, [0, 3])],
    )
    return table.sort_values("label", kind="stable", ignore_index=True)


def of_pieces(pieces):
    """The pieces as partitions, with their types as they are."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(lambda k: pieces[k], range(len(pieces)), meta=pieces[0].iloc[:0])


def cut(table, seed, n_cuts=3):
    """Partitions of random sizes, of which the first and one other are empty."""
    ends = np.sort(np.random.default_rng(seed).integers(len(table), size=n_cuts))
    ends = [0, 0, ends[0], *ends, len(table)]
    return of_pieces([table.iloc[start:stop] for start, stop in itertools.pairwise(ends)])

"""Small tables with known formulas in them."""

import numpy as np
import pandas as pd

from fsconstraints.data.dataset import Dataset
from fsconstraints.engineer.formulas import Feature, Formulas
from fsconstraints.engineer.notation import parse
from fsconstraints.engineer.sample import draw
from fsconstraints.engineer.trees import numeric_columns


def table(rows=300, noise=4, low=1, high=5, seed=0):
    names = [*"abcd", *(f"n{j}" for j in range(noise))]
    values = np.random.default_rng(seed).uniform(low, high, (rows, len(names)))
    return pd.DataFrame(values, columns=names)


def noisy(truth, share=0.02, seed=1):
    spread = np.subtract(*np.quantile(truth, [0.75, 0.25]))
    return np.asarray(truth) + share * spread * np.random.default_rng(seed).normal(size=len(truth))


def sample_of(X, y):
    dataset = Dataset(X, y)
    return draw(dataset, np.arange(X.shape[1]), lambda name: True, dataset.train, dataset.test)


def formulas_of(**texts):
    features = [Feature(name, parse(text), -1e9, 1e9, 0.0) for name, text in texts.items()]
    return Formulas(
        tuple(features), {name: 1.0 for f in features for name in numeric_columns(f.tree)}
    )

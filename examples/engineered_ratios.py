"""Find the ratios behind a risk, then choose among them within a budget. The data is generated."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import fsconstraints as fs

rng, n = np.random.default_rng(0), 900
X = pd.DataFrame(
    {
        "income": rng.lognormal(10.5, 0.5, n),
        "debt": rng.lognormal(9.5, 0.6, n),
        "balance": rng.uniform(0, 4000, n),
        "card_limit": rng.uniform(2000, 12000, n),
        "age": rng.uniform(20, 70, n),
        "region": rng.choice(["north", "south"], n),
    }
)
risk = X.debt / X.income + 1.5 * X.balance / X.card_limit + 8 / X.age + rng.normal(0, 0.1, n)
costs = {"cost": {"income": 3, "debt": 4, "balance": 2, "card_limit": 1, "age": 0, "region": 0}}
train, test = slice(600), slice(600, None)

engineer = fs.FeatureEngineer("forbid age", estimator="linear").fit(X[train], risk[train])
print(engineer.formulas_, engineer.validation_, sep="\n")

wider, scores = engineer.transform(X).drop(columns=["age", "region"]), {}
for name, table in {"plain": wider.iloc[:, :4], "engineered": wider}.items():
    model = LinearRegression().fit(table[train], risk[train])
    scores[name] = model.score(table[test], risk[test])
    print(f"Test R2, {name}: {scores[name]:.3f}")

# A ratio is one column, and costs what its sources cost.
problem = fs.Problem(X, risk, "forbid age\nsum(cost) <= 7", costs, "correlation", derived=engineer)
result = problem.alternatives(n_sets=2, size=1)
print(f"\n{result}")

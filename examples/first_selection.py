"""Three different sets of four features for the wine data, within a budget."""

from sklearn.datasets import load_wine

import fsconstraints as fs

X, y = load_wine(return_X_y=True, as_frame=True)

# Made-up prices: most tests cost 2, and a few cost more.
cost = dict.fromkeys(X.columns, 2) | {"proline": 9.5, "flavanoids": 6, "magnesium": 4}

rules = """
require alcohol
budget: sum(cost) <= 16
count({total_phenols, flavanoids, nonflavanoid_phenols}) <= 1
"""

problem = fs.Problem(X, y, rules=rules, attributes={"cost": cost}, holdout=0.3)
result = problem.alternatives(n_sets=3, size=4)
print(result)

reduced = X[list(result[0].features)]
print("\nThe first set leaves a table of shape", reduced.shape)

"""A champion scorecard and two challengers, free of collinearity. The borrowers are generated."""

import numpy as np
import pandas as pd

import fsconstraints as fs

rng, n = np.random.default_rng(0), 2000
names = [
    "utilisation",
    "arrears",
    "enquiries",
    "income",
    "spending",
    "overdrafts",
    "cash",
    "tenure",
]
measures = pd.DataFrame(rng.normal(size=(n, len(names))), columns=names)
# The first pair breaks the correlation limit. Only the VIF shows that savings is a difference.
measures["balance"] = measures["utilisation"] + 0.4 * rng.normal(size=n)
measures["savings"] = measures["income"] - measures["spending"] + 0.4 * rng.normal(size=n)
X = pd.DataFrame(
    {
        f"{name}_{months}m": values + 0.5 * rng.normal(size=n) / np.sqrt(months)
        for name, values in measures.items()
        for months in (3, 6, 12)
    }
)
risk = measures @ [0.7, 0.9, 0.5, -0.5, 0.5, 0.4, 0.3, -0.3, 0.5, -0.4]
default = risk + rng.logistic(size=n) > 2.5
month = np.arange(n) // 100

rules = r"""
one_window: for measure in by(/^(.+)_\d+m$/): count(measure) <= 1
correlation(features) <= 0.75
vif(features) <= 3
"""

# The latest months are held out. Challengers must use other measures, not only other windows.
problem = fs.Problem(X, default, rules, time=month, holdout=0.25)
result = problem.alternatives(n_sets=3, size=5, tau=0.4, over=r"by(/^(.+)_\d+m$/)")
champion, *challengers = result
print(result)
print("\nChampion:", *champion.features)
for challenger in challengers:
    print("Challenger:", *challenger.features)

"""Keep a protected column out, and the columns that stand in for it. The people are generated.

The first rule drops each strong proxy. The second limits what weak ones reveal together. A model
built on the result still needs its own test of fairness.
"""

import numpy as np
import pandas as pd

import fsconstraints as fs

rng, n = np.random.default_rng(0), 1500
sex = rng.integers(2, size=n)
leaks = {"height": 2.5, "part_time": 1.5, "sector": 1.2, "commute": 0.4, "travel": 0.35}
leaks |= dict.fromkeys(["education", "experience", "skills", "languages"], 0)
X = pd.DataFrame({name: leak * sex + rng.normal(size=n) for name, leak in leaks.items()})
pay = X @ [0, 0.6, 0.6, 0.5, 0.5, 0.8, 0.9, 0.6, 0.2] + sex + rng.normal(size=n)
X["sex"] = np.where(sex, "male", "female")

rules = """
proxies: forbid sex, where(corr(sex) > 0.3)
together: reveals(sex) <= 0.62
"""

unruled = fs.Problem(X, pay, "forbid sex", holdout=0.25).best(size=5)
result = fs.Problem(X, pay, rules, holdout=0.25).alternatives(n_sets=1, size=5)
print(result)
print(f"\nWith only sex forbidden (R2 {unruled.holdout:.3f}):", *unruled.features)

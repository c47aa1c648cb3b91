"""A panel of tests within a budget, where tests on one sample share its fee.

The patients, the tests' effects and the prices are generated. None is medical fact.
"""

import numpy as np
import pandas as pd

import fsconstraints as fs

tests = pd.DataFrame(
    [
        ("age", "interview", 0, 0, 0.8),
        ("smoker", "interview", 0, 0, 0.4),
        ("glucose", "blood", 12, 3, 0.9),
        ("hba1c", "blood", 12, 9, 1.0),
        ("cholesterol", "blood", 12, 5, 0.6),
        ("creatinine", "blood", 12, 4, 0.3),
        ("albumin", "urine", 6, 4, 0.7),
        ("ketones", "urine", 6, 2, 0.5),
        ("resting_ecg", "cardiology", 20, 5, 0.6),
        ("stress_ecg", "cardiology", 20, 18, 1.2),
    ],
    columns=["test", "sample", "fee", "price", "effect"],
).set_index("test")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(1200, len(tests))), columns=tests.index)
X["smoker"] = X["smoker"] > 0.5
ill = X.astype(float) @ tests["effect"] + rng.normal(size=len(X)) > 1

rules = """
require age
budget: sum(price) + sum(fee, by(sample)) <= 45
stress_ecg needs resting_ecg
"""

problem = fs.Problem(X, ill, rules, tests[["sample", "fee", "price"]], holdout=0.25)
result = problem.alternatives(n_sets=3, tau=0.3)
print(result)

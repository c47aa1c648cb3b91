"""Sensors at two sites at most, and a fallback that shares no site. The readings are generated."""

import numpy as np
import pandas as pd

import fsconstraints as fs

rng, n = np.random.default_rng(0), 1500
machine = np.arange(n) // 50
wear = rng.normal(size=n) + rng.normal(size=30)[machine]
sites = {"motor": 1.0, "gearbox": 0.9, "pump": 0.7, "inlet": 0.6, "frame": 0.3}
kinds = {"vibration": 1.0, "temperature": 0.8, "noise": 0.5}
X = pd.DataFrame(
    {
        f"{site}_{kind}": near * sensitive * wear + rng.normal(size=n)
        for site, near in sites.items()
        for kind, sensitive in kinds.items()
    }
)
attributes = {"site": {name: name.split("_")[0] for name in X}}

# Whole machines are held out, since readings of one machine are alike.
problem = fs.Problem(X, wear, "count(by(site)) <= 2", attributes, groups=machine, holdout=0.3)
result = problem.alternatives(n_sets=2, size=4, tau=1, over="by(site)")
primary, fallback = result
print(result)
print("\nPrimary:", *primary.features)
print("Fallback:", *fallback.features)

"""OpenFE as released. It needs older libraries, so this script runs in an environment of its own.

In the working folder it reads `given.json` and `table.csv`, and writes `made.csv` and `made.json`.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

COUNT = 10


def main() -> None:
    import numpy as np
    import pandas as pd
    from openfe import OpenFE, transform, tree_to_formula

    given, start = json.loads(Path("given.json").read_text()), sum(os.times()[:4])
    table = pd.read_csv("table.csv", dtype=dict.fromkeys(given["categories"], "category"))
    X, X_test = table[: len(given["y"])].copy(), table[len(given["y"]) :].copy()
    # Its documentation says that more blocks are faster but may hurt, and these tables are small.
    found = OpenFE().fit(
        X, pd.DataFrame({"y": given["y"]}), given["task"], n_data_blocks=1, seed=given["seed"]
    )[:COUNT]
    formulas = list(map(tree_to_formula, found))
    made = pd.concat(transform(X, X_test, found, n_jobs=1)).drop(columns=table.columns)
    made.replace([np.inf, -np.inf], np.nan).to_csv("made.csv", index=False)
    categories, cpu = list(made.select_dtypes(exclude="number")), sum(os.times()[:4]) - start
    record = {"features": formulas, "categories": categories, "cpu": cpu}
    Path("made.json").write_text(json.dumps(record))


if __name__ == "__main__":
    main()

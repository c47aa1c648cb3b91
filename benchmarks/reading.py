"""`read_table` against plain `pandas.read_csv` on a CSV of 200,000 rows and 100 columns.

Run it with `python -m benchmarks.reading`. The two take turns; times are medians of CPU seconds.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks import summary
from benchmarks.harness import stopwatch
from fsconstraints import read_table

ROWS, COLUMNS, RUNS = 200_000, 100, 3
TABLES = {"Numbers": (0, ""), "20 text columns": (20, ""), "20 quoted text columns": (20, '"')}


def _write(path: Path, texts: int, quote: str) -> None:
    """Numbers have four decimals, and each text column has 12 levels."""
    rng = np.random.default_rng(0)
    numbers = [f"{number:.4f}" for number in rng.normal(size=50_000)]
    words = [f"{quote}level_{level}{quote}" for level in range(12)]
    pools = [*[numbers] * (COLUMNS - texts - 1), *[words] * texts, ["0", "1"]]
    columns = [rng.choice(np.array(pool, object), ROWS) for pool in pools]
    with path.open("w") as file:
        file.write(",".join([*(f"x{j}" for j in range(COLUMNS - 1)), "y"]) + "\n")
        file.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def _timed(path: Path) -> summary.Row:
    plain, ours = [], []
    for _ in range(RUNS):
        with stopwatch() as times:
            expected = pd.read_csv(path)
        plain.append(times["cpu"])
        with stopwatch() as times:
            found = read_table(path, "y")
        ours.append(times["cpu"])
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    ratio = median(ours) / median(plain)
    return {"pandas, s": median(plain), "Ours, s": median(ours), "Ratio": ratio}


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in TABLES.items():
            _write(path := Path(folder) / "table.csv", *shape)
            rows.append({"Table": name, **_timed(path)})
    print(summary.table(rows))


if __name__ == "__main__":
    main()

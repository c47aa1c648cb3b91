import pandas as pd

from benchmarks import default, default_tables, tables
from benchmarks.harness import Folders


def test_copied_rows_stay_on_one_side_of_a_split(tmp_path):
    X, y = tables.generate(90, 4)
    (tmp_path / "pmlb").mkdir()
    pd.concat([X.assign(target=y)] * 2).to_csv(tmp_path / "pmlb/twice.csv.gz", index=False)
    data = default_tables.split(Folders(tmp_path, tmp_path), "pmlb/twice", 0)
    assert (len(data.X), len(data.X_test)) == (120, 60)
    assert set(data.X["x0"]).isdisjoint(data.X_test["x0"])


def test_a_lead_has_the_standard_error_of_its_tables():
    def runs(**by_table):
        return [
            {
                "cell": {"table": name, "split": split},
                "cpu": 1.0,
                "scores": {"Size 3": {"LightGBM": score}},
            }
            for name, scores in by_table.items()
            for split, score in enumerate(scores)
        ]

    records = {"auto": runs(a=[0.5, 0.7], b=[0.4, 0.4]), "gain": runs(a=[0.3, 0.3], b=[0.5, 0.5])}
    assert (
        "| gain | +0.100 ± 0.200 | +0.100 ± 0.200 | +0.100 | 1, 1 |" in default.report(records)[1]
    )

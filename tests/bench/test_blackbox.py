"""The black-box benchmarks' scoring and counting, on generated data and without the peers."""

import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from benchmarks import agents, harness, tables, trial, wrapper_peers, wrappers


@pytest.fixture
def given():
    return trial.practice(trial.model("neighbours"))


def test_validation_is_scikit_learns(given):
    expected = cross_val_score(given.model, given.X[["x1", "x5"]], given.y, cv=given.cv).mean()
    assert given.validate(["x5", "x1"]) == pytest.approx(expected)


def test_a_repeated_set_is_free_and_one_too_many_is_refused(given):
    meter = wrapper_peers.Meter(given)
    sets = [(a, b) for a in given.X for b in given.X if a < b]
    for features in sets[: given.evaluations]:
        assert meter(features) == meter(features[::-1])
    with pytest.raises(wrapper_peers.Spent):
        meter(sets[given.evaluations])


def test_the_others_get_a_fifth_of_what_forward_selection_uses(tmp_path):
    X, y = tables.generate(60, 11)
    X.assign(constant=1, target=y).to_csv(tmp_path / "t.csv.gz", index=False)
    cell = {"table": "t", "seed": 0, "model": "neighbours"}
    given, (X_held_out, _) = trial.of_cell(harness.Folders(tmp_path, tmp_path), cell)
    assert wrapper_peers.forward(given)["evaluations"] == 5 * given.evaluations == 65
    assert sorted([*given.X["x0"], *X_held_out["x0"]]) == pytest.approx(sorted(X["x0"]))


def test_the_lead_of_the_agents_counts_each_table_once():
    cells = [("a", "Budget", 50), ("a", "Size 3", 50), ("b", "Budget", 5000)]
    index = pd.MultiIndex.from_tuples(cells, names=["table", "case", "rows"])
    row = agents.lead(pd.DataFrame({"x": [0.9, 0.5, 0.5], "y": [0.5, 0.7, 0.8]}, index), "x", "y")
    assert (row["All"], row["Budget"]) == ("-0.1000 ± 0.2000", "+0.0500 ± 0.3500")
    assert row["Won, lost"] == "1, 1"


def test_a_lead_is_over_table_means():
    def run(table, score):
        return {"cell": {"table": table}, "validation": score, "held_out": 0.5}

    scores = [("a", 0.9, 0.5), ("a", 0.5, 0.7), ("b", 0.5, 0.8)]
    row = wrappers.lead("peer", [(run(t, own), run(t, other)) for t, own, other in scores])
    assert row["Our lead, validation"] == "-0.1000 ± 0.2000"
    assert (row["Won-tied-lost, validation"], row["Won-tied-lost, held out"]) == ("1-0-1", "0-2-0")

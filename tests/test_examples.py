"""Each example runs, and its rules hold when checked by hand."""

import runpy
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def prefixes(selection):
    return [name.rpartition("_")[0] for name in selection.features]


def strongest_correlation(X, selection):
    return np.abs(np.triu(X[list(selection.features)].corr(), 1)).max()


def test_the_index_lists_every_example():
    index = (EXAMPLES / "README.md").read_text(encoding="utf-8")
    assert all(f"({path.name})" in index for path in EXAMPLES.glob("*.py"))


def test_sensors():
    example = run("sensors")
    primary, fallback = (set(prefixes(example[name])) for name in ("primary", "fallback"))
    assert len(primary) == len(fallback) == 2
    assert not primary & fallback


def test_protected_proxies():
    example = run("protected_proxies")

    def correlations(selection):
        return sorted(abs(np.corrcoef(example["X"][n], example["sex"])[0, 1]) for n in selection)

    chosen, sex = example["result"][0].features, example["sex"]
    X = example["X"][list(chosen)]
    assert roc_auc_score(sex, X @ np.linalg.lstsq(X, sex - sex.mean())[0]) <= 0.65
    assert correlations(chosen)[-1] <= 0.3 < correlations(example["unruled"].features)[-1]


def test_materials_science():
    example = run("materials_science")
    X, best, groups, kinds = example["X"], example["best"], {}, {}
    for name, selection in best.items():
        groups[name], kinds[name] = defaultdict(list), defaultdict(list)
        for quantity, _, suffix in (feature.rpartition("_") for feature in selection.features):
            if suffix.isdigit():
                groups[name][quantity].append((int(suffix) - 1) // 4)
            elif quantity != "strain":
                kinds[name][quantity].append(suffix)
        assert all(len(set(used)) == len(used) for used in groups[name].values())
        assert prefixes(selection).count("strain") <= 3
        assert not {"rate_forward", "rate_central"} <= set(prefixes(selection))
        assert min(abs(np.corrcoef(X[f], example["y"])[0, 1]) for f in selection.features) >= 0.15
        assert strongest_correlation(X, selection) <= 0.8
        assert selection.quality <= best["no further rule"].quality
    assert len(set().union(*groups["one group of slip systems"].values())) == 1
    assert set(map(len, groups["one group for each quantity"].values())) == {1}
    assert len(set().union(*kinds["one kind of aggregate"].values())) == 1
    assert set(map(len, kinds["one aggregate for each quantity"].values())) == {1}
    assert not (groups["aggregates or raw values"] and kinds["aggregates or raw values"])
    assert groups["no further rule"] and kinds["no further rule"]


def test_pipeline():
    example = run("pipeline")
    plans = {f"cat__plan_{plan}" for plan in ("basic", "family", "premium")}
    assert set(example["kept"]) == plans | {"num__tenure", "num__calls"}
    best, *others = example["grid"].cv_results_["mean_test_score"]
    assert all(0.5 < other < best for other in others)


def test_stepwise_diagnosis():
    example = run("stepwise_diagnosis")
    outcome, result = example["outcome"], example["session"].result
    assert outcome.accuracy >= 0.97 and outcome.mean_cost < 65 and outcome.highest_cost <= 165
    assert [p.field for p in result.purchases if p.cost][:2] == ["screen", "scan"]

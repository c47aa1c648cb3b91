import itertools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics import mutual_info_score
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information

from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.quality import QUALITIES, fit_quality, quality_from_scores
from fsconstraints.runtime import parallel as blocks

Y = np.repeat([0, 1], 6)
WEAK = np.array([0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 1])


def scores(quality, columns, y, **options):
    dataset = Dataset(pd.DataFrame(columns), y, **options)
    return pd.Series(fit_quality(quality, dataset).scores, dataset.names)


def beyond_chance(a, b):
    chance = expected_mutual_information(contingency_matrix(a, b, sparse=True), len(a))
    return max(mutual_info_score(a, b) - chance, 0)


def mixed(n=300):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 6)), columns=list("abcdef"))
    frame["colour"] = rng.choice(["red", "green", "blue", None], n)
    y = frame["a"] + frame["b"] + (frame["colour"] == "red") + rng.normal(size=n) / 2
    frame["b"] = frame["b"].mask(rng.random(n) < 0.1)
    frame.loc[:2, "c"] = [np.inf, -np.inf, np.nan]
    return frame.assign(twin=frame["a"], same=0.1, **{'odd "name", {x}: [é]': frame["d"] > 0}), y


def everything(quality):
    pairs = [p.among(range(p.n)).tolist() for p in (quality.pairs, quality.clashes) if p]
    return quality.scores.tolist(), pairs


@pytest.mark.parametrize("name", QUALITIES)
@pytest.mark.parametrize("classes", [None, 2, 3])
def test_every_quality_is_sound_on_a_mixed_table(name, classes, monkeypatch):
    frame, y = mixed()
    y = pd.qcut(y, classes, labels=False) if classes else y
    dataset = Dataset(frame, y, n_jobs=1)
    quality = fit_quality(name, dataset)
    found = pd.Series(quality.scores, dataset.names)
    assert np.isfinite(found).all()
    assert found["same"] == 0
    assert found[["a", "b", "colour"]].min() > found[["c", "d", "e", "f"]].max()
    assert name in ("gain", "importance") or found["a"] == found["twin"]
    for pairs in filter(None, (quality.pairs, quality.clashes)):
        whole = pairs.among(range(pairs.n))
        assert (whole == whole.T).all()
        assert (whole >= 0).all()
        assert (pairs.block([7, 0, 3], range(pairs.n)) == whole[[7, 0, 3]]).all()
    monkeypatch.setattr(blocks, "_THREAD_CELLS", 0)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", 600)
    again = fit_quality(name, Dataset(frame.iloc[:, ::-1], y, n_jobs=2))
    assert everything(pickle.loads(pickle.dumps(again))) == everything(quality)


@pytest.mark.parametrize("name", QUALITIES)
def test_excluded_features_and_held_out_rows_take_no_part(name):
    frame, y = mixed()
    dataset = Dataset(frame, y, holdout=0.3)
    quality = fit_quality(name, dataset, frozenset({0}))
    assert quality.scores[0] == 0
    assert quality.pairs is None or not quality.pairs.block([0], range(quality.pairs.n)).any()
    y[dataset.test] = -y[dataset.test]
    changed = fit_quality(name, Dataset(frame.assign(a=y), y, holdout=0.3), frozenset({0}))
    assert everything(changed) == everything(quality)
    assert not fit_quality(name, dataset, frozenset(range(10))).scores.any()


@pytest.mark.parametrize("name", QUALITIES)
def test_reported_faults_on_twelve_rows(name):
    columns = {
        "weak": WEAK,
        "same": 4.2,
        "label": list("abcdefghijkl"),
        "floats": 10 * Y + np.arange(12) / 100,
        "gaps": np.where(np.arange(12) % 6, Y, np.nan),
        "colours": np.where(Y, "red", "blue"),
    }
    found = scores(name, columns, Y)
    assert found["same"] == found["label"] == 0
    assert found[["floats", "gaps", "colours"]].min() > found["weak"] > 0
    for y in (np.where(Y, "a", "b"), Y == 1, 3 + 4 * Y, pd.Categorical(Y, categories=[2, 1, 0])):
        assert scores(name, columns, y).equals(found)


@pytest.mark.parametrize("kind", [int, float, "category"])
def test_bins_do_not_hide_a_dependency(kind):
    x = np.array([0] * 9 + [5] * 3)
    assert mutual_info_score(x, x > 0) == pytest.approx(0.562335, abs=1e-6)
    found = scores("mi", {"x": pd.Series(x).astype(kind)}, x > 0)
    assert found["x"] == pytest.approx(beyond_chance(x, x > 0))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_spike_does_not_use_up_the_bins(sign):
    x = sign * np.concatenate([np.zeros(940), 1 + np.arange(60)])
    assert scores("mi", {"x": x}, abs(x) > 30)["x"] > 0.9 * beyond_chance(abs(x) > 30, abs(x) > 30)


@pytest.mark.parametrize("n", [40, 400, 4000])
def test_information_matches_its_definition(n):
    """The tolerance is that of the series used for the chance term of well-filled cells."""
    rng = np.random.default_rng(n)
    y = rng.integers(0, 3, n)
    codes = [(y + rng.integers(0, 2, n) * rng.integers(0, k, n)) % k for k in (2, 5, 30, n // 4)]
    dataset = Dataset(pd.DataFrame(np.transpose(codes)).astype("category"), y)
    mrmr, jmi, fcbf = (fit_quality(name, dataset) for name in ("mrmr", "jmi", "fcbf"))
    assert mrmr.scores == pytest.approx([beyond_chance(x, y) for x in codes], abs=5e-5)
    for (i, a), (j, b) in itertools.combinations(enumerate(codes), 2):
        shared = mrmr.pairs.block([i], [j])[0, 0]
        assert shared == pytest.approx(beyond_chance(a, b), abs=5e-5)
        assert jmi.pairs.block([i], [j]) == pytest.approx(beyond_chance(a * n + b, y), abs=5e-5)
        assert fcbf.clashes.block([i], [j]) == (shared >= fcbf.scores[[i, j]].min())


def test_noise_is_ordered_rather_than_tied():
    rng = np.random.default_rng(0)
    quality = fit_quality("mi", Dataset(rng.normal(size=(500, 20)), rng.normal(size=500)))
    assert len(set(quality.scores)) == 20
    assert (quality.scores <= quality.negligible).sum() > 5


def test_f_and_correlation_match_the_textbook():
    frame, y = mixed()
    frame = frame[["a", "d", "e"]]
    classes = pd.qcut(y, 3, labels=False)
    assert scores("f", frame, y).tolist() == pytest.approx(f_regression(frame, y)[0])
    assert scores("f", frame, classes).tolist() == pytest.approx(f_classif(frame, classes)[0])
    assert scores("correlation", frame, y).tolist() == pytest.approx(list(frame.corrwith(y).abs()))


@pytest.mark.parametrize("name", ["gain", "mi", "correlation", "f"])
@pytest.mark.parametrize("seed", range(3))
def test_noise_with_many_values_does_not_beat_a_weak_flag(name, seed):
    rng = np.random.default_rng(seed)
    flag = rng.integers(0, 2, 1000)
    columns = {f"noise{j}": rng.normal(size=1000) for j in range(8)}
    columns |= {f"levels{k}": rng.integers(0, k, 1000).astype(str) for k in (20, 120, 400)}
    columns["lucky"] = [1.0, 2.0] + [np.nan] * 998
    y = rng.random(1000) < 0.35 + 0.3 * flag
    y[:2] = [False, True]
    assert scores(name, columns | {"flag": flag}, y).idxmax() == "flag"


def test_gain_finds_an_interaction_whatever_the_targets_scale():
    X = np.random.default_rng(0).normal(size=(1500, 8))
    for y in (X[:, 2] * X[:, 5] > 0, 1e-12 * X[:, 2] * X[:, 5], 1e12 + X[:, 2] * X[:, 5]):
        found = scores("gain", X, y)
        assert found.sum() == pytest.approx(1)
        assert found[["2", "5"]].sum() > 0.85


def test_gain_falls_back_to_mi_on_a_tiny_table():
    quality = fit_quality("gain", Dataset(WEAK[:, None], Y))
    assert quality.scores[0] == pytest.approx(beyond_chance(WEAK, Y))
    assert "12 rows are too few" in quality.notices[0]


def test_gain_penalises_near_copies_but_a_cluster_keeps_its_worth():
    rng = np.random.default_rng(0)
    signal, other = rng.normal(size=(2, 600))
    copies = signal[:, None] * [1, -1, 1, 1, 1] + rng.normal(size=(600, 5)) / 10
    X = np.column_stack([copies, other])
    quality = fit_quality("gain", Dataset(X, signal + other))
    rho, own = pd.DataFrame(copies).corr("spearman").to_numpy(), quality.scores[:5]
    expected = np.minimum.outer(own, own) * rho**2 / 4 * (1 - np.eye(5))
    assert quality.pairs.among(range(6)) == pytest.approx(np.pad(expected, (0, 1)))
    assert own.max() < quality.of(range(5), 5) < own.sum()


def test_information_needs_no_heavy_library():
    program = (
        "import sys; from fsconstraints.quality import Dataset, fit_quality;"
        "fit_quality('mrmr', Dataset([[0, 1], [1, 1], [1, 0]], [0, 1, 1])).pairs.whole();"
        "assert not {'sklearn', 'lightgbm', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_given_scores_are_matched_by_name():
    columns = {2: Y, "a": WEAK, "same": 1}
    found = scores(pd.Series({"extra": np.nan, "a": -1, 2: 3, "same": 9}), columns, Y)
    assert found.to_dict() == {"2": 3, "a": -1, "same": 0}
    with pytest.raises(Error, match="no entry for the feature 'a'"):
        scores({2: 3}, columns, Y)
    with pytest.raises(Error, match="Did you mean 'mrmr'"):
        scores("mrm", columns, Y)
    with pytest.raises(Error, match="by feature name"):
        scores([1, 2, 3], columns, Y)


def test_scores_with_redundancy_are_mrmr():
    matrix = pd.DataFrame([[np.nan, 1, 0], [3, 9, -1], [0, -1, 9]], list("cab"), list("cab"))
    relevance = pd.Series({"c": 3, "a": 1, "b": 2})
    for redundancy in (matrix.loc[list("bca"), list("abc")], matrix.to_numpy()):
        columns, quality = quality_from_scores(relevance, redundancy)
        assert (columns, quality.shape) == (["c", "a", "b"], "mrmr")
        assert everything(quality) == ([1, 2, 3], [[[0, -1, 2], [-1, 0, 0], [2, 0, 0]]])
    assert quality_from_scores([5, 6])[0] == ["x0", "x1"]


@pytest.mark.parametrize(
    ("relevance", "redundancy", "message"),
    [
        ({}, None, "no scores"),
        ({"a": np.nan}, None, "'a' is nan"),
        ({"a": "high"}, None, "must all be numbers"),
        ([[1, 2]], None, "1-d"),
        (pd.Series([1, 2], ["a", "a"]), None, "both named"),
        ([1, 2], np.ones((3, 3)), "2 by 2"),
        ([1, 2], [[0, np.nan], [0, 0]], "'x0' and 'x1' is nan"),
        ([1, 2], pd.DataFrame(np.eye(2)), "no entry for the feature 'x0'"),
    ],
)
def test_bad_scores_are_explained(relevance, redundancy, message):
    with pytest.raises(Error, match=message):
        quality_from_scores(relevance, redundancy)

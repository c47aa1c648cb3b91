import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association

from fsconstraints import Problem
from fsconstraints.data.dataset import Dataset


def dataset_of(frame, **options):
    return Dataset(frame, np.arange(len(frame)) % 2, **options)


def numbers(n=61, p=8):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(n, p)) @ rng.normal(size=(p, p))).round()
    return pd.DataFrame(values, columns=[f"f{j:03}" for j in range(p)])


def mixed():
    frame, rng = numbers(), np.random.default_rng(1)
    frame.iloc[:, :3] = frame.iloc[:, :3].mask(rng.random((61, 3)) < 0.2)
    return frame.assign(g=rng.choice(list("abc"), 61), h=rng.choice([*"abcd", None], 61))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_numbers_match_pandas_on_complete_pairs(method):
    frame = mixed().iloc[:, :8].assign(same=0.1)
    expected = frame.corr(method).abs().fillna(0).to_numpy() * (1 - np.eye(9))
    found = dataset_of(frame).association(method).among(range(9))
    assert found == pytest.approx(expected, abs=1e-9)


def beyond_chance(strength, n, levels):
    return np.sqrt(max(1 - (1 - strength**2) * (n - 2) / (n - levels), 0))


def related():
    frame = mixed()
    return frame.assign(g=frame["g"].mask(frame["f000"] > 2, "a").mask(frame["h"] == "b", "c"))


def test_categories_use_the_correlation_ratio_and_cramers_v():
    frame = related()
    pairs = dataset_of(frame).association("pearson")
    table = pd.crosstab(frame["g"], frame["h"].fillna("missing"))
    assert (
        0 < pairs.block([8], [9])[0, 0] == pytest.approx(beyond_chance(association(table), 61, 5))
    )
    known = frame.dropna(subset="f000")
    ratio = known.groupby("g")["f000"].transform("mean").std() / known["f000"].std()
    assert 0 < pairs.block([0], [8])[0, 0] == pytest.approx(beyond_chance(ratio, len(known), 3))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_few_rows_a_level_make_no_association_but_a_real_one_stays(method):
    rng = np.random.default_rng(0)
    shop, other = rng.permutation(600) // 2, rng.permutation(600) // 2
    frame = pd.DataFrame({"a": shop, "b": other, "c": shop // 30}).astype(str)
    frame = frame.assign(d=rng.normal(size=600), e=rng.normal(size=300)[shop])
    dataset = dataset_of(frame)
    expected = [0, 1, 0, 1]
    assert dataset.association(method).block([0], [1, 2, 3, 4])[0] == pytest.approx(
        expected, abs=0.3
    )
    assert dataset.corr("a")[1:] == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    "rule",
    [
        "correlation(features) <= 0.9",
        "correlation(features, spearman) <= 0.9",
        "vif(features) <= 5",
    ],
)
@pytest.mark.parametrize("kind", [float, "category"])
@pytest.mark.parametrize(("shared", "clash"), [(2, False), (9, False), (10, True)])
def test_a_pair_needs_ten_shared_rows_to_clash(rule, kind, shared, clash):
    a = pd.Series(np.arange(60) % 2).where(np.arange(60) < shared).astype(kind)
    frame = pd.DataFrame({"a": a, "b": a, "c": np.random.default_rng(0).normal(size=60)})
    problem = Problem(frame, np.arange(60) % 3, rule, quality="mi")
    assert bool(problem.check(["a", "b", "c"])) == clash
    assert any("under 10 shared rows" in n and "a and b" in n for n in problem.notices) != clash
    assert not Problem(frame, np.arange(60) % 3, quality="mi").notices


def test_two_shared_rows_make_no_near_copies_under_gain():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 2)))
    frame.iloc[201:, 0] = frame.iloc[:199, 1] = np.nan
    problem = Problem(frame, frame.sum(axis=1), quality="gain")
    assert problem.best(size=2).quality == pytest.approx(sum(problem.scores.values()))


def test_corr_needs_ten_shared_rows():
    frame = numbers().iloc[:, :2].copy()
    frame.iloc[32:, 0] = frame.iloc[:30, 1] = np.nan
    dataset = dataset_of(frame)
    assert dataset.corr("f000").tolist() == [1, 0]
    assert "f001 under 10 rows shared with f000" in dataset.notices[0]


def test_sign_scale_offset_and_infinities_do_not_matter():
    a = np.array([1, -1, 1, -1, 3.0])
    frame = pd.DataFrame({"a": a, "b": -a * 1e300, "c": a * 1e-300, "d": a + 1e15})
    frame["e"] = [*a[:4], np.inf]
    assert dataset_of(frame).association("pearson").block([0], range(5)).tolist() == [
        [0, 1, 1, 1, 1]
    ]


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("frame", [mixed(), numbers(900, 300)], ids=["mixed", "tiled"])
def test_every_block_agrees_exactly(method, frame):
    n = frame.shape[1]
    whole = dataset_of(frame).association(method).among(range(n))
    assert (whole == whole.T).all()
    other = dataset_of(frame.iloc[:, ::-1], n_jobs=1).association(method)
    assert (other.among([9, 2, 8]) == whole[np.ix_([9, 2, 8], [9, 2, 8])]).all()
    assert (other.block(range(1, n), range(n)) == whole[1:]).all()


def test_corr_names_any_column_and_reads_the_target_in_training_rows():
    frame = numbers(p=4)
    dataset = Dataset(frame, "f003", ignore="f002", holdout=0.3)
    assert dataset.corr("f000") == pytest.approx(frame.corr().abs()["f000"][:2].tolist())
    assert dataset.corr("f002") == pytest.approx(frame.corr().abs()["f002"][:2].tolist())
    training = frame.iloc[dataset.train].corr().abs()
    assert dataset.corr("f003") == pytest.approx(training["f003"][:2].tolist())


def test_vif_matches_the_inverse_correlation_matrix():
    frame = numbers()
    expected = np.linalg.inv(frame.iloc[:, :5].corr()).diagonal().max()
    assert dataset_of(frame).vif(range(5)) == pytest.approx(expected)


def test_vif_of_a_category_and_a_number_follows_their_correlation_ratio():
    dataset, number = dataset_of(frame := mixed()), frame["f005"]
    ratio = number.groupby(frame["h"].fillna("missing")).transform("mean").std() / number.std()
    assert dataset.vif([5, 9]) == pytest.approx(1 / (1 - ratio**2))
    assert dataset.vif([9]) == dataset.vif([]) == 1


def test_vif_never_falls_when_a_feature_is_added():
    frame = mixed().iloc[:, 2:].assign(a=lambda f: f["g"].str.upper(), z=1)
    dataset = dataset_of(frame)
    for features in itertools.combinations(range(10), 4):
        assert all(dataset.vif(features) >= dataset.vif(set(features) - {j}) for j in features)


def test_vif_is_infinite_for_an_exact_combination():
    frame = numbers(p=2).assign(total=lambda f: 0.1 * f["f000"] + 0.3 * f["f001"])
    assert dataset_of(frame).vif([0, 1, 2]) == math.inf

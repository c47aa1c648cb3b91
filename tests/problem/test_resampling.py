"""Stability, cross-validation and held-out intervals."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fsconstraints as fs
from fsconstraints import Problem
from fsconstraints.core.featureset import Catalog
from fsconstraints.data.splits import Design, subsample
from fsconstraints.evaluation.model import ModelEvaluator
from fsconstraints.explain.stability import Stability


def table(rows=300, columns=8, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return X, (X.x0 + X.x1 + rng.normal(size=rows) / 2 > 0).to_numpy()


def test_the_index_has_its_known_values():
    catalog = Catalog("abcd")

    def index(*sets):
        return Stability(tuple(catalog.set(list(s)) for s in sets), 0, 4, "").index

    assert index("ab", "ab", "ab") == 1
    assert index("ab", "cd") == -1
    assert index("ab", "ac") == 0  # Two random pairs of four share one feature on average.
    assert index("ab") is None


def test_signal_is_stable_and_noise_is_not():
    X, y = table(columns=30)
    found = Problem(X, y, quality="mi").stability(2, 12)
    assert (found.frequencies, found.index) == ({"x0": 1, "x1": 1}, 1)
    X, y = table(rows=40, columns=300)
    noise = Problem(X.iloc[:, 2:], y, quality="f").stability(5, 12)
    assert noise.index < 0.3
    assert sum(noise.frequencies.values()) == pytest.approx(5)
    assert json.loads(json.dumps(noise.to_dict()))["n_resamples"] == 12


def test_rules_are_refitted_and_failures_are_counted():
    X, y = table()
    limit = np.ceil(abs(X.x0.corr(X.x1)) * 1000) / 1000 + 0.02
    rules = f"require x0, x1\ncorrelation(features) <= {limit:.3f}"
    found = Problem(X, y, rules, quality="f").stability(2, 20)
    assert 0 < found.infeasible < found.n_resamples == 20
    assert found.frequencies["x0"] == (20 - found.infeasible) / 20
    assert f"in {found.infeasible} of 20 resamples" in str(found)
    with pytest.raises(fs.Infeasible):
        Problem(X, y, "require x0, x1", quality="f").stability(1, 3)


@pytest.mark.parametrize("seed", range(3))
def test_subsamples_keep_groups_blocks_and_classes(seed):
    rng, rows = np.random.default_rng(seed), np.arange(200)
    plain = subsample(Design(200, classes=(rows < 6).astype(int)), 0.5, rng)
    assert (len(set(plain)), len(plain), (plain < 6).sum()) == (100, 100, 3)
    for time in (None, rows):
        grouped = subsample(Design(200, groups=rows % 40, time=time), 0.5, rng)
        assert set(np.bincount(grouped % 40)) == {0, 5}
    assert set(np.bincount(subsample(Design(200, time=rows), 0.5, rng) // 10)) == {0, 10}


def test_selection_inside_the_folds_scores_noise_near_chance():
    inside, outside = [], []
    for seed in range(3):
        X, y = np.random.default_rng(seed).normal(size=(40, 1000)), np.arange(40) % 2
        problem = Problem(X, y, quality="f")
        inside.append(problem.cross_validate(10).sets[0].value)
        dataset, best = problem._prepared.facts.dataset, problem.best(10).features.numbers
        outside += [
            ModelEvaluator(dataset).evaluate(best, *fold).score for fold in dataset.folds(5)
        ]
    assert abs(np.mean(inside) - 0.5) < 0.15
    assert np.mean(outside) > 0.8


def test_cross_validation_honours_groups_and_time():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    X, y = rng.normal(size=(60, 3))[subject], rng.normal(size=60)[subject]
    y += rng.normal(0, 0.01, 300)  # Exact copies would stay together without groups.
    assert Problem(X, y, quality="f").cross_validate(3).sets[0].value > 0.4
    assert Problem(X, y, quality="f", groups=subject).cross_validate(3).sets[0].value < 0.1
    day = np.arange(300.0)
    X = np.column_stack([day + rng.normal(size=300), rng.normal(size=300)])
    assert Problem(X, day + 0.5, quality="f").cross_validate(1).sets[0].value > 0.9
    assert Problem(X, day + 0.5, quality="f", time=day).cross_validate(1).sets[0].value < 0


def test_held_out_rows_take_no_part_in_resampling():
    X, y = table()
    problem = Problem(X, y, quality="f", holdout=0.3)
    X = X.copy()
    X.iloc[problem._prepared.facts.dataset.test] = 99.0
    changed = Problem(X, y, quality="f", holdout=0.3)
    assert changed.stability(4, 5) == problem.stability(4, 5)
    assert changed.cross_validate(2, 2, 3) == problem.cross_validate(2, 2, 3)


def test_the_held_out_interval_matches_a_plain_bootstrap():
    X, y = table()
    problem = Problem(X, y, quality="f", holdout=0.4)
    result = problem.alternatives(2, 2)
    found, dataset = problem.held_out(result), problem._prepared.facts.dataset
    assert [score.value for score in found.sets] == [s.holdout for s in result]
    assert found.all_features.value == result.holdout.all_features
    model = ModelEvaluator(dataset).evaluate(
        result[1].features.numbers, dataset.train, dataset.test
    )
    truth, predicted = dataset.target.values[dataset.test], model.predictions[:, 1]
    draws = np.random.default_rng(1).integers(len(truth), size=(300, len(truth)))
    ends = np.quantile([roc_auc_score(truth[d], predicted[d]) for d in draws], [0.025, 0.975])
    assert [found.sets[1].low, found.sets[1].high] == pytest.approx(ends, abs=0.03)


def test_copies_of_a_row_do_not_narrow_the_interval_when_grouped():
    X, y = table(rows=150)
    subject = np.repeat(np.arange(150), 9)
    scores = [
        Problem(X.iloc[rows], y[rows], quality="f", holdout=0.4, groups=rows).held_out(["x0"])
        for rows in (np.arange(150), subject)
    ]
    assert scores[1].sets[0].sd > 0.7 * scores[0].sets[0].sd


@pytest.mark.parametrize("query", ["stability", "cross_validate"])
def test_what_cannot_be_refitted_is_refused(query):
    X, y = table()
    for problem, message in [
        (Problem(X, y, quality=LogisticRegression().fit(X, y)), "Pass it unfitted"),
        (Problem(X, y, quality=dict.fromkeys(X, 1.0)), "given scores"),
        (Problem.from_scores({"a": 1, "b": 2}), "needs the table"),
    ]:
        with pytest.raises(fs.Error, match=message):
            getattr(problem, query)(1)
    assert getattr(Problem(X, y, quality=LogisticRegression()), query)(2).to_dict()["notices"] == []


def test_a_change_of_quality_on_fewer_rows_is_told():
    problem = Problem(*table(rows=60), quality="gain")
    assert problem.quality.name == "gain"
    assert "mi in place of gain" in problem.stability(2, 3, share=0.3).notices[0]


def test_bad_options_and_no_time():
    problem = Problem(*table(), quality="f")
    for options in ({"n_resamples": 1}, {"share": 1}, {"size": 0}, {"time_limit": 0}):
        with pytest.raises(fs.Error):
            problem.stability(**options)
    with pytest.raises(fs.Error, match="No rows are held out"):
        problem.held_out(["x0"])
    cut = problem.stability(2, 10**6, time_limit=1)
    assert "Cut short" in cut.notices[0]

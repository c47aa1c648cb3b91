import threading

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import fsconstraints as fs
from fsconstraints.core.errors import Error
from fsconstraints.data.dataset import Dataset
from fsconstraints.evaluation.model import ModelEvaluator
from fsconstraints.quality import fit_quality

X = np.random.default_rng(0).normal(size=(400, 3))
SIGNAL = X[:, 0] + X[:, 2] / 2


def holdout_scores(dataset, sets):
    evaluator = ModelEvaluator(dataset)
    scores = [evaluator.evaluate(features, dataset.train, dataset.test).score for features in sets]
    return evaluator.metric(dataset.test).name, scores


@pytest.mark.parametrize(
    ("y", "name", "reference"),
    [
        (1e9 + SIGNAL, "R2", r2_score),
        (SIGNAL > 0, "ROC AUC", lambda y, p: roc_auc_score(y, p[:, 1])),
        (
            np.digitize(SIGNAL, [-1, 1]),
            "macro ROC AUC",
            lambda y, p: roc_auc_score(y, p, multi_class="ovr"),
        ),
    ],
)
def test_scores_match_scikit_learns_metrics(y, name, reference):
    dataset = Dataset(X, y, holdout=0.3)
    metric, (both, one, noise, nothing) = holdout_scores(dataset, [[0, 2], [0], [1], []])
    assert metric == name
    assert both > one > 0.65 > max(noise, nothing)
    predictions = ModelEvaluator(dataset).evaluate([2, 0], dataset.train, dataset.test).predictions
    assert both == pytest.approx(reference(dataset.target.values[dataset.test], predictions))


def test_a_tiny_table_of_text_is_learnt():
    y = np.repeat([0, 1], 6)
    dataset = Dataset(pd.DataFrame({"colour": np.where(y, "red", "blue")}), y, holdout=0.3)
    assert holdout_scores(dataset, [[0]]) == ("ROC AUC", [1])


def test_a_class_unseen_in_training_has_no_probability():
    y = np.where(np.arange(400) >= 390, 2, X[:, 0] > 0)
    dataset = Dataset(X, y, time=np.arange(400), holdout=0.25)
    result = ModelEvaluator(dataset).evaluate([0], dataset.train, dataset.test)
    assert result.predictions[:, 2].max() < 1e-4
    assert 0.7 < result.score < 1


def test_held_out_rows_of_one_class_are_scored_by_accuracy():
    y = (X[:, 0] > 0) & (np.arange(400) < 300)
    dataset = Dataset(np.c_[y], y, time=np.arange(400), holdout=0.25)
    assert holdout_scores(dataset, [[0]]) == ("accuracy", [1])


def test_features_chosen_from_noise_score_near_chance():
    noise, scores = np.random.default_rng(0).normal(size=(40, 1000)), []
    for seed in range(10):
        dataset = Dataset(noise, np.arange(40) % 2, holdout=0.3, random_state=seed)
        best = np.argsort(-fit_quality("f", dataset).scores)[:10]
        scores += holdout_scores(dataset, [best])[1]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.15)


def test_every_lightgbm_fit_has_one_thread_and_the_folds_run_side_by_side(monkeypatch):
    fits, train = [], lightgbm.train

    def spy(parameters, *arguments, **options):
        fits.append((parameters["num_threads"], threading.current_thread()))
        return train(parameters, *arguments, **options)

    monkeypatch.setattr(lightgbm, "train", spy)
    wide = np.random.default_rng(0).normal(size=(len(SIGNAL), 100))
    scores = [fit_quality("gain", Dataset(wide, SIGNAL, n_jobs=n)).scores for n in (1, 2)]
    assert (scores[0] == scores[1]).all()
    assert {threads for threads, _ in fits} == {1}
    assert all(thread is not threading.main_thread() for _, thread in fits[3:])


def test_scoring_needs_a_holdout():
    with pytest.raises(Error, match="No rows are held out"):
        fs.Problem(X, SIGNAL, quality="f").held_out([["x0"]])

"""The pieces of the pipeline search, each against a known answer."""

import itertools
import json
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from fsconstraints import Error
from fsconstraints.data.target import Target
from fsconstraints.rl.automl import network, shallow, store, trees
from fsconstraints.rl.automl.agent import DEFAULTS, PipelineAgent, QTable
from fsconstraints.rl.automl.combining import fit_weights, row_losses
from fsconstraints.rl.automl.ensemble import select
from fsconstraints.rl.automl.fitting import Data, fit
from fsconstraints.rl.automl.meta import Describe
from fsconstraints.rl.automl.preprocessing import fit_preprocessor
from fsconstraints.rl.automl.space import PipelineSpace
from fsconstraints.rl.automl.store import WarmStart
from fsconstraints.rl.automl.training_set import Stopping, TrainingSet
from fsconstraints.rl.automl.trials import Evaluate
from fsconstraints.runtime.clock import Clock

SPACE = PipelineSpace(True, 10)


def data(n_classes, n=120):
    """Column 0 decides. Column 1 has gaps, 2 is a category, and 3 is constant."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 8))
    X[::7, 1], X[:, 2], X[:, 3] = np.nan, rng.integers(30, size=n), 4.2
    y = np.digitize(X[:, 0], [0, 0.8][: n_classes - 1]) * 1.0 if n_classes else np.exp(X[:, 0] / 2)
    rows = np.arange(n)
    folds = [(rows[rows % 3 != k], rows[rows % 3 == k]) for k in range(3)]
    return Data(X, np.array([0, 0, 30, 0, 0, 0, 0, 0]), y, n_classes, folds, 0)


def training(model, X, y, n_classes=0, **settings):
    pipeline = SPACE.pipeline(("standard", "all", model), settings)
    return TrainingSet(pipeline, X, y, n_classes, None, Stopping(fixed=5), Clock(), 0)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_every_pipeline_beats_a_guess(n_classes):
    given, space = data(n_classes), PipelineSpace(bool(n_classes), 8, not n_classes)
    given = replace(given, folds=given.folds[:1])
    guess = -np.exp(given.log_prior) @ given.log_prior if n_classes else given.truth.var()
    for i, steps in enumerate(space.paths()):
        if i % 3 == n_classes % 3 + (n_classes == 3):  # Each path under one kind of target.
            settings = {"log_target": i % 2, "rate": 1, "penalty": 1, "whiten": 0}
            trial = Evaluate(space.pipeline(steps, settings), tuple(range(8)))(given)
            assert trial.loss < 0.9 * guess, steps


@pytest.mark.parametrize("classes", [1, 3])
def test_lightgbm_is_taken_apart_exactly(classes):
    given = data(3, 300)
    X, unseen = given.X.astype(np.float32), given.X[::-1].astype(np.float32)
    X[given.y == 2, 4] = unseen[::3, 0] = unseen[::5, 4] = np.nan
    parameters = {"objective": "multiclass" if classes > 1 else "l2", "num_class": classes}
    parameters |= {"verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, given.y), 8)
    ours = trees.of_lightgbm(booster.model_to_string(), classes)
    theirs = booster.predict(unseen, raw_score=True, num_threads=1).reshape(len(X), -1)
    assert ours.is_sound(8) and not ours.is_sound(1)
    np.testing.assert_allclose(ours(unseen), theirs, atol=1e-6)


def test_a_forest_is_taken_apart_exactly():
    X, y = np.nan_to_num(data(3).X), np.random.default_rng(0).integers(3, size=120)
    grown = [DecisionTreeClassifier(min_samples_leaf=n).fit(X, y) for n in (1, 5, 100)]
    ours = trees.of_sklearn([tree.tree_ for tree in grown])
    theirs = np.mean([tree.predict_proba(X + 0.1) for tree in grown], axis=0)
    np.testing.assert_allclose(ours(X + 0.1), theirs, atol=1e-6)


@pytest.mark.parametrize("shape", [(40, 5), (5, 40)])
def test_ridge_and_kernel_ridge_match_scikit_learn(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    ours = shallow.ridge(training("ridge", X, y, penalty=3))
    np.testing.assert_allclose(ours(X + 1)[:, 0], Ridge(3).fit(X, y).predict(X + 1))
    ours = shallow.kernel_ridge(training("kernel", X, y, penalty=0.1, focus=0))
    theirs = KernelRidge(0.1, kernel="rbf", gamma=ours.stretch[0] ** 2).fit(X, y - y.mean())
    np.testing.assert_allclose(ours(X + 1)[:, 0], theirs.predict(X + 1) + y.mean(), atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_network_gives_log_odds_of_the_classes(n_classes):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, :n_classes].argmax(axis=1).astype(float)
    given = replace(training("network", X, y, n_classes), check=(X, y))
    odds = network.network(given)(X)
    assert log_loss(y, softmax(np.c_[0 * y, odds] if n_classes == 2 else odds, axis=1)) < 0.2


def test_a_fit_learns_nothing_from_validation_rows():
    given = data(2)
    train, test = given.folds[0]
    other = replace(given, X=given.X.copy(), y=given.y.copy(), rankings={})
    other.X[test, 4:], other.y[test] = 99, 1 - given.y[test]
    for steps in [("ranks", "screen", "ridge"), ("standard", "pca", "kernel")]:
        first, second = (
            fit(each, SPACE.pipeline(steps), np.arange(8), (train, test), Stopping(), Clock())
            for each in (given, other)
        )
        np.testing.assert_array_equal(first(given.X), second(given.X))


def test_a_category_of_many_levels_does_not_give_the_target_away():
    rng = np.random.default_rng(0)
    X, y = rng.integers(300, size=(600, 1)) * 1.0, rng.normal(size=(600, 1))
    _, encoded = fit_preprocessor("plain", X, np.array([300]), np.arange(1), Target(y[:, 0]))
    assert abs(np.corrcoef(encoded[:, 0], y[:, 0])[0, 1]) < 0.15


def test_stopping_goes_by_all_folds_so_far():
    stopping = Stopping()
    for losses, best in (([5, 1, 4, 6], 2), ([5, 3, 2, 2], 2), ([9, 9, 1, 1, 1], 3)):
        stopping.next_fold()
        over = [stopping.is_over(loss, 2, Clock()) for loss in losses]
        assert stopping.best == best and over.index(True) == len(losses) - 1


def test_racing_drops_a_hopeless_pipeline_after_one_fold():
    given, steps = data(2, 300), ("standard", "all", "ridge")
    bar = row_losses(given.truth, Evaluate(SPACE.pipeline(steps), (0,))(given).predictions)
    assert Evaluate(SPACE.pipeline(steps), (4, 5), bar=bar)(given).status == "dropped"
    assert Evaluate(SPACE.pipeline(steps), (0,), bar=bar * 1.1)(given).status == "scored"


def test_q_values_by_hand():
    table = QTable([("a", "x"), ("a", "y"), ("b", "x")], {})
    table.learn(("a", "x"), 0.4)
    assert table.values["a", "x"] == 0.4 and table.values["a",] == 1  # (a, y) is still hopeful.
    table.learn(("a", "y"), 0.6)
    assert table.values["a",] == pytest.approx(0.8)
    table.open([("a", "x"), ("b", "x")])  # A masked action is left out of the maximum too.
    table.learn(("a", "x"), 0.2)
    assert table.values["a",] == pytest.approx(0.8 + (0.3 - 0.8) / 3)
    warm = QTable([("a",)], {("a",): 0.5})
    warm.learn(("a",), 0.9)
    assert warm.values["a",] == pytest.approx(0.7)


def played(agent, best, rounds):
    tried = []
    for i in range(rounds):
        tried.append(pipeline := agent.propose(i / rounds))
        agent.observe(pipeline, 4 - sum(map(str.__eq__, pipeline.steps, best)))
    return tried


def test_the_agent_explores_less_and_less_and_settles_on_the_best_steps():
    agent, best = PipelineAgent(SPACE, 0, WarmStart()), ("ranks", "screen", "network")
    assert [agent.epsilon(used) for used in (0, 0.35, 0.7, 1)] == pytest.approx([1, 0.55, 0.1, 0.1])
    tried = played(agent, best, 150)
    assert len(set(tried)) == 150 and {p.steps for p in tried} <= set(SPACE.paths())
    assert sum(p.steps == best for p in tried[-40:]) > 20


def test_steps_that_do_not_go_together_are_masked():
    paths = PipelineSpace(False, 3).paths()
    assert {steps[1] for steps in paths} == {"all"}
    assert ("plain", "all", "kernel") not in paths and "logistic" not in itertools.chain(*paths)


def test_exhausted_branches_end_the_search():
    agent = PipelineAgent(SPACE, 0, WarmStart())
    agent.table.open([("standard", "all", "ridge")])
    assert len(list(iter(lambda: agent.propose(1), None))) < 20


def test_the_nearest_run_starts_the_search(tmp_path):
    bests = {1: ("ranks", "screen", "network"), 9: ("plain", "all", "forest")}
    for size, best in bests.items():
        played(agent := PipelineAgent(SPACE, 0, WarmStart()), best, 100)
        agent.run({"size": size}).save(tmp_path / f"{size}.json")
    runs = {name: run for name, run in store.read_store(tmp_path).items() if "size" in run.meta}
    for size, best in bests.items():
        start = store.warm_start(runs, {"size": size + 0.5})
        agent = PipelineAgent(SPACE, 1, start)
        assert start.neighbours[0] == str(tmp_path / f"{size}.json")
        assert agent.table.walk(0, agent.rng) == best
        assert best in [pipeline.steps for pipeline in played(agent, best, 7)]


def test_stored_values_follow_what_a_model_shows_on_the_new_table():
    ridge, other, forest = ("standard", "all", "ridge"), ("ranks", "all", "ridge"), DEFAULTS[2]
    agent = PipelineAgent(SPACE, 0, WarmStart(values={ridge: 1.0, other: 0.9, forest: 0.6}))
    agent.observe(SPACE.pipeline(ridge), 2.0)
    agent.observe(SPACE.pipeline(forest), 1.0)
    assert agent.table.values[other] == pytest.approx(0.45) and agent.table.values[forest] == 1


def test_the_packaged_store_fits_the_space_and_the_meta_features():
    runs, meta = store.read_store("packaged"), Describe(tuple(range(8)))(data(3))
    assert len(runs) > 20 and store.read_store(None) == {}
    for run in runs.values():
        assert run.meta.keys() == meta.keys()
        assert set(run.best) <= set(SPACE.paths())


def test_unknown_operators_and_settings_in_a_run_are_passed_over():
    presets = [
        (("new", "all", "ridge"), {}),
        (("ranks", "all", "ridge"), {"penalty": 2.5, "new": 1}),
    ]
    start = WarmStart([], {("new",): 1.0, ("ranks",): 0.5}, presets, presets)
    tried = played(PipelineAgent(SPACE, 0, start), ("",), 10)
    assert tried[len(DEFAULTS)] == SPACE.pipeline(("ranks", "all", "ridge"), {"penalty": 3})


def test_other_files_are_neither_read_as_runs_nor_replaced(tmp_path):
    file, run = tmp_path / "notes.json", store.Run({}, {}, {})
    file.write_text("[1]")
    for action in (lambda: store.read_store(tmp_path), lambda: run.save(file)):
        with pytest.raises(Error, match="not a saved run"):
            action()
    file.write_text(json.dumps({"format": "fsconstraints-automl-run", "format_version": 2}))
    with pytest.raises(Error, match="Upgrade"):
        store.read_store(tmp_path)
    with pytest.raises(Error, match="not a folder"):
        store.read_store(file)


def test_calibration_finds_the_true_scale():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(2, 4000, 3))
    truth = (2.5 * scores[0] + rng.gumbel(size=(4000, 3))).argmax(axis=1) * 1.0
    assert fit_weights(scores, truth, np.ones(2), 1) == pytest.approx([2.5, 0], abs=0.15)


@pytest.mark.parametrize("classes", [False, True])
def test_the_ensemble_joins_models_that_err_apart_and_leaves_out_noise(classes):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(600, 3 if classes else 1)) * 2
    truth = signal.argmax(axis=1) * 1.0 if classes else signal[:, 0]
    library = [signal * keep + rng.normal(size=signal.shape) for keep in (1, 1, 1, -1)]
    library = [softmax(2 * each, axis=1) for each in library] if classes else library
    members, blend, predicted = select(library, "aabb", truth, Clock())
    least = min(row_losses(truth, each).mean() for each in library)
    assert sorted(members[:3]) == [0, 1, 2] and blend.shares[3:].sum() < 0.1
    assert blend.weights.sum() == pytest.approx(1)
    assert row_losses(truth, predicted).mean() < 0.8 * least
    assert row_losses(truth, blend(np.stack(library)[members])).mean() < 0.8 * least


@pytest.mark.parametrize("steps", [("standard", "all", "ridge"), ("plain", "all", "extra_trees")])
@pytest.mark.parametrize("column", ["rare flag", "tiny flag", "tiny units", "small levels"])
def test_any_kind_of_column_is_learnt_from(column, steps):
    rng, rows = np.random.default_rng(0), np.arange(1200)
    flag, number, codes = rows % 120 == 1, rng.normal(size=1200), rng.integers(120, size=1200)
    x, y, levels = {
        "rare flag": (flag * 1.0, flag * 11, 0),
        "tiny flag": (flag * 1e-60, flag * 11, 0),
        "tiny units": (number * 1e-200, number, 0),
        "small levels": (codes * 1.0, rng.normal(size=120)[codes], 120),
    }[column]
    y = y + 0.1 * rng.normal(size=1200)
    given = Data(x[:, None], np.array([levels]), y, 0, [(rows[:900], rows[900:])], 0)
    assert Evaluate(SPACE.pipeline(steps), (0,))(given).loss < 0.08 * given.truth.var()

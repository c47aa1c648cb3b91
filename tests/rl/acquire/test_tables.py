"""`CostlyClassifier` on flat tables."""

import json
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from acquire_support import clinic, switched
from random_rules import random_case

import fsconstraints as fs
from fsconstraints.dsl import evaluate
from fsconstraints.dsl.logic import Needs
from fsconstraints.evaluation.quick.trees import Growth
from fsconstraints.rl.acquire.tables.boosting import as_values, boost_in_folds
from fsconstraints.runtime.clock import Clock

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXTURES = Path(__file__).parents[2] / "fixtures"
PRICES = {"cost": {"age": 0, "screen": 1, "assay": 10, "ward": 1, "note": 2, "noise": 1}}


@pytest.fixture(scope="module")
def model():
    return fs.CostlyClassifier(attributes=PRICES, mean_cost=6).fit(clinic(1500), "ill")


def test_the_dear_test_goes_to_the_doubtful_cases_and_beats_the_fixed_set(model):
    fixed = fs.CostlyClassifier(attributes=PRICES, mean_cost=6, method="fixed")
    cases = clinic(3000, seed=1)
    ours, theirs = model.evaluate(cases), fixed.fit(clinic(1500), "ill").evaluate(cases)
    assert ours.mean_cost <= 6.6 and theirs.mean_cost == theirs.highest_cost <= 6
    assert ours.balanced_accuracy > theirs.balanced_accuracy + 0.04
    assayed = np.array(["assay" in one.features for one in model.acquire(cases)])
    assert not assayed[cases.screen < -1].any() and assayed[cases.screen.between(0.6, 1)].all()


def test_the_probabilities_are_calibrated(model):
    cases = clinic(6000, seed=2)
    chances, ill = model.predict_proba(cases)[:, 1], (cases.ill == "yes").to_numpy()
    for part in np.array_split(np.argsort(chances), 6):
        assert chances[part].mean() == pytest.approx(ill[part].mean(), abs=0.04)


def test_an_unbought_value_and_the_batch_change_nothing(model):
    cases, others = clinic(300, seed=3), clinic(300, seed=4)
    before = model.acquire(cases)
    bought = pd.DataFrame([{name: name in one.features for name in cases} for one in before])
    assert model.acquire(cases.where(bought, others)) == before
    assert [model.acquire(cases[k : k + 1])[0] for k in range(5)] == before[:5]


def test_step_by_step_asks_for_what_acquire_buys(model):
    cases = clinic(8, seed=5)
    for case, whole in zip(cases.to_dict("records"), model.acquire(cases), strict=True):
        session = model.start()
        while session.request is not None:
            session.give(case[session.request.field])
            session = pickle.loads(pickle.dumps(session))
        assert session.result == whole


@pytest.mark.parametrize("method", ["auto", "learnt"])
def test_it_looks_ahead_to_buy_a_switch_that_tells_nothing_alone(method):
    model = fs.CostlyClassifier(method=method).fit(switched(400), "y")
    found = model.evaluate(switched(200, seed=1))
    assert (model.method_, found.accuracy, found.highest_cost) == ("learnt", 1, 2)


def test_it_keeps_the_fixed_set_where_nothing_is_to_be_gained():
    table = switched(400).assign(y=lambda t: t.left ^ t.right)
    model = fs.CostlyClassifier(budget=3).fit(table, "y")
    assert model.method_ == "fixed"
    assert {one.features for one in model.acquire(table)} == {
        fs.Problem(table, "y", "count(features) <= 3").best().features
    }


def test_a_rare_class_is_not_given_up_by_default():
    rng = np.random.default_rng(0)
    y = np.where(np.arange(2000) % 100 == 0, 2, rng.integers(2, size=2000))
    X = pd.DataFrame({"cheap": y > 0, "dear": (y == 2) + rng.normal(0, 0.1, 2000)})
    model = fs.CostlyClassifier(attributes={"cost": {"cheap": 1, "dear": 20}}).fit(X, y)
    found = model.evaluate(X, y)
    assert found.balanced_accuracy > 0.98 and found.mean_cost < 13


@pytest.mark.parametrize("seed", range(3))
def test_a_stray_label_does_not_decide_what_is_bought(seed):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(900, 3)), columns=["a", "b", "c"])
    y = np.where(X.a + X.b > 0, "ill", "well")
    y[0] = "wel"
    model = fs.CostlyClassifier(attributes={"cost": {"a": 1, "b": 10, "c": 1}}, mean_cost=8)
    assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.92


def test_the_stored_policy_keeps_the_mean_cost_where_many_cases_are_alike():
    table = switched(600).assign(y=lambda t: t.left + t.right + t.switch > 1)
    for mean_cost in (0, 1.3, 2.2, 2.6):
        model = fs.CostlyClassifier(mean_cost=mean_cost).fit(table, "y")
        assert model.evaluate(table).mean_cost <= mean_cost


@pytest.mark.parametrize("limit", ["mean_cost", "budget"])
def test_a_limit_below_every_price_is_noticed(limit):
    table, prices = switched(100), {"cost": {"switch": 2, "left": 3, "right": 3, "noise": 0}}
    with pytest.warns(UserWarning, match="of 0.01 is below the cheapest purchase, which costs 2"):
        model = fs.CostlyClassifier(attributes=prices, **{limit: 0.01}).fit(table, "y")
    assert limit.replace("_", " ") in model.notices_[-1]
    assert not any("cheapest" in n for n in model.set_params(**{limit: 3}).fit(table, "y").notices_)


def test_given_validation_cases_set_the_mean_cost():
    hard = clinic(1500, seed=1).query("0 < screen < 1.5")
    model = fs.CostlyClassifier(attributes=PRICES, mean_cost=6)
    assert model.fit(clinic(600), "ill", validation=(hard, "ill")).evaluate(hard).mean_cost <= 6


def test_free_text_and_many_categories_are_read_without_leaking_the_label():
    rng = np.random.default_rng(0)
    y, words = rng.integers(2, size=900), rng.integers(300, size=900)
    notes = [f"seen at {w} with {'fever' if k else 'cough'}" for k, w in zip(y, words, strict=True)]
    X = pd.DataFrame({"note": notes, "town": [f"t{k}" for k in rng.integers(90, size=900)]})
    assert fs.CostlyClassifier().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.98
    blind = fs.CostlyClassifier("require town\nforbid note").fit(X[:600], y[:600])
    assert np.abs(blind.predict_proba(X[600:]) - 0.5).mean() < 0.06


def test_a_preference_is_bought_if_it_outweighs_its_cost():
    table = switched(200).assign(y=lambda t: t.left)
    for weight, wanted in ((0.01, True), (0.2, False)):
        model = fs.CostlyClassifier("prefer 0.1: noise", cost_weight=weight).fit(table, "y")
        assert {"noise" in one.features for one in model.acquire(table)} == {wanted}


@pytest.mark.parametrize("seed", range(24))
def test_every_case_obeys_random_rules_in_order_and_within_the_budget(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    names, attributes, rules = random_case(rng, rng.randint(3, 6), whole_set=seed % 4 == 0)
    X = pd.DataFrame(numbers.normal(size=(200, len(names))), columns=names)
    y, budget = X.sum(axis=1) > 0, rng.choice([None, 9.5, 20])
    cost = rng.choice([None, "sum(cost) + sum(fee, by(group))"])
    options = {"attributes": attributes, "budget": budget, "cost": cost}
    model = fs.CostlyClassifier(rules, method=("greedy", "learnt")[seed % 2], **options)
    try:
        model.fit(X, y)
    except fs.Error as error:  # The masks' own tests check when this is right.
        with pytest.raises(type(error)):
            model.set_params(method="a2c", updates=1).fit(X, y)
        return
    bound = fs.Problem(X, y, rules, attributes)._prepared.bound.rules
    needs = [c for rule in bound for c in rule.conditions if isinstance(c, Needs)]
    for one in model.acquire(3 * X[::-1].set_axis(names[::-1], axis=1)):
        assert not evaluate.broken(bound, one.features) and one.cost <= (budget or 999)
        order = [model.catalog_.index[purchase.field] for purchase in one.purchases]
        for k, j in enumerate(order):
            assert all(n.needed <= set(order[:k]) for n in needs if j in n.wanting - n.needed)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_stored_trees_predict_what_the_grown_ones_did(outputs):
    rng = np.random.default_rng(outputs)
    bins = rng.integers(0, 6, (300, 3)).astype(np.uint8)
    Y = np.eye(3)[(bins[:, 0] % 2) + (bins[:, 1] > 3)][:, :outputs].copy()
    train, test = np.arange(200), np.arange(200, 300)
    options = np.zeros(outputs), [(train, test)], Growth(12, 5, 0.3, 1.0, 3), Clock(), True
    trees, added = boost_in_folds(bins, Y, np.ones(300), *options)
    assert trees.is_sound(3) and added[test].any()
    assert trees(as_values(bins[test])) == pytest.approx(added[test], abs=1e-5)


def test_the_paths_name_each_fork():
    cases = switched(400)
    paths = fs.CostlyClassifier().fit(cases, "y").paths(cases)
    assert paths.root.buys == ("switch",)
    assert {(b.when, b.buys) for b in paths.root.branches} == {
        ("if switch is 1", ("left",)),
        ("if switch is 0", ("right",)),
    }
    assert json.loads(json.dumps(paths.to_dict()))["mean_cost"] == 2


def test_the_paths_cover_every_case_once(model):
    def ends(branch):
        return [end for b in branch.branches for end in ends(b)] or [branch]

    found = ends((paths := model.paths(cases := clinic(500, seed=6))).root)
    assert sum(end.share for end in found) == pytest.approx(1)
    mean_cost = model.evaluate(cases).mean_cost
    assert sum(end.share * end.mean_cost for end in found) == pytest.approx(mean_cost)
    assert "if screen <= " in str(paths)


def test_a_saved_model_opens_whole_and_without_torch(model, tmp_path, monkeypatch):
    monkeypatch.setattr("fsconstraints.runtime.pytorch.find_spec", lambda name: None)
    model.save(tmp_path / "m")
    loaded, cases = fs.CostlyClassifier.load(tmp_path / "m"), clinic(100, seed=7)
    assert loaded.acquire(cases) == model.acquire(cases)
    assert loaded.method_ == model.method_


def test_a_model_of_format_2_opens():
    model = fs.CostlyClassifier.load(FIXTURES / "acquire_2.model")
    expected = json.loads((FIXTURES / "acquire_2.json").read_text())
    for one, stored in zip(model.acquire(expected["cases"]), expected["outcomes"], strict=True):
        assert one.to_dict() == stored | {"probabilities": pytest.approx(stored["probabilities"])}


def test_damaged_trees_are_refused(tmp_path):
    with (
        zipfile.ZipFile(FIXTURES / "acquire_2.model") as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        new.writestr("manifest.json", old.read("manifest.json"))
        new.writestr("arrays.bin", old.read("arrays.bin")[::-1])
    with pytest.raises(fs.Error, match="is damaged"):
        fs.CostlyClassifier.load(tmp_path / "m")

"""`CostlyClassifier` as its users meet it."""

import copy
import itertools
import json
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from acquire_support import COSTS, at, patients, switched
from sklearn.base import clone

import fsconstraints as fs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXTURES = Path(__file__).parents[2] / "fixtures"
RULES = "forbid home.town\nnotes needs tags\nvisits.tests -> notes"


@pytest.fixture(scope="module")
def model():
    options = {"attributes": COSTS, "budget": 3, "cost_weight": 0.05, "updates": 120}
    return fs.CostlyClassifier(RULES, **options).fit(patients(400), "ill")


@pytest.fixture(scope="module")
def spender():
    """Hardly trained, and bound to buy from every kind of field."""
    rules = "require visits.tests.value, tags.item, home.town\ncount(features) >= 9"
    return fs.CostlyClassifier(rules, attributes=COSTS, updates=2).fit(patients(60), "ill")


@pytest.fixture(params=["model", "spender"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def curve():
    return fs.CostlyClassifier(method="a2c", updates=100).curve(switched(400), "y", [0.05, 2])


def quick(X, y="y", **options):
    return fs.CostlyClassifier(**{"updates": 1, **options}).fit(X, y)


def steps(acquisition):
    return [(purchase.path, purchase.cost) for purchase in acquisition.purchases]


def test_it_opens_the_list_and_buys_the_one_item_that_matters(model):
    cases = patients(200, seed=1)
    found = model.evaluate(cases)
    assert found.accuracy >= 0.98
    assert found.mean_cost <= 1.6  # The optimum is just under 1.5, and all of it costs about 6.
    for record, one in zip(cases, model.acquire(cases), strict=True):
        assert one.cost == pytest.approx(sum(purchase.cost for purchase in one.purchases))
        assert one.features == {purchase.field for purchase in one.purchases}
        assert one.cost <= 3 and "home.town" not in one.features
        for purchase in one.purchases:
            value = at(record, purchase.path)
            assert purchase.value == (len(value) if purchase.is_list else value)


def scrambled(value, path, kept, rng):
    """Everything that was not bought is replaced, and so are the lengths of closed lists."""
    if isinstance(value, dict):
        return {key: scrambled(inner, (*path, key), kept, rng) for key, inner in value.items()}
    if isinstance(value, list) and path in kept:
        return [scrambled(item, (*path, i), kept, rng) for i, item in enumerate(value)]
    if isinstance(value, list):
        return value[:1] * rng.randint(0, 3)
    return value if path in kept else rng.choice([None, rng.randint(-9, 9)])


def test_an_unbought_value_changes_no_decision(either):
    cases, rng = patients(60, seed=2), random.Random(0)
    before = either.acquire(cases)
    pairs = zip(cases, before, strict=True)
    changed = [scrambled(case, (), {p.path for p in one.purchases}, rng) for case, one in pairs]
    assert changed != cases
    assert either.acquire(changed) == before


def test_the_batch_changes_nothing(either):
    cases = patients(30, seed=3)
    together = either.acquire(cases)
    for case, one in zip(cases[:10], together, strict=False):
        (alone,) = either.acquire([case])
        assert steps(alone) == steps(one)
        assert alone.probabilities == pytest.approx(one.probabilities, abs=1e-12)
    assert list(map(steps, either.acquire(cases[::-1])[::-1])) == list(map(steps, together))


def test_the_order_of_items_and_keys_changes_nothing(model):
    cases = patients(60, seed=4)
    turned = [dict(reversed((c | {"visits": c["visits"][::-1]}).items())) for c in cases]
    assert model.predict_proba(turned) == pytest.approx(model.predict_proba(cases), abs=1e-12)
    assert [a.cost for a in model.acquire(turned)] == [a.cost for a in model.acquire(cases)]


def test_step_by_step_asks_for_what_acquire_buys(either):
    cases = patients(16, seed=5)[::5]
    for case, whole in zip(cases, either.acquire(cases), strict=True):
        session = either.start()
        for request in session:
            session.give(at(case, request.path))
        assert sorted(session.result.purchases, key=str) == sorted(whole.purchases, key=str)
        assert [p for p in session.result.purchases if p.cost] == [
            p for p in whole.purchases if p.cost
        ]
        assert session.result.probabilities == pytest.approx(whole.probabilities)
        assert (session.result.cost, session.result.features) == (whole.cost, whole.features)


def test_a_session_survives_a_bad_value_and_a_wait_in_a_pickle(model):
    session = model.start()
    assert (session.request.field, session.request.cost) == ("age", 0)
    with pytest.raises(fs.Error, match="'age' holds numbers, and 'old' is not one"):
        session.give("old")
    with pytest.raises(fs.Error, match="still asks for age"):
        _ = session.result
    with pytest.raises(fs.Error, match="Give the value of age"):
        list(session)
    session.give("41")
    session = pickle.loads(pickle.dumps(session))
    assert session.request.is_list
    for _ in session:
        session.give(None)
    assert session.result.prediction == "no"


def test_gaps_and_unseen_values_work(either):
    odd = [
        {},
        {"visits": None, "home": None, "tags": (), "age": float("nan")},
        {"visits": [None, {}, {"kind": "new", "level": 1e308, "tests": []}], "extra": [1]},
        {"age": -np.inf, "tags": np.array(["z"]), "notes": "\ud800"},
    ]
    assert either.predict_proba(odd).sum(axis=1) == pytest.approx(1)
    assert either.predict([]).shape == (0,)


def test_an_obligation_in_an_empty_list_is_met_for_nothing(spender):
    (one,) = spender.acquire([{"age": 3, "visits": []}])
    assert (("visits", 0, "tests", 0, "value"), 0) in steps(one)


def test_a_frame_of_nested_cells_is_like_its_records(model):
    cases = patients(20, seed=6)
    assert model.acquire(pd.DataFrame(cases).drop(columns="home")) == model.acquire(cases)


def test_the_curve_runs_from_stopping_at_once_to_less_than_any_fixed_set_needs(curve):
    tested = curve.tested(switched(200, seed=1), "y")
    assert [(p.cost_weight, p.test.mean_cost) for p in tested] == [
        (2, 0),
        (0.05, pytest.approx(2, abs=0.6)),
    ]
    assert tested[1].test.accuracy == 1
    assert curve.within(1.9) is curve[0].model and curve.within(3) is curve[1].model
    assert json.loads(json.dumps(tested.to_dict()))["full_cost"] == 4
    assert len(tested.plot().axes[0].lines) == 2


@pytest.mark.parametrize("method", ["auto", "a2c"])
def test_a_seed_gives_one_model_whatever_the_column_order_and_leaves_torch_alone(method):
    table, state = switched(60), torch.get_rng_state()
    first = quick(table, updates=5, cost_weight=0.01, method=method)
    second = clone(first).curve(table[table.columns[::-1]], "y", [0.3, 0.01])
    (second,) = (p.model for p in (*second, *second.beaten) if p.cost_weight == 0.01)
    assert (first.predict_proba(table) == second.predict_proba(table)).all()
    assert torch.equal(state, torch.get_rng_state())


def test_a_saved_model_opens_whole(either, tmp_path):
    either.save(tmp_path / "m.model")
    loaded, cases = fs.CostlyClassifier.load(tmp_path / "m.model"), patients(30, seed=7)
    assert loaded.acquire(cases) == either.acquire(cases)
    assert loaded.evaluate(cases) == either.evaluate(cases)
    assert loaded.catalog_.attributes == either.catalog_.attributes
    with pytest.raises(fs.Error, match="does not hold its rules"):
        clone(loaded).fit(cases, "ill")


def test_a_model_of_format_1_opens():
    model = fs.CostlyClassifier.load(FIXTURES / "acquire_1.model")
    expected = json.loads((FIXTURES / "acquire_1.json").read_text())
    for one, stored in zip(model.acquire(expected["cases"]), expected["outcomes"], strict=True):
        assert one.to_dict() == stored | {"probabilities": pytest.approx(stored["probabilities"])}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "Upgrade fsconstraints"),
        ({"format": "other"}, "holds the format 'other'"),
        ({"classes": [1]}, "is damaged"),
        ({"terms": [{"system": ["ls"]}]}, "is damaged"),
    ],
)
def test_a_strange_file_is_refused(change, message, tmp_path):
    with (
        zipfile.ZipFile(FIXTURES / "acquire_1.model") as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        new.writestr("manifest.json", json.dumps(json.loads(old.read("manifest.json")) | change))
        new.writestr("weights.npz", old.read("weights.npz"))
    with pytest.raises(fs.Error, match=message):
        fs.CostlyClassifier.load(tmp_path / "m")


def test_saving_never_replaces_another_kind_of_file(model, tmp_path):
    (table := tmp_path / "table.csv").write_text("a,b\n")
    with pytest.raises(fs.Error, match="is not a saved model"):
        model.save(table)
    with pytest.raises(fs.Error, match="is not a saved model"):
        fs.CostlyClassifier.load(table)
    assert table.read_text() == "a,b\n"


def test_a_function_is_obeyed_and_is_given_again_to_load(tmp_path):
    def three(features):
        return len(features) == 3

    model, cases = quick(switched(40), rules=[three, "require left"]), switched(20)
    assert {len(one.features) for one in model.acquire(cases)} == {3}
    model.save(tmp_path / "m")
    assert fs.CostlyClassifier.load(tmp_path / "m", three).acquire(cases) == model.acquire(cases)
    for wrong in (None, len, [three, three]):
        with pytest.raises(fs.Error, match="are functions: predicate three"):
            fs.CostlyClassifier.load(tmp_path / "m", wrong)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_labels_that_are_dates_are_saved(tmp_path, unit):
    table = switched(40)
    table["y"] = np.array(["2020-01-15", "2021-03-20"], f"datetime64[{unit}]")[table.y]
    model = quick(table)
    model.save(tmp_path / "m")
    loaded = fs.CostlyClassifier.load(tmp_path / "m")
    assert loaded.predict(table).dtype == table.y.dtype
    assert (loaded.predict(table) == model.predict(table)).all()


def test_a_vif_rule_is_saved_with_the_model(tmp_path):
    table = switched(60).assign(twin=lambda t: t.left + t.noise / 9, kind=list("abc") * 20)
    model = quick(table, rules="vif(features) <= 5\ncount(features) >= 5")
    model.save(tmp_path / "m")
    found = fs.CostlyClassifier.load(tmp_path / "m").acquire(table)
    assert found == model.acquire(table)
    assert not any({"left", "twin"} <= one.features for one in found)


def test_a_shared_fee_is_paid_by_the_first_purchase_of_its_group():
    names = ["switch", "left", "right", "noise"]
    attributes = pd.DataFrame(
        {"cost": 1, "fee": [0, 5, 5, 0], "kit": [None, "k", "k", None]}, names
    )
    rules = "spend: sum(cost) + sum(fee, by(kit)) <= 7\nrequire left, right\nleft needs right"
    (one,) = quick(switched(40), rules=rules, attributes=attributes, cost="spend").acquire(
        switched(1)
    )
    assert steps(one) == [(("right",), 6), (("left",), 1)]


def test_labels_inside_the_records_and_identifiers_are_not_bought(tmp_path):
    cases = [case | {"patient_id": f"p{i}"} for i, case in enumerate(patients(60))]
    model = quick(cases, [case["ill"] for case in cases], rules="count(features) >= 10")
    model.save(tmp_path / "m")
    model = fs.CostlyClassifier.load(tmp_path / "m")
    assert "Left out as a copy of the target: ill." in model.notices_
    assert all({"ill", "patient_id"}.isdisjoint(one.features) for one in model.acquire(cases))


def test_a_schema_gives_types_costs_and_the_label():
    description = {
        "ill": {"type": "label"},
        "age": {"type": "skip"},
        "notes": {"type": "str2trigram", "cost": 0.7},
        "visits": {"type": "bag", "cost": 2, "level": {"type": "float", "cost": 0.25}},
    }
    model = quick(patients(40), None, schema={"description": description}, rules="require features")
    assert model.catalog_.names == ("notes", "visits", "visits.level")
    prices = {p.field: p.cost for p in model.acquire(patients(2))[1].purchases}
    assert prices == {"notes": 0.7, "visits": 2, "visits.level": 0.25}


def test_values_are_the_same_in_any_spelling():
    days = pd.date_range("2024-01-01", periods=40).repeat(2)
    table = switched(80).assign(day=days, kind=list("abc7") * 20, size=np.arange(80) % 33 / 4)
    model = quick(table, rules="require features", updates=10)
    spelt = table.astype(str).assign(left=table.left == 1, kind=["a", " b", "c", 7.0] * 20)
    assert model.predict_proba(spelt) == pytest.approx(model.predict_proba(table))


@pytest.mark.parametrize("method", ["auto", "a2c"])
def test_a_tiny_time_limit_still_gives_a_model_that_obeys(method):
    options = {"budget": 2, "updates": 10**9, "time_limit": 1e-3, "method": method}
    model = quick(switched(40), rules="require left", **options)
    assert "cut the training short" in model.notices_[-1]
    assert all("left" in one.features and one.cost <= 2 for one in model.acquire(switched(9)))


@pytest.mark.parametrize("method", ["auto", "a2c"])
def test_weights_make_a_rare_class_worth_its_cost(method):
    table = pd.DataFrame({"test": (np.arange(400) % 20 == 0) * 1}).assign(y=lambda t: t.test + 1)
    for weights, cost in ((None, 0), ("balanced", 1)):
        model = quick(table, class_weight=weights, cost_weight=0.25, updates=50, method=method)
        found = model.evaluate(table)
        assert (found.mean_cost, found.majority) == (cost, pytest.approx(0.95))


def test_nested_records_take_a_mean_cost_and_no_method_for_tables():
    cases, options = patients(100), {"attributes": COSTS, "updates": 30}
    model = quick(cases, "ill", mean_cost=0.5, **options)
    assert model.method_ == "a2c" and model.evaluate(cases).mean_cost <= 0.7
    with pytest.raises(fs.Error, match="is for flat tables"):
        quick(cases, "ill", method="greedy", **options)


def test_rules_that_the_budget_cannot_meet_are_named():
    with pytest.raises(fs.Infeasible) as caught:
        quick(patients(40), "ill", rules="age\nrequire visits.level", attributes=COSTS, budget=1.4)
    assert [rule.text for rule in caught.value.conflict][::2] == [
        "require visits.level",
        "budget 1.4",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"attributes": {"cost": {"left": 1, "right": None}}},
            "blank or no number for switch, right",
        ),
        ({"attributes": {"Cost": {"left": 1}}}, "Did you mean 'Cost'"),
        ({"attributes": {"cost": dict.fromkeys(switched(1), -1)}}, "negative"),
        ({"cost": "3 - any(left, right)"}, "cannot lower the cost"),
        ({"rules": "left needs right\nright needs left"}, "wait for each other"),
        ({"rules": "forbid features"}, "No field is left"),
        ({"budget": -1}, "budget must be a number from 0"),
        ({"cost_weight": np.nan}, "cost weight must be"),
        ({"class_weight": {5: 1}}, "labels in"),
        ({"device": "abacus", "method": "a2c"}, "device 'abacus' cannot be used"),
        ({"method": "gredy"}, "Did you mean 'greedy'"),
        ({"mean_cost": -1}, "mean cost must be"),
        ({"mean_cost": 1.5, "rules": "require left, right"}, "costs 1.5 or less"),
        ({"ignore": 0}, "no field '0' to ignore"),
        ({"schema": {"description": {"left": {"type": "float", "cost": None}}}}, "blank"),
        ({"ignore": "nois"}, "Did you mean 'noise'"),
        ({"schema": {"description": {"left": {"type": "flaot"}}}}, "Did you mean 'float'"),
        ({"schema": {"description": {"lift": {"type": "float"}}}}, "no column 'lift'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fs.Error, match=message):
        quick(switched(40), **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"visits": 3}, "'visits' .* list"),
        ({"home": "P"}, "'home.*' .* object"),
        ({"age": [1]}, "'age' .*list"),
    ],
)
def test_a_field_of_two_shapes_is_named(spender, change, message):
    cases = copy.deepcopy(patients(30))
    cases[7] |= change
    for call in (spender.predict, lambda cases: quick(cases, "ill")):
        with pytest.raises(fs.Error, match=message):
            call(cases)


def test_lists_nest_to_any_depth():
    grids = [[[[i % 2, 1], []], [[0]]] for i in range(20)]
    cases = [{"grid": grid, "y": y} for grid, y in zip(grids, itertools.cycle("ab"))]
    (one,) = quick(cases, rules="require grid.item.item.item").acquire(cases[:1])
    assert [str(p) for p in one.purchases][:2] == ["grid", "grid[0]"]
    assert "grid.item.item.item" in one.features


@pytest.mark.parametrize("respell", [lambda y: y == "yes", lambda y: y.to_numpy()])
def test_a_respelt_label_in_a_table_is_not_bought(respell):
    table = pd.DataFrame(patients(40))[["age", "ill"]]
    assert "Left out as a copy of the target: ill." in quick(table, respell(table.ill)).notices_


def test_kinds_and_classes_survive_blanks_and_prose_is_no_identifier():
    cases = [
        {"day": f"2024-02-{i % 9 + 10}", "dose": i % 3, "note": f"seen {i} days on", "y": i % 2}
        for i in range(120)
    ]
    cases[0] |= {"day": "", "dose": "N/A", "y": " "}
    cases[1] |= {"day": "N/A", "dose": ""}
    cases[3]["y"] = "1"
    model = quick(cases, rules="count(features) == 3")
    assert [field.kind for field in model.trained_.costs.schema.fields] == [
        "date",
        "number",
        "text",
    ]
    assert model.classes_.tolist() == [0, 1]


@pytest.mark.parametrize("rule", ["2 * sum(cost) <= 9", "sum(cost) + any(notes) <= 5"])
def test_a_limit_on_cost_that_would_not_count_items_is_refused(rule):
    with pytest.raises(fs.Error, match="would count a field of a list once"):
        quick(patients(40), "ill", rules=rule, attributes=COSTS)


def test_a_misspelt_field_of_a_schema_is_named():
    schema = {"description": {"visits": {"type": "bag", "levl": {"type": "float"}}}}
    with pytest.raises(fs.Error, match=r"Did you mean 'visits\.level'"):
        quick(patients(40), "ill", schema=schema)

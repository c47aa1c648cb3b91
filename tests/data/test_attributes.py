from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fsconstraints import Error
from fsconstraints.data.attributes import attribute_values

NAMES = ["007", "NA", "age"]
COSTS = {"007": Fraction(1, 10), "NA": Fraction(29, 100), "age": Fraction(3)}
FRAME = pd.DataFrame({"feature": ["age", "extra", "NA", "007"], "cost": [3, 9, 0.29, 0.1]})


@pytest.mark.parametrize(
    "attributes",
    [
        FRAME,
        FRAME.sort_values("cost"),
        FRAME.set_index("feature"),
        FRAME.set_index("feature").cost,
        FRAME.astype({"cost": "float32"}),
        FRAME.astype({"cost": "Float32"}),
        FRAME.astype(str),
        {"cost": FRAME.set_index("feature").cost},
        {"cost": {"007": Decimal("0.1"), "NA": 0.1 + 0.19, "age": np.int8(3)}},
    ],
)
def test_every_form_is_matched_by_name_with_exact_decimals(attributes):
    values, notices = attribute_values(attributes, NAMES)
    assert values in ({"cost": COSTS}, {"cost": COSTS | {"extra": 9}}) and not notices


@pytest.mark.parametrize(
    "text",
    [
        "feature,cost\nage,3.00\nNA,0.29\n007,.1\n",
        ",cost\nage,3.00\nNA,0.29\n007,1e-1\n",
        ",feature,cost\n0,age,3\n1,NA,0.29\n2,007,0.1\n",
        "cost,feature\n3,age\n0.29,NA\n0.1,007\n",
        "Prices\n\nfeature;cost\nage;3 $\nNA;0,29 $\n007;0,10 $\nTotal;3,39 $\n",
    ],
)
def test_files(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    values, notices = attribute_values(tmp_path / "a.csv", NAMES)
    assert {name: values["cost"][name] for name in COSTS} == COSTS and not notices


def test_cells_of_a_file(tmp_path):
    (tmp_path / "a.csv").write_text(
        "feature,cost,group,lab,fast\n"
        "age,0.12345678901234567891,NA,TRUE,yes\nNA,NA,A;B,false,YES\n007,?,,,yes\n"
    )
    values, _ = attribute_values(str(tmp_path / "a.csv"), NAMES)
    assert {name: list(cells.values()) for name, cells in values.items()} == {
        "cost": [Fraction("0.12345678901234567891"), None, None],
        "group": ["NA", "A;B", None],
        "lab": [1, 0, None],
        "fast": ["yes", "yes", "yes"],
    }


def test_a_word_among_costs_is_pointed_out(tmp_path):
    (tmp_path / "a.csv").write_text("feature,cost\nage,1\nNA,2\n007,free\n")
    values, notices = attribute_values(tmp_path / "a.csv", NAMES)
    assert values["cost"]["007"] == "free"
    assert "Line 4 has 'free'" in notices[0]
    (tmp_path / "a.csv").write_text("feature,cost\nage,1\nNA,Inf\n")
    with pytest.raises(Error, match="finite"):
        attribute_values(tmp_path / "a.csv", NAMES)


def test_integer_labels_are_names_not_positions():
    frame = pd.DataFrame({"cost": [5, 6, 7], "lab": [True, False, None]}, index=[2, 0, 1])
    assert attribute_values(frame, ["0", "1", "2"])[0] == {
        "cost": {"2": 5, "0": 6, "1": 7},
        "lab": {"2": 1, "0": 0, "1": None},
    }


def test_row_numbers_are_not_mistaken_for_names(tmp_path):
    frame = pd.DataFrame({"feature": [1, 0, 9], "cost": [5, 6, 7]})
    frame[:2].to_csv(tmp_path / "a.csv")
    for given in (frame[:2], tmp_path / "a.csv"):
        assert attribute_values(given, ["0", "1"])[0] == {"cost": {"1": 5, "0": 6}}
    with pytest.raises(Error, match="set_index"):
        attribute_values(frame, ["0", "1", "2"])


def test_near_misses_are_matched_or_pointed_out():
    costs = {"lot_area ": 1, "glucse": 2}
    values, notices = attribute_values({"cost": costs}, ["Lot Area", "glucose"])
    assert values == {"cost": {"Lot Area": 1, "glucse": 2}}
    assert "'lot_area ' to 'Lot Area'" in notices[0]
    assert "no row for 'glucose'" in notices[1]
    assert "'glucse' names no feature. Did you mean 'glucose'?" in notices[2]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (pd.concat([FRAME, FRAME]), "more than one row for 'age'"),
        (pd.concat([FRAME, FRAME.cost], axis=1), "more than one column named 'cost'"),
        (pd.DataFrame({"cost": [1, 2, 3]}), "No row of the attributes"),
        (pd.Series({"age": 1}), "has no name"),
        ({"cost": [1, 2, 3]}, "never matched by position"),
        ({"cost": {"Age": 1, "AGE": 2}}, "not clear which"),
        ({"cost": {"age": np.inf}}, "finite"),
        ([1, 2, 3], "cannot be a list"),
    ],
)
def test_refusals(attributes, message):
    with pytest.raises(Error, match=message):
        attribute_values(attributes, NAMES)

import csv
import io
import json
import math
from dataclasses import replace
from fractions import Fraction

import pytest
from rich.cells import cell_len

from fsconstraints import Catalog, Result, Selection
from fsconstraints.core.errors import Source
from fsconstraints.core.rendering import render_parts
from fsconstraints.core.result import BudgetUse, Holdout
from fsconstraints.report.scripts import as_csv, as_json
from fsconstraints.report.text import result_parts


def result_of(sets, **fields):
    catalog = Catalog(dict.fromkeys(name for names in sets for name in names))
    selections = []
    for i, names in enumerate(sets):
        use = BudgetUse(
            Source("sum(cost) <= 120", 3), "cost", Fraction("119.47") - i, Fraction(120)
        )
        quality = 0.75 - i / 16
        selections.append(
            Selection(catalog.set(names), quality, quality, "optimal", quality, (use,), 0.875)
        )
    scores = {name: 0.5 / (j + 1) for j, name in enumerate(catalog.columns)}
    result = Result(tuple(selections), "complete", [], "gain", scores, "classification")
    return replace(result, **fields)


def test_the_text_shows_what_is_shared_what_differs_and_what_is_proven():
    result = result_of([["age", "cp"], ["age", "ca"]], holdout=Holdout("AUC", 76, 0.9))
    unproven = replace(result[1], status="feasible", bound=0.7)
    result = replace(result, sets=(result[0], unproven), stop="time_limit", notices=["Mind this."])
    assert str(result).splitlines() == [
        "2 feature sets for classification, by gain. The time limit ended the search.",
        "",
        "Set           Size  Search score    Status     Gap  Held-out AUC",
        "1                2        0.7500   optimal                0.8750",
        "2                2        0.6875  feasible  0.0125        0.8750",
        "All features                                              0.9000",
        "",
        "In every set   Score",
        "age           0.5000",
        "",
        "In some sets   Score  1  2",
        "cp            0.2500  x  .",
        "ca            0.1667  .  x",
        "",
        "Budget use  Limit   Set 1   Set 2",
        "cost          120  119.47  118.47",
        "",
        "The search score only ranks the sets. It is not a model's performance.",
        "A feasible set obeys the rules, but another may score higher by up to its gap.",
        "Held-out scores test a model on 76 rows the search never saw.",
        "",
        "note: Mind this.",
    ]


@pytest.mark.parametrize("n_sets", [1, 10, 40])
def test_many_sets_and_long_names_fit_and_lose_nothing(n_sets):
    text = render_parts(
        result_parts(result_of([["Q" * 150, "界" * 60 + str(i)] for i in range(n_sets)]))
    )
    assert max(map(cell_len, text.splitlines())) <= 80
    assert text.count("Q") == 150
    assert text.count("  x") == (n_sets if n_sets > 1 else 0)
    assert all(f"{119 - i}.47" in text for i in range(n_sets))


def test_names_stay_text():
    result = result_of([["[red]a[/]", ":smile:", "\x1b[2Jb\n", "=1+1", "a;b", "@c"]])
    text = render_parts(result_parts(result))
    assert "\x1b" not in text
    assert all(name in text for name in ["[red]a[/]", ":smile:", r"\x1b[2Jb\n"])
    (row,) = csv.DictReader(io.StringIO(as_csv(result.records())))
    assert next(csv.reader([row["features"]], delimiter=";"))[3:] == ["'=1+1", "a;b", "'@c"]
    assert json.loads(as_json(result.to_dict()))["sets"][0]["features"] == list(result[0].features)


def test_close_and_tiny_scores_are_told_apart():
    result = result_of([["a"], ["b"]])
    sets = [
        replace(s, quality=q, objective=q) for s, q in zip(result, [1.00002e-7, 1e-7], strict=True)
    ]
    text = render_parts(result_parts(replace(result, sets=tuple(sets))))
    assert "1.00002e-07" in text
    assert "1.00000e-07" in text


def test_no_bound_is_null_in_json_and_two_budgets_of_one_name_both_show():
    result = result_of([["a"]])
    only = replace(result[0], status="feasible", bound=math.inf, budgets=result[0].budgets * 2)
    result = replace(result, sets=(only,))
    assert json.loads(as_json(result.to_dict()))["sets"][0]["gap"] is None
    row = result.to_frame().loc[0]
    assert (row["features"], row["used: cost"], row["used: cost (2)"]) == (["a"], 119.47, 119.47)

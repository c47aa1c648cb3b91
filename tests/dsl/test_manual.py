"""The recipes in the manual's cookbook are valid rules."""

import re
from pathlib import Path

from dsl_support import Table, bound

PATH = Path(__file__).parents[2] / "docs" / "rules.md"
MANUAL = PATH.read_text(encoding="utf-8")


def test_the_cookbook_binds():
    cookbook = MANUAL.split("## Cookbook")[1].split("## Statements")[0]
    recipes = re.findall("^\\|.*\\| `(.*)` \\|$", cookbook, re.MULTILINE)
    attributes = {"cost": [1, 2, 3], "fee": [4, 4, 0], "wavelength": [850, 860, 900]}
    attributes |= {"lab": ["A", "A", "B"]}
    attributes = {name: values + values[:1] * 5 for name, values in attributes.items()}
    names = ["age", "sex", "Garage_1", "latitude", "longitude", "scan", "ecg", "chol"]
    table = Table(names, **attributes)
    rules = bound(recipes, table)
    assert len(rules.rules) + len(rules.preferences) == len(recipes) == 20

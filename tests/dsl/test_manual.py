"""The examples in the manual run as shown."""

import re
from pathlib import Path

from dsl_support import Table, bound

from fsconstraints.dsl import load

PATH = Path(__file__).parents[2] / "docs" / "rules.md"
MANUAL = PATH.read_text(encoding="utf-8")


def test_the_first_example_parses():
    program = load(MANUAL.split("```")[1].removeprefix("text"))
    program.check_syntax()
    assert len(program.entries) == 11


def test_the_cookbook_binds():
    cookbook = MANUAL.split("## Cookbook")[1].split("The ten")[0]
    recipes = re.findall("^\\|.*\\| `(.*)` \\|$", cookbook, re.MULTILINE)
    attributes = {"cost": [1, 2, 3], "fee": [4, 4, 0], "wavelength": [850, 860, 900]}
    table = Table(["age", "sex", "Garage_1"], group=["A", "A", "B"], **attributes)
    rules = bound(recipes, table)
    assert len(rules.rules) + len(rules.preferences) == len(recipes) == 14

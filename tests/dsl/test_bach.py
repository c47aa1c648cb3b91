"""The ten constraint types of Bach et al., exactly as the manual writes them."""

import re
from pathlib import Path

import pytest
from dsl_support import Table, subsets, valid

MANUAL = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text(encoding="utf-8")


def among(selected, names):
    return sum(name in selected for name in names)


TYPES = {
    "Global at-most": lambda s: len(s) <= 4,
    "Group at-most": lambda s: among(s, "abc") <= 1,
    "Group at-least": lambda s: among(s, "abc") >= 2 and len(s) <= 3,
    "Single iff": lambda s: among(s, "ab") != 1 and len(s) <= 3,
    "Group iff": lambda s: among(s, "abc") in (0, 3) and len(s) <= 3,
    "Single nand": lambda s: among(s, "ab") < 2,
    "Group nand": lambda s: among(s, "abc") < 3,
    "Single xor": lambda s: among(s, "ab") == 1,
    "Group mixed": lambda s: (
        among(s, "abc") >= 1 and among(s, "bcd") < 3 and among(s, "de") != 1 and among(s, "af") == 1
    ),
    "Unconstrained": lambda s: True,
}


@pytest.mark.parametrize("name", TYPES)
def test_constraint_type(name):
    (row,) = re.findall(rf"^\| {name} \|(.*)", MANUAL, re.MULTILINE)
    lines = re.findall("`(.*?)`", row)
    assert len(lines) in (1, 2)
    assert valid("\n".join(lines), Table("abcdef")) == set(filter(TYPES[name], subsets("abcdef")))

"""Fuzz the rule parser, printer and binder. It needs atheris, and pytest does not collect it.

    python tests/support/fuzz_rules.py CORPUS_FOLDER -max_total_time=600 -timeout=20

Any text must print back to the same tree, and either bind or raise `fsconstraints.Error`.
"""

import random
import re
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["fsconstraints"]):
    from dsl_support import Table

    import fsconstraints.dsl.parse  # noqa: F401 (otherwise loaded on first use, uninstrumented)
    from fsconstraints.core.errors import Error
    from fsconstraints.dsl import bind, syntax
    from fsconstraints.dsl.evaluate import broken
    from fsconstraints.dsl.printer import show
    from fsconstraints.dsl.program import Program, parsed

from random_rules import _Writer

NAMES = ["a_0", "b_1", "a_2", "b_3", "a", "b", "age", "Lot Area"]
TABLE = Table(
    NAMES,
    cost=[1, 2.5, 0, 4, 0.1, 3, 7, 2],
    risk=[-2, 0, 1, 3, 1, 1, 0, 2],
    group=["A", "A", "B", None, "C", "B", "C", "A"],
    fee=[2, 2, 1, 0, 3, 1, 3, 2],
    tags=["x;y", "x", None, "y", "y; z", "x", None, "z"],
    delay=[1, None, 2, 5, 1, 1, 2, None],
)


def seeds():
    for seed in range(150):
        yield _Writer(random.Random(seed), NAMES, whole_set=True).rules()
    for page in (Path(__file__).parents[2] / "docs").glob("*.md"):
        yield from re.findall(r"^```(?:fsc)?\n(.*?)^```$", page.read_text("utf-8"), re.S | re.M)


def exercise(data):
    entries = parsed(data.decode("utf-8", "replace"))
    for entry in entries:
        if not isinstance(entry.node, syntax.Broken):
            again = [each.node for each in parsed(show(entry.node))]
            assert again == [entry.node], show(entry.node)
    try:
        rules = bind(Program(tuple(entries)), TABLE).rules
    except Error as error:
        assert str(error)
    else:
        broken(rules, TABLE.catalog.set(NAMES[::2]))


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, text in enumerate(seeds()):
        (corpus / f"seed{number}").write_text(text, "utf-8")
    atheris.Setup(sys.argv, exercise)
    atheris.Fuzz()

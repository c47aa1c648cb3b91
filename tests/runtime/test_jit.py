import subprocess
import sys

OUTER = """
from fsconstraints.runtime.jit import kernel
from inner import step

@kernel
def outer(pair):
    return step(pair)
"""
INNER = """
from collections import namedtuple
from fsconstraints.runtime.jit import kernel

{0} = Made = namedtuple("{0}", "a b")

@kernel
def step(pair):
    return pair.a {1} pair.b
"""


def test_the_cache_follows_tuples_and_kernels_in_other_files(tmp_path):
    (tmp_path / "outer.py").write_text(OUTER)
    script = "import inner, outer; print(outer.outer(inner.Made(2, 3)))"
    for name, sign, expected in ("Pair", "+", "5"), ("Couple", "+", "5"), ("Couple", "*", "6"):
        (tmp_path / "inner.py").write_text(INNER.format(name, sign))
        command = [sys.executable, "-B", "-c", script]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout.strip() == expected, done.stderr

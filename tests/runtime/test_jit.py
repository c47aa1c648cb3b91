import subprocess
import sys

import pytest

from fsconstraints.runtime.parallel import cores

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


TWO_KERNELS = """
from fsconstraints.runtime.jit import child_compiling, lean_kernel
from fsconstraints.runtime.processes import connect_to_parent

@lean_kernel
def first(x):
    return x + 1

@lean_kernel
def second(x):
    return x + 2

def serve():
    messages, reply = connect_to_parent()
    reply(second(len([next(messages)])))

def run(child):
    with child_compiling(child):
        first(1)
    print(second(1), len(second.stats.cache_hits))
"""


@pytest.mark.skipif(cores() < 2, reason="a child needs a core of its own")
@pytest.mark.parametrize(("child", "loaded"), [("fsconstraints_toy", "1"), ("absent", "0")])
def test_a_child_fills_the_cache_and_its_failure_does_no_harm(tmp_path, child, loaded):
    (tmp_path / "fsconstraints_toy.py").write_text(TWO_KERNELS)
    command = [sys.executable, "-B", "-c", f"import fsconstraints_toy as toy; toy.run({child!r})"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["3", loaded], done.stderr

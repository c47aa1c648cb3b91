import re
from fractions import Fraction

import highspy
import pytest
import z3
from solver_support import empty_model, mask, random_program

from fsconstraints.core.errors import Source
from fsconstraints.core.featureset import Catalog
from fsconstraints.dsl.logic import Rule
from fsconstraints.solvers.formats import lp, smtlib
from fsconstraints.solvers.linear import LinearProgram
from fsconstraints.solvers.model import Model


def read_smtlib(text, tmp_path):
    """The true variables of the optimum and its value, or None if there is no solution."""
    optimiser = z3.Optimize()
    optimiser.from_string(text)
    if (status := optimiser.check()) == z3.unsat:
        return None
    assert status == z3.sat
    model = optimiser.model()
    true = {int(v.name()[1:]) for v in model if z3.is_true(model[v])}
    # Z3 turns an objective to maximise into one to minimise.
    values = [-Fraction(str(model.eval(goal, True))) for goal in optimiser.objectives()]
    return true, values[0] if values else 0


def read_lp(text, tmp_path):
    path = tmp_path / "model.lp"
    path.write_text(text, encoding="ascii")
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(path)) != highspy.HighsStatus.kError
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    values = zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True)
    true = {int(name[1:]) for name, value in values if name[0] == "x" and value > 0.5}
    power = re.search(r"^\\ The objective is multiplied by (\S+)\.$", text, re.MULTILINE)
    return true, highs.getObjectiveValue() / (float(power[1]) if power else 1)


FORMATS = pytest.mark.parametrize(("write", "read"), [(smtlib, read_smtlib), (lp, read_lp)])


@FORMATS
@pytest.mark.parametrize("seed", range(40))
def test_a_real_solver_finds_the_brute_force_optimum(write, read, seed, tmp_path):
    program, values = random_program(seed, top=40)
    divisor = (1, 7, 10**15)[seed % 3]
    answer = read(write(program, divisor=divisor), tmp_path)
    assert (answer is None) == (not values)
    if values:
        true, objective = answer
        assert values[mask(program.model.features_in(true))] == max(values.values())
        assert objective * divisor == pytest.approx(max(values.values()), abs=1e-4)


@FORMATS
@pytest.mark.parametrize(("spare", "features"), [(0, (0, 1)), (-1, (0, 2))])
def test_the_last_digit_of_a_long_weight_counts(write, read, spare, features, tmp_path):
    model = empty_model(3)
    weights = {1: 10**30 + 9999, 2: 10**30 + 2, 3: 10**30 + 1}
    model.add_at_most(weights, weights[1] + weights[2] + spare)
    program = LinearProgram(model, [{1: 4 * 10**13, 2: 2 * 10**13, 3: 10**13}])
    true, objective = read(write(program), tmp_path)
    assert model.features_in(true) == features
    assert objective == pytest.approx((6 + spare) * 10**13)


def test_lp_numbers_are_small_and_its_lines_short():
    model = empty_model(500)
    model.add_at_most({v: 10**20 + v for v in range(1, 501)}, 10**21)
    text = lp(LinearProgram(model, [dict.fromkeys(range(1, 501), 10**13)]), header="long " * 500)
    assert max(map(len, text.splitlines())) < 255
    assert max(map(float, re.findall(r"[+-]\s+([\d.]+)\s", text))) <= 10_000


@FORMATS
def test_any_text_stays_in_its_comment(write, read, tmp_path):
    names = ["a\n(assert false)", "b\r x1 <= -1\nEnd", 'c|"\\*\x00\u2028é', "d" * 900]
    model = Model(Catalog(names))
    model.add_clause((-1, -2), Rule(Source("`a\x0c` xor\n  `é\x1b`", 3, "my\nrules.fsc"), ()))
    text = write(LinearProgram(model, [{1: 1, 2: 2, 3: 1, 4: -1}]), header="Made today\nEnd\r)")
    assert read(text, tmp_path) == ({2, 3, model.true}, 3)
    assert all(line.isascii() and line.isprintable() for line in text.split("\n"))
    for comment in ("Made today", r'x1 is "a\n(assert false)"', r"Rule: my\nrules.fsc:3: `a"):
        assert comment in text

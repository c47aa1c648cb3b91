"""Exported problems, read back by real solvers."""

from fractions import Fraction

import highspy
import pytest
import z3
from brute import Brute, random_options, random_problem

import fsconstraints as fs
from fsconstraints.cli.app import run


def optimum_by_z3(text, tmp_path):
    solver = z3.Optimize()
    solver.from_string(text)
    if solver.check() == z3.unsat:
        return None
    negated = solver.model().eval(solver.objectives()[0], model_completion=True)
    return -float(Fraction(negated.as_string()))


def optimum_by_highs(text, tmp_path):
    path = tmp_path / "problem.lp"
    path.write_text(text, encoding="utf-8")
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("mip_rel_gap", 0)
    solver.readModel(str(path))
    solver.run()
    if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return None
    return solver.getObjectiveValue()


@pytest.mark.parametrize(("format", "solve"), [("smtlib", optimum_by_z3), ("lp", optimum_by_highs)])
@pytest.mark.parametrize("seed", range(18))
def test_a_solver_finds_the_same_optimum_in_the_export(format, solve, seed, tmp_path):
    problem = random_problem(seed, most_features=6)
    options = random_options(seed, problem)
    n_sets, search, combine = [(1, "sum", sum), (2, "sum", sum), (2, "min", min)][seed % 3]
    expected = Brute(problem, **options).best_together(n_sets, combine)
    found = solve(problem.export(format, n_sets, search=search, **options), tmp_path)
    assert found == (None if expected is None else pytest.approx(expected, abs=1e-5))


@pytest.fixture
def files(tmp_path):
    rows = [f"{i},{i * 2 + i % 2},{i * 7 % 5},{i}" for i in range(20)]
    (tmp_path / "t.csv").write_text("\n".join(["a,b,c,y", *rows]))
    rules = tmp_path / "r.fsc"
    options = ["--target", "y", "--rules", str(rules), "--quality", "correlation", "--size", "2"]
    return rules, ["export", str(tmp_path / "t.csv"), *options, "--format", "lp"]


def test_the_command_writes_correlation_limits_out(files, capsys, tmp_path):
    rules, command = files
    rules.write_text("correlation(features) <= 0.9")
    assert run(command) == 0
    table = fs.read_table(tmp_path / "t.csv")
    best = fs.Problem(table, "y", rules, quality="correlation").best(2)
    assert best.features == {"a", "c"}
    assert optimum_by_highs(capsys.readouterr().out, tmp_path) == pytest.approx(best.quality)


def test_rules_that_work_by_cuts_are_refused_by_name(files, capsys):
    rules, command = files
    rules.write_text("require c\nvif(features) <= 5")
    assert run(command) == 2
    assert "r.fsc:2: vif(features) <= 5" in capsys.readouterr().err

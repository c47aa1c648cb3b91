"""OR-Tools CP-SAT, set up to be exact, repeatable and interruptible."""

from __future__ import annotations

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait

from ortools.sat.python import cp_model

from fsconstraints.core.errors import OutOfTime
from fsconstraints.runtime.clock import Clock
from fsconstraints.solvers.linear import LinearProgram, Report


def maximise(program: LinearProgram, clock: Clock, report: Report) -> float:
    """Report solutions, and return a bound on the value of any other."""
    building = Clock()
    try:
        model = _built(program, clock)
    except OutOfTime:
        return math.inf
    # CP-SAT cannot be stopped while it reads a model, which takes about as long as building it.
    if clock.remaining <= building.elapsed:
        return math.inf
    return _solved(model, program, clock, report)


def _built(program: LinearProgram, clock: Clock) -> cp_model.CpModel:
    rules = program.model
    model = cp_model.CpModel()
    variables = [model.new_bool_var("") for _ in clock.watching(range(rules.n_variables))]
    # Indexing with a negative literal counts from the end, where the negations are.
    literal = [variables[0], *variables, *(~variable for variable in reversed(variables))]

    def total(literals: Iterable[int], weights: Iterable[int]) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.weighted_sum([literal[v] for v in literals], list(weights))

    for clause in clock.watching(rules.clauses):
        model.add_bool_or([literal[v] for v in clause.literals])
    for row in (row.in_range() for row in clock.watching(rules.rows)):
        model.add(total(row.literals, row.weights) <= row.bound)
    goals = [total(goal, goal.values()) for goal in clock.watching(program.goals)]
    if len(goals) > 1:
        reach = max(sum(map(abs, goal.values())) for goal in program.goals)
        least = model.new_int_var(-reach, reach, "")
        for goal in goals:
            model.add(least <= goal)
        model.maximize(least)
    elif goals:
        model.maximize(goals[0])
    for v in program.hint:
        model.add_hint(variables[abs(v) - 1], v > 0)
    return model


def _solved(model: cp_model.CpModel, program: LinearProgram, clock: Clock, report: Report) -> float:
    class Listener(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            values = list(self.response_proto.solution)[: program.model.n_variables]
            report({v for v, value in enumerate(values, 1) if value})

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1  # With more, ties fall differently on each run.
    solver.parameters.absolute_gap_limit = 0
    solver.parameters.linearization_level = 2
    # This step adds weights in 32 bits, and then proves what is false (or-tools issue 5293).
    solver.parameters.presolve_inclusion_work_limit = 0
    solver.parameters.catch_sigint_signal = False
    solver.parameters.max_time_in_seconds = clock.remaining
    with ThreadPoolExecutor(1) as thread:  # The main thread stays free to hear Ctrl-C.
        solving = thread.submit(solver.solve, model, Listener())
        try:
            while not solving.done() and not clock.expired:
                wait([solving], 0.05)  # Windows does not interrupt a wait for Ctrl-C.
        finally:
            while not solving.done():
                solver.stop_search()
                wait([solving], 0.01)
    status = solving.result()
    if status == cp_model.MODEL_INVALID:
        raise RuntimeError(f"CP-SAT refused the model: {model.validate()}")
    if status in (cp_model.OPTIMAL, cp_model.INFEASIBLE):
        return -math.inf
    has_bound = status == cp_model.FEASIBLE and program.goals
    return solver.best_objective_bound if has_bound else math.inf

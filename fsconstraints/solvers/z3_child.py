"""The child process in which Z3 runs. It imports little, so that it starts quickly.

Each message is an SMT-LIB problem. The replies are the true variables of each solution found, and
then whether the search ended with a proof.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fsconstraints.runtime.processes import connect_to_parent


def serve() -> None:
    problems, reply = connect_to_parent()
    import z3

    z3.set_param("ctrl_c", False)
    for text in problems:
        reply(_solve(z3, text, reply))


def _solve(z3: Any, text: str, reply: Callable[[object], None]) -> bool:
    context = z3.Context()
    optimiser = z3.Optimize(ctx=context)
    optimiser.from_string(text)
    rules = z3.And(*optimiser.assertions(), context)

    def send_solution(model: Any) -> None:
        if z3.is_true(model.eval(rules, model_completion=True)):
            true = (v.name() for v in model.decls() if z3.is_true(model[v]))
            reply({int(name[1:]) for name in true if name.startswith("x")})

    optimiser.set_on_model(send_solution)
    status = optimiser.check()
    if status == z3.sat:
        send_solution(optimiser.model())
    return bool(status != z3.unknown)

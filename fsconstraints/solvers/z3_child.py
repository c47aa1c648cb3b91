"""The process in which Z3 runs. It is run as a script, and imports nothing of the package.

Each line of input is an SMT-LIB problem as a JSON string. Each line of output is JSON too: the
true variables of a solution, or a word that ends the problem.
"""

from __future__ import annotations

import json
import os
import queue
import signal
import sys
import threading
from typing import Any


def solve(text: str) -> str:
    import z3

    z3.set_param("ctrl_c", False)
    context = z3.Context()
    optimiser = z3.Optimize(ctx=context)
    optimiser.from_string(text)
    rules = z3.And(*optimiser.assertions(), context)

    def send_solution(model: Any) -> None:
        if z3.is_true(model.eval(rules, model_completion=True)):
            send([int(v.name()[1:]) for v in model.decls() if is_variable(v, model)])

    def is_variable(declaration: Any, model: Any) -> bool:
        return declaration.name().startswith("x") and bool(z3.is_true(model[declaration]))

    optimiser.set_on_model(send_solution)
    status = optimiser.check()
    if status == z3.sat:
        send_solution(optimiser.model())
    return "unknown" if status == z3.unknown else "proven"


def send(message: object) -> None:
    print(json.dumps(message), flush=True)


def listen(problems: queue.SimpleQueue[str]) -> None:
    """The input ends when the parent does, however it died, and then so does this process."""
    try:
        for line in sys.stdin:
            problems.put(json.loads(line))
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    problems: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=listen, args=(problems,), daemon=True).start()
    while True:
        send(solve(problems.get()))


if __name__ == "__main__":
    main()

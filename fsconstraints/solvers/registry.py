"""The solvers by name. The command line reads this at start, so it imports nothing."""

ENGINES = {"cpsat": "fsconstraints.solvers.cpsat", "z3": "fsconstraints.solvers.z3"}
"""The general engines, each with the module whose `maximise` is an `Engine`."""

FALLBACK = "cpsat"
"""The engine to which "auto" hands what the kernel does not finish."""

SOLVERS = ("auto", "kernel", *ENGINES)

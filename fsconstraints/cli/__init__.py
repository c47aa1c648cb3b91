"""The command line. Its modules import NumPy, pandas and rich only once a command runs."""

import gc
import os
import sys
from contextlib import ExitStack

CRASHED = 4
"""Python's own code for an uncaught error is 1, which here says that the rules cannot be met."""
INTERRUPTED = 130

owns_process = False
"""Whether the command line is all that this process runs."""
resources = ExitStack()
"""What the running command has opened, such as a Dask client. It is closed when that ends."""


def main() -> None:
    global owns_process
    owns_process = True
    gc.set_threshold(100_000)  # Imports make many objects and little garbage.
    if sys.stderr is None:  # Closed by the caller. `print` would use standard output instead.
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    try:
        code = _run_interruptibly()
    except KeyboardInterrupt:
        code = INTERRUPTED
    gc.freeze()  # The collection at exit would free only what is about to go anyway.
    sys.exit(code)


def _run_interruptibly() -> int:
    import signal  # Even this takes long enough for Ctrl-C to land in it.

    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = _exit_if_interrupted
    try:
        from fsconstraints.cli.app import run

        code = run(sys.argv[1:])
    except Exception:
        code = CRASHED
        if not interrupted:  # Compiled libraries turn Ctrl-C into errors of their own.
            sys.excepthook(*sys.exc_info())
    finally:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    return INTERRUPTED if interrupted else code


def _exit_if_interrupted(event: "sys.UnraisableHookArgs") -> None:
    """Python cannot raise from a finaliser or a C callback, and would carry on."""
    if event.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(event)

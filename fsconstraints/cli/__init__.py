"""The command line. Its modules import NumPy, pandas and rich only once a command runs."""

import os
import signal
import sys
from typing import NoReturn

INTERRUPTED = 130


def main() -> NoReturn:
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def swallowed(event: "sys.UnraisableHookArgs") -> None:
        """Python cannot raise from a finaliser or a C callback, and would carry on."""
        if event.exc_type is KeyboardInterrupt:
            os._exit(INTERRUPTED)
        sys.__unraisablehook__(event)

    try:
        try:
            signal.signal(signal.SIGINT, interrupt)
            sys.unraisablehook = swallowed
            from fsconstraints.cli.app import run

            code = run(sys.argv[1:])
        finally:
            signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    except BaseException:
        if not interrupted:  # Compiled libraries turn Ctrl-C into errors of their own.
            raise
    sys.exit(INTERRUPTED if interrupted else code)

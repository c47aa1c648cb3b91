"""Child processes that can be killed at a deadline, for work that may hang or crash.

A child is a fresh interpreter that imports nothing of the user's, so it starts alike from a script
without a main guard, a notebook or another pool's worker. It ends when its input closes, so it
does not outlive a killed parent. No pool library offers all of this: loky cannot kill one task,
and pebble imports the main module again.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

from fsconstraints.runtime.clock import Clock

POLL_SECONDS = 0.1
"""The length of one wait. Windows does not interrupt a wait for Ctrl-C."""

_ENDED = object()


class ChildProcess:
    """A process that runs the function `serve` of `module`, with these environment variables."""

    def __init__(self, module: str, **variables: str) -> None:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {module} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | variables | {"PYTHONPATH": path},
            start_new_session=True,  # Ctrl-C is for the parent.
        )
        assert self.process.stdin and self.process.stdout
        self._requests, self._replies = self.process.stdin, _read_in_thread(self.process.stdout)

    def send(self, message: object) -> None:
        """Send a message. If the child has ended, the next `receive` says so."""
        with suppress(OSError, ValueError):
            _write(self._requests, message)

    def receive(self, clock: Clock) -> Any:
        """Return the next reply. Raises `OutOfTime` at the deadline, and `EOFError` on a crash."""
        while True:
            clock.check()
            with suppress(queue.Empty):
                reply = self._replies.get(timeout=min(clock.remaining, POLL_SECONDS))
                if reply is _ENDED:
                    raise EOFError("the child process has ended")
                return reply

    def kill(self) -> int:
        """End the process, and return its exit code."""
        self.process.kill()
        with suppress(OSError):
            self._requests.close()
        return self.process.wait()


def connect_to_parent() -> tuple[Iterator[Any], Callable[[object], None]]:
    """Return a child's incoming messages, and the function with which it replies.

    Load native libraries before taking the first message. On Windows, one that loads while a
    thread is reading can deadlock.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move to other descriptors, so that what libraries read or print stays out of them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def messages() -> Iterator[Any]:
        received = _read_in_thread(requests, on_end=lambda: os._exit(1))
        while True:
            yield received.get()

    return messages(), lambda reply: _write(replies, reply)


def _write(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _read_in_thread(
    pipe: IO[bytes], on_end: Callable[[], None] = lambda: None
) -> queue.SimpleQueue[Any]:
    messages = queue.SimpleQueue[Any]()

    def read() -> None:
        with suppress(Exception), pipe:  # A kill can cut a message short anywhere.
            while True:
                messages.put(pickle.load(pipe))
        on_end()
        messages.put(_ENDED)

    threading.Thread(target=read, daemon=True).start()
    return messages

"""Checks that PyTorch is installed, and uses it without changing the user's global settings."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fsconstraints.core.errors import Error

if TYPE_CHECKING:
    import torch

_lock = threading.Lock()
_borrowers: dict[int, tuple[int, torch.dtype]] = {}
"""For each thread that is using torch, the user's number of threads and default type."""
_local = threading.local()


def require_torch(user: str, otherwise: str = "") -> None:
    """Raise an error that starts with `user` and says how to install PyTorch, if it is absent."""
    if find_spec("torch") is None:
        raise Error(f"{user} PyTorch: pip install 'fsconstraints[rl]'{otherwise}.")


def generator() -> torch.Generator:
    """This thread's random stream, as seeded by `isolated_torch`. Draw from no other."""
    import torch

    if not hasattr(_local, "generator"):
        _local.generator = torch.Generator()
    stream: torch.Generator = _local.generator
    return stream


@contextmanager
def isolated_torch(seed: int | None = None) -> Iterator[None]:
    """Run torch on one thread, in single precision and with gradients, and seed `generator`.

    One thread is fastest on tensors this small, and gives the same sums on every machine. The
    user's settings are back in force afterwards, however the uses in several threads overlap.
    """
    import torch

    if seed is not None:
        generator().manual_seed(seed)
    with ExitStack() as stack:
        if threading.get_ident() not in _borrowers:
            stack.enter_context(_borrowed())
        stack.enter_context(torch.enable_grad())
        yield


@contextmanager
def _borrowed() -> Iterator[None]:
    """Each thread has its own number of threads, but inherits the last that any thread has set."""
    import torch

    with _lock:
        found = torch.get_num_threads(), torch.get_default_dtype()
        threads, dtype = next(iter(_borrowers.values()), found)
        _borrowers[threading.get_ident()] = threads, dtype
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _lock:
            del _borrowers[threading.get_ident()]
            torch.set_num_threads(threads if found[0] == 1 else found[0])
            if not _borrowers:
                torch.set_default_dtype(dtype)

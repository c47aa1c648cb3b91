"""PyTorch is an extra, and its settings are global: how to ask for it, and to borrow them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fsconstraints.errors import Error


def require_torch(user: str, otherwise: str = "") -> None:
    if find_spec("torch") is None:
        raise Error(f"{user} PyTorch: pip install 'fsconstraints[rl]'{otherwise}.")


@contextmanager
def torch_to_ourselves(seed: int | None = None) -> Iterator[None]:
    """One thread is fastest on tensors this small, and gives the same sums on every machine.

    The user's settings, and with a `seed` their random state, are back in force afterwards.
    """
    import torch

    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad(), torch.random.fork_rng([], enabled=seed is not None):
            if seed is not None:
                torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)

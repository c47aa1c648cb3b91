"""Multi-agent feature selection: one agent for each feature, masked by the solver."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fsconstraints.rl.marlfs.config import MarlfsConfig

__all__ = ["Marlfs", "MarlfsConfig"]

if TYPE_CHECKING:
    from fsconstraints.rl.marlfs.method import Marlfs
else:

    def __getattr__(name: str) -> type:
        """Torch is imported only when the agents are."""
        if name != "Marlfs":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from fsconstraints.rl.marlfs.method import Marlfs

        return Marlfs

"""Multi-agent feature selection: one agent for each feature, masked by the solver.

The search itself is in `method`, which imports PyTorch.
"""

from fsconstraints.rl.marlfs.config import MarlfsConfig

__all__ = ["MarlfsConfig"]

"""Multi-agent feature selection: one agent for each feature, masked by the solver."""

from fsconstraints.rl.marlfs.config import MarlfsConfig

__all__ = ["MarlfsConfig"]

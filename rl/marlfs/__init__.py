"""Multi-agent feature selection: one agent for each feature, masked by the solver.

The agents that come trained are in `pretrained`. The other modules hold the methods that start from
nothing on each table: the Gaussian process and the published DQNs.
"""

from fsconstraints.rl.marlfs.config import MarlfsConfig

__all__ = ["MarlfsConfig"]

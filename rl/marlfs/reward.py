"""The team's reward: the score, plus relevance, less redundancy."""

from __future__ import annotations

from fsconstraints.evaluation.scorer import Features
from fsconstraints.rl.marlfs.config import MarlfsConfig
from fsconstraints.search.blackbox.stage import Setting


class Reward:
    """Without a table there is no information to measure, and the reward is the score alone."""

    def __init__(self, setting: Setting, config: MarlfsConfig) -> None:
        self._config = config
        informed = setting.dataset is not None and (config.relevance or config.redundancy)
        self._information = setting.white_box("mrmr") if informed else None

    def __call__(self, features: Features, score: float) -> float:
        config, information = self._config, self._information
        reward = config.accuracy * score
        if information is not None and information.pairs is not None:
            reward += config.relevance * float(information.scores[list(features)].mean())
            reward -= config.redundancy * float(information.pairs.among(features).mean())
        return reward

"""From rules to a finished model: pipeline search by Q-learning, a warm start and an ensemble."""

"""The pretrained agents: one for each feature, all sharing four small networks."""

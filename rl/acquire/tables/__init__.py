"""Buying on flat tables: a graph of valid sets, each with its own model, and a policy over it."""

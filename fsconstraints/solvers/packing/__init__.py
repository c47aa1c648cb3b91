"""Choosing pairwise alternatives from a list of sets: a second branch and bound in numba."""

"""Benchmarks of fsconstraints. Run `python -m benchmarks --help`."""

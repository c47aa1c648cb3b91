"""Searches for a quality that can only be evaluated, one set at a time."""

from fsconstraints.search.blackbox.stage import Method, Setting, Stage

__all__ = ["Method", "Setting", "Stage"]

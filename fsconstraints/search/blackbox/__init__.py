"""Searches for a quality that can only be evaluated, one set at a time."""

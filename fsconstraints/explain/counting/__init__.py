"""Counts and samples the valid sets."""

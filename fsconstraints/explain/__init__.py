"""Answers to "why", in the user's own rules."""

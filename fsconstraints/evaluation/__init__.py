"""Fits models on feature sets and scores them: metrics, cross-validation and intervals."""

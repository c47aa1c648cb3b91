"""Plain values that every other package uses: feature sets, results, answers and errors."""

__version__ = "0.1.0"

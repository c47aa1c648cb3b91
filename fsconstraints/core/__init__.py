"""Plain values that every other package uses: feature sets, results, answers and errors."""

"""A set's fitted model: its predictions, its coefficients, its points and its file."""

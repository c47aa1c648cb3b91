"""A branch and bound in numba that propagates the rules itself."""

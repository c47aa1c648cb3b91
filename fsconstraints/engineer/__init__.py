"""New features as short formulas of a table's columns, by genetic programming."""

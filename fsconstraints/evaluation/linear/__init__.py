"""Least squares, logistic and Cox models, fitted by maximum likelihood."""

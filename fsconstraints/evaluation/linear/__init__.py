"""Least squares, logistic and Cox models, fitted by maximum likelihood.

`LinearModels` in `model.py` is the way in. It has `coding.py` turn features into standardised
columns, and fits a set of them with the kernels in `newton.py` and `families.py`. The result is a
`LinearFit`, which `predictor.py` reduces to what predicting and saving need.

The coding "woe" cuts a feature into bins (`binning.py`), and replaces each value with its bin's
weight of evidence: the log odds, log hazard or mean of the bin, less that of all rows.
"""

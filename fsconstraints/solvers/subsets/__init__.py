"""Best subset regression: an exact search for the linear, logistic or Cox model that fits best.

`search.py` runs a pool of trees, `tree.py` holds the arrays of one tree, and `branching.py` is the
depth-first search over them. The modules share these terms:

- A level is a node on the current path. Level d has d chosen features.
- The candidates are the columns of the features that the level may still add.
- The floor is the loss of the chosen features with all candidates. No set below the level has less.
- The places are how many more features a set may take.
- The need is the least value that a set must have to be reported, and the cutoff is the largest
  loss that still has that value.
- To climb is to raise the need after each set, so that only better sets are reported.
- The anchor is the last level at which all remaining columns were fitted by Newton's method. Its
  Hessian gives later fits a warm start.
- Work is an estimate of the operations done. It takes the place of the clock, so that every run
  gives the same sets.
"""

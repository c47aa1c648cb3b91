"""A breast cancer model that reads only what a budget pays for. The prices are made up."""

import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fsconstraints as fs

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
prices = pd.DataFrame({"cost": [1] * 10 + [2] * 10 + [4] * 10}, index=X.columns)
rules = """
budget: sum(cost) <= 10
count("worst *") <= 1
require `mean radius`
"""

# For a better model, give a time_limit in place of these few evaluations.
model = fs.AutoClassifier(rules, attributes=prices, evaluations=6, n_jobs=1)
model.fit(X_train, y_train)
print(model.leaderboard_)

bought = X_test[list(model.features_)]
accuracy = model.score(bought, y_test)
print(f"\nAccuracy on new patients, from {bought.shape[1]} of 30 columns: {accuracy:.3f}")

"""A selector in a pipeline, and a grid search over its alternatives. The rows are generated."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fsconstraints as fs

rng, n = np.random.default_rng(0), 800
numbers, categories = ["tenure", "calls", "bill", "age"], ["plan", "region"]
X = pd.DataFrame(rng.normal(size=(n, 4)), columns=numbers)
X["plan"] = rng.choice(["basic", "family", "premium"], n)
X["region"] = rng.choice(["north", "south"], n)
y = 2 * (X.plan == "basic") - X.tenure + 0.7 * X.calls + rng.normal(size=n) > 0.7
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

encode = ColumnTransformer(
    [("num", StandardScaler(), numbers), ("cat", OneHotEncoder(sparse_output=False), categories)]
)
select = fs.ConstrainedSelector(
    "for g in by(/^cat__(.+)_/): together(g)", size=5, quality="mi", tau=0.2
)
pipeline = Pipeline([("encode", encode), ("select", select), ("model", LogisticRegression())])
pipeline.set_output(transform="pandas")  # So that the rules see the encoder's names.

grid = GridSearchCV(pipeline, {"select__alternative": [0, 1, 2]}, cv=3).fit(X_train, y_train)
kept = grid.best_estimator_["select"].get_feature_names_out().tolist()
print("Accuracy of each alternative:", grid.cv_results_["mean_test_score"].round(3))
print("Kept:", *kept)
print(f"Accuracy on other rows: {grid.score(X_test, y_test):.3f}")

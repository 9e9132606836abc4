"""Tune a scikit-learn pipeline. Numba cannot compile this fitness, so it runs as plain Python."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import gaisland
from gaisland import Choice, Float, Int

genome = gaisland.Mixed(
    C=Float(1e-3, 1e3, log=True),
    gamma=Float(1e-4, 1, log=True),
    coef0=Float(0, 2),
    degree=Int(2, 4),
    kernel=Choice(["rbf", "poly", "sigmoid"]),
)


def accuracy(x, data):
    model = make_pipeline(StandardScaler(), SVC(**x))
    return cross_val_score(model, *data, cv=3).mean()


problem = gaisland.Problem(genome, accuracy, load_wine(return_X_y=True), maximize=True)
result = gaisland.solve(problem, stop={"evaluations": 120}, seed=1)
print(f"accuracy {result.best:.3f} with {result.solution}")

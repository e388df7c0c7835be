"""The second paper's learners. Regressions are fitted to the 0/1 level, and rounded."""

import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from streamproc.jit import Array

LEARNERS = ("ols", "svr-linear", "svr-rbf", "svm-linear", "svm-rbf")
_COSTS = (0.1, 1.0, 10.0)


def tuned(name: str, features: Array, high: Array) -> Any:
    """An unfitted learner, whose cost C was chosen by cross-validation on this balanced sample."""
    if name == "ols":
        return LinearRegression()
    learner = {
        "svr-linear": LinearSVR(epsilon=0.1, random_state=0),
        "svr-rbf": SVR(epsilon=0.1),
        "svm-linear": LinearSVC(random_state=0),
        "svm-rbf": SVC(),
    }[name]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(learner, {"C": _COSTS}, scoring=_accuracy, cv=folds, refit=False, error_score="raise")
    return learner.set_params(**fit(search, features, high).best_params_)


def fit(learner: Any, features: Array, high: Array) -> Any:
    """The learner, fitted. One that stops short of converging is graded as it stands."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return learner.fit(features, high.astype(int))


def says_high(learner: Any, features: Array) -> Array:
    """The level that a fitted learner gives each row."""
    said: Array = learner.predict(features) >= 0.5
    return said


def _accuracy(learner: Any, features: Array, high: Array) -> float:
    return float((says_high(learner, features) == high).mean())

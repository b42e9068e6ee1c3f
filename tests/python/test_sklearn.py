"""The estimators for scikit-learn."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pytest
from samples import clicks
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from rondo.sklearn import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("ignore::rondo.RondoWarning")
CHECKS = [
    pytest.param(estimator, check, id=f"{type(estimator).__name__}-{check.func.__name__}")
    for kind in (Classifier, Regressor)
    for estimator, check in estimator_checks_generator(kind())
]


@pytest.mark.parametrize("estimator, check", CHECKS)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_pipeline_in_a_parallel_grid_search():
    log = clicks().assign(user_id=lambda rows: rows.user_id.astype(str))
    scaling = make_column_transformer((StandardScaler(), ["price"]), remainder="passthrough")
    grid = {"classifier__learning_rate": [0, 0.01]}
    search = GridSearchCV(make_pipeline(scaling, Classifier(threads=1)), grid, cv=2, n_jobs=2)
    X, y = log.drop(columns="click"), log.click.map({0: "no", 1: "yes"})
    search.fit(X, y)
    assert search.best_params_ == {"classifier__learning_rate": 0.01} and search.best_score_ > 0.72
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_probabilities_follow_the_order_of_many_classes():
    y = np.arange(2400) % 12 * 5
    X = y[:, None] + np.random.default_rng(0).normal(size=(2400, 3)) * 2
    assert Classifier().fit(X, y).score(X, y) > 0.85


def test_frames_keep_their_kinds_of_column_even_one_called_label():
    log = clicks().rename(columns={"city": "label"})
    X, y = (
        pl.from_pandas(log[["user_id", "label"]]),
        np.sin(log.user_id % 64) + (log.label == "Oslo"),
    )
    fitted = Regressor().fit(duckdb.from_arrow(X.to_arrow()), y)
    assert fitted.score(X, y) > 0.9
    with pytest.raises(ValueError, match="in fit it had"):
        fitted.predict(duckdb.from_arrow(X.to_arrow()).select("label, user_id"))

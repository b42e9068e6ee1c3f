"""Estimators for scikit-learn, which train with `rondo.ctr.train`.

X may be a data frame with numbers, text, times and gaps, so it needs no encoding or scaling. The
parameters are the keywords of `train`. Those that are None have the command's defaults.
"""

from typing import Any, Self, Unpack

import numpy as np
import pyarrow
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from rondo import _flags, ctr
from rondo._frames import is_pandas, to_column, to_stream
from rondo._keywords import declare, refuse_unknown
from rondo._types import Array

__all__ = ["Classifier", "Regressor"]

# An estimator names the label itself, and each fit is a run of its own. An attribute that is called
# `transform` would make scikit-learn take it for a transformer.
_LEFT_OUT = ("label_column", "model_output_dir", "resume", "overwrite", "warm_start", "transform")
_KEYWORDS = [name for name in _flags.CtrTrain.__annotations__ if name not in _LEFT_OUT]


def _column_of(values: Array) -> Any:
    """Objects, as a ColumnTransformer passes them on, are numbers unless some of them are text."""
    if values.dtype == object and not any(isinstance(value, str) for value in values):
        values = values.astype(float)
    return to_column(values)


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self, *, ranks: int = 1, verbose: bool = False, **flags: Unpack[_flags.CtrTrain]
    ) -> None:
        """`ranks`, `verbose` and the other parameters are those of `rondo.ctr.train`."""
        refuse_unknown(type(self).__name__, flags, _KEYWORDS)
        self.ranks = ranks
        self.verbose = verbose
        for name in _KEYWORDS:
            setattr(self, name, flags.get(name))

    declare(__init__, _flags.CtrTrain, _KEYWORDS, has_defaults=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _features(self, X: Any, is_fitting: bool) -> Any:
        """Returns X as an Arrow table, with the names that its columns had in `fit`."""
        names = None
        if is_pandas(X) or (hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")):
            validate_data(self, X, reset=is_fitting, skip_check_array=True)
            table = pyarrow.table(to_stream(X.reset_index(drop=True) if is_pandas(X) else X))
            if not all(name.isdigit() for name in table.column_names):
                names = table.column_names
        else:
            X = validate_data(self, X, reset=is_fitting, dtype=None, ensure_all_finite="allow-nan")
            table = pyarrow.table({f"x{i}": _column_of(values) for i, values in enumerate(X.T)})
        if is_fitting:
            self._has_names = names is not None
            self._names = names or [f"x{i}" for i in range(table.num_columns)]
        if self._has_names and names not in (None, self._names):
            raise ValueError(f"X has the columns {names}, but in fit it had {self._names}")
        return table.rename_columns(self._names)

    def _labels(self, X: Any, y: Any, dtype: Any) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
        check_consistent_length(X, y)
        if len(y) == 1:
            raise ValueError("there is nothing to learn from 1 sample")
        return np.asarray(y)

    def _train(self, table: Any, labels: Array, objective: str) -> None:
        label = "label"
        while label in map(str.lower, self._names):
            label += "_y"
        flags = {name: getattr(self, name) for name in _KEYWORDS}
        flags.update(label_column=label, objective=flags["objective"] or objective)
        self.model_ = ctr.train(
            table.append_column(label, [labels]), ranks=self.ranks, verbose=self.verbose, **flags
        )

    def _predict(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        return self.model_.predict(self._features(X, is_fitting=False))


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Predicts one of two or more classes. After `fit`, `model_` is the `rondo.ctr.Model`."""

    def fit(self, X: Any, y: Any) -> Self:
        if self.get_params()["objective"] is not None:
            raise ValueError("a Classifier's objective follows from its classes; leave it out")
        table = self._features(X, is_fitting=True)
        y = self._labels(table, y, dtype=None)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn")
        self._train(table, numbers, "binary" if len(self.classes_) == 2 else "multiclass")
        return self

    def predict_proba(self, X: Any) -> Array:
        """Returns a column of probabilities for each of `classes_`."""
        outputs = self._predict(X)
        if outputs.ndim == 1:
            return np.column_stack([1 - outputs, outputs])
        probabilities = np.zeros((len(outputs), len(self.classes_)), outputs.dtype)
        probabilities[:, [int(name.rpartition(":")[2]) for name in self.model_.outputs]] = outputs
        return probabilities

    def predict(self, X: Any) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts a quantity. After `fit`, `model_` is the `rondo.ctr.Model`."""

    def fit(self, X: Any, y: Any) -> Self:
        table = self._features(X, is_fitting=True)
        self._train(table, self._labels(table, y, dtype=np.float64), "regression")
        return self

    def predict(self, X: Any) -> Array:
        return self._predict(X)

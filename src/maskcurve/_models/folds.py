"""The result of scikit-learn's ``cross_validate``, as a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from maskcurve._types import Ints

_CALL = "cross_validate(..., return_estimator=True, return_indices=True)"


class Fold(NamedTuple):
    """A fitted model, and the rows that it is judged on and was fitted on. None is all of X."""

    estimator: Any
    test: Ints | None = None
    train: Ints | None = None


def read_folds(model: Any, n_rows: int) -> list[Fold]:
    if not isinstance(model, Mapping):
        return [Fold(model)]
    for key, option in (("estimator", "return_estimator"), ("indices", "return_indices")):
        if key not in model:
            raise ValueError(
                f"model is a dict with no {key!r}; pass the result of {_CALL}, which needs "
                f"{option}=True"
            )
    indices = model["indices"]
    splits = [[_positions(rows) for rows in indices[side]] for side in ("test", "train")]
    folds = list(map(Fold, model["estimator"], *splits, strict=True))
    used = np.unique(np.concatenate([rows for side in splits for rows in side]))
    # Splits that never leave a row out show how many rows there were; others only a least number.
    whole = all(len(test) + len(train) == len(used) for test, train in zip(*splits, strict=True))
    if used[-1] >= n_rows or (whole and len(used) == used[-1] + 1 != n_rows):
        raise ValueError(
            f"X has {n_rows:,} rows, but the folds were cut from {used[-1] + 1:,}; pass the X that "
            "cross_validate was given, whole and in the same order"
        )
    return [fold for fold in folds if fold.test is not None and len(fold.test)]


def are_crossed(folds: list[Fold], n_rows: int) -> bool:
    """Whether a row that one fold tests is among those that another was fitted on."""
    tested = np.zeros(n_rows, dtype=bool)
    for fold in folds:
        tested[fold.test] = True
    return len(folds) > 1 and any(tested[fold.train].any() for fold in folds)


def _positions(rows: Any) -> Ints:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp)

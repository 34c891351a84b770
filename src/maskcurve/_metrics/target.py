"""What a metric is measured against: y, the rows' weights and the chosen output."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._inputs.frames import is_frame, is_pandas
from maskcurve._inputs.options import is_integer, listed, nearest, plain
from maskcurve._inputs.rows import per_row
from maskcurve._inputs.table import Table, as_floats
from maskcurve._metrics.metric import Pick
from maskcurve._models.model import Model, is_text
from maskcurve._types import Array, Bools, Floats, Ints, Name

#: Another order of the classes is to be taken seriously if it gains this many standard errors.
_CLEARLY = 2.0


class Inputs(Protocol):
    """For a scorer that reads X: each estimator, its data, and which of the cells those are."""

    def of(self, cells: Cells) -> Iterator[tuple[Any, Any, Ints]]: ...

    def as_given(self) -> Iterator[tuple[Any, Any, Ints]]:
        """The whole estimators on X itself, before any preprocessing."""


@dataclass(frozen=True, eq=False)
class Target:
    """`y` is (n, T) or None. `sample_weight` is as it was given, or None."""

    model: Model
    inputs: Inputs
    n_rows: int
    y: Array | None
    sample_weight: Floats | None
    output: Any
    y_names: list[Name]
    y_is_pandas: bool

    @cached_property
    def weights(self) -> Floats:
        """They add up to one."""
        weights = np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight
        shares: Floats = weights / weights.sum()
        return shares

    @property
    def truth(self) -> Array:
        assert self.y is not None
        return self.y

    @property
    def has_records(self) -> bool:
        """Whether y is a structured array, as survival models take it."""
        return self.y is not None and self.y.dtype.names is not None

    @property
    def one_class_a_row(self) -> bool:
        """Whether y is a single column, or one-hot."""
        y = self.truth
        return y.shape[1] == 1 or bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())

    def output_index(self, n_outputs: int) -> int | None:
        """Where the chosen class or target is among a method's outputs."""
        classes = self.model.classes
        if self.output is None:
            return None
        if classes is not None and self.output in classes.tolist():
            if n_outputs != len(classes) and (n_outputs, len(classes)) != (1, 2):
                raise ValueError(
                    f"output picks a class, but this metric reads {n_outputs} outputs for "
                    f"{len(classes)} classes; use a metric of probabilities"
                )
            return int(classes.tolist().index(self.output))
        named = self.output in [*self.model.output_names, *self.y_names] and n_outputs > 1
        if named or not is_integer(self.output):
            index = self._index_by_name(n_outputs)
            if self.output in range(n_outputs) and index != self.output:
                raise ValueError(
                    f"output is {self.output}, which is the name of one target and the position "
                    "of another; name the columns of y with text"
                )
            return index
        if self.output >= n_outputs:
            raise ValueError(f"output is {self.output}, but the model has {n_outputs} outputs")
        return int(self.output)

    def _index_by_name(self, n_outputs: int) -> int:
        own = self.model.output_names
        names = own if self.output in own else self.y_names
        if len(names) != n_outputs:
            raise ValueError(
                f"output is {self.output!r}, but the model's {n_outputs} outputs have no names; "
                "pass y as a frame with a column for each, or give the output's position"
            )
        if self.output not in names:
            raise ValueError(f"no output is named {self.output!r}; {nearest(self.output, names)}")
        return names.index(self.output)

    def picked(self, n_outputs: int) -> Pick:
        sizes = list(map(len, self.model.final.classes_)) if self.model.several_targets else []
        if self.output is not None and n_outputs == sum(sizes):  # Each target's classes in turn.
            starts = np.cumsum([0, *sizes])[self.output_index(len(sizes)) :]
            return Pick(range(*starts[:2]))
        index = self.output_index(n_outputs)
        return Pick(None if n_outputs == 1 else index)

    @property
    def truth_as_predicted(self) -> Array:
        """y with its columns in the order of the model's outputs, if both have names."""
        own = self.model.output_names
        if own != self.y_names and set(own) == set(self.y_names):
            return self.truth[:, [self.y_names.index(name) for name in own]]
        return self.truth

    def matched_truth(self, n_outputs: int) -> Array:
        """y (n, T) with a column for each output that `picked` keeps."""
        y = self.truth_as_predicted
        index = None if self.model.classes is not None else self.output_index(n_outputs)
        if y.shape[1] != n_outputs and (index is None or y.shape[1] != 1):
            raise ValueError(
                f"y has {y.shape[1]} columns, but the model gives {n_outputs} outputs a row; "
                "pass a column for each, or pick one with output="
            )
        return y if index is None or y.shape[1] == 1 else y[:, [index]]

    def memberships(self, scores: Floats, metric: str) -> Bools:
        """Whether each row is of each class, shape (classes, n), for these scores (C, n)."""
        y, classes, n_outputs = self.truth, self.model.classes, len(scores)
        if y.shape[1] > 1:
            if y.shape[1] == n_outputs and self.one_class_a_row:
                return np.ascontiguousarray(y.T == 1)
            raise ValueError(
                f"metric {metric!r} needs one class a row, but y has {y.shape[1]} columns"
            )
        n_classes, own = max(2, n_outputs), self.model.output_names
        if classes is None and len(own) == n_classes and set(y.ravel().tolist()) <= set(own):
            classes = np.array(own)
        if assumed := classes is None:
            numbered = not is_text(y) and np.isin(y, range(n_classes)).all()
            classes = np.arange(n_classes) if numbered else np.unique(y)
            assumed = not (numbered and n_outputs == 1)  # One score for 0 and 1 is that of 1.
        assert classes is not None
        if len(classes) != n_classes:
            raise ValueError(
                f"metric {metric!r} needs a score for each class, but the model gives {n_outputs} "
                f"for the {len(classes)} classes {listed(classes)}"
            )
        memberships: Bools = classes[:, None] == y.T
        if assumed and not self.model.finds_outliers:
            _check_order(scores, memberships, classes, 0.0 if is_text(y) else _CLEARLY)
        return memberships


def _check_order(scores: Floats, memberships: Bools, classes: Array, margin: float) -> None:
    """A model with no `classes_` is taken to score them in sorted order, if its scores agree."""
    from scipy.optimize import linear_sum_assignment

    if len(scores) == 1:
        scores = np.vstack([np.median(scores) - scores, scores - np.median(scores)])
    top = scores.argmax(axis=0) == np.arange(len(scores))[:, None]
    counts = top.astype(np.float64) @ memberships.T
    best, as_sorted = counts[linear_sum_assignment(counts, maximize=True)].sum(), counts.trace()
    if best - as_sorted > margin * np.sqrt(best + as_sorted):
        raise ValueError(
            f"the model does not say which class each output stands for, and its outputs fit y "
            f"better in another order than {listed(classes)}; pass y as columns of 0 and 1 in the "
            "model's order, or for a single output as booleans"
        )


def read_target(
    model: Model, inputs: Inputs, table: Table, rows: Ints, y: Any, sample_weight: Any, output: Any
) -> Target:
    """For the `rows` of X that are judged. One that comes several times shares out its weight."""
    classes = None if model.classes is None else model.classes.tolist()
    names = list(y.columns) if is_frame(y) else [y.name] if hasattr(y, "name") else []
    in_pandas = is_pandas(y)
    if y is not None:
        y = per_row(y, "y", table)[rows]
        _check_labels(model, y)
    weights = None
    if sample_weight is not None:
        weights = as_floats(per_row(sample_weight, "sample_weight", table), "sample_weight")[rows]
        if weights.shape[1] > 1 or weights.min() < 0 or not weights.any():
            raise ValueError(
                "sample_weight must be one weight a row, none negative and not all zero"
            )
        weights = weights[:, 0].astype(np.float64)
    times = np.bincount(rows)[rows]
    if times.min() < times.max():
        weights = (1 if weights is None else weights) / times
    output = plain(output)
    of_several = len(names) > 1 and output in names
    if output is not None and classes is not None and not (output in classes or of_several):
        raise ValueError(
            f"output is {output!r}, which is no class of the model; {nearest(output, classes)}"
        )
    known = isinstance(output, str) or (is_integer(output) and output >= 0) or output in names
    if output is not None and classes is None and not known:
        raise ValueError(
            f"output must be the position or the name of one of the model's outputs; got {output!r}"
        )
    return Target(model, inputs, len(rows), y, weights, output, names, in_pandas)


def _check_labels(model: Model, y: Array) -> None:
    if model.finds_outliers and not set(y.ravel().tolist()) <= {-1, 1}:
        raise ValueError(
            f"the model gives -1 for an outlier and 1 for any other row, but y holds "
            f"{listed(np.unique(y))}; pass y in those terms, as np.where(is_outlier, -1, 1), or "
            "leave it out"
        )
    if model.classes is not None and y.shape[1] == 1:
        classes = model.classes.tolist()
        for label in set(y.ravel().tolist()) - set(classes):
            raise ValueError(
                f"y holds the label {label!r}, which the model does not know; "
                f"{nearest(label, classes)}"
            )

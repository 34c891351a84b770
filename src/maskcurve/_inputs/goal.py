"""What a metric is measured against: y, the rows' weights and the chosen output."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from maskcurve._core.metric import View
from maskcurve._inputs.model import Model, is_text
from maskcurve._inputs.options import is_integer, listed, nearest, plain
from maskcurve._inputs.table import as_floats, per_row
from maskcurve._types import Array, Bools, Floats


def unchanged(outputs: Floats) -> Floats:
    return outputs


def _one_output(outputs: Floats, index: int) -> Floats:
    return np.ascontiguousarray(outputs[:, index : index + 1])


@dataclass(frozen=True, eq=False)
class Goal:
    """`y` is (n, T) or None. `sample_weight` is as it was given, or None."""

    model: Model
    n_rows: int
    y: Array | None
    sample_weight: Floats | None
    output: Any

    @cached_property
    def weights(self) -> Floats:
        """They add up to one."""
        weights = np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight
        shares: Floats = weights / weights.sum()
        return shares

    @property
    def targets(self) -> Array:
        assert self.y is not None
        return self.y

    @property
    def one_class_a_row(self) -> bool:
        """Whether y is a single column, or one-hot."""
        y = self.targets
        return y.shape[1] == 1 or bool(np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all())

    def output_index(self, n_outputs: int) -> int | None:
        """Where the chosen class or target is among a method's outputs."""
        classes = self.model.classes
        if self.output is None:
            return None
        if classes is not None:
            if n_outputs != len(classes) and (n_outputs, len(classes)) != (1, 2):
                raise ValueError(
                    f"output picks a class, but this metric reads {n_outputs} outputs for "
                    f"{len(classes)} classes; use a metric of probabilities"
                )
            return int(classes.tolist().index(self.output))
        if self.output >= n_outputs:
            raise ValueError(f"output is {self.output}, but the model has {n_outputs} outputs")
        return int(self.output)

    def picked(self, n_outputs: int) -> View:
        index = self.output_index(n_outputs)
        return unchanged if index is None or n_outputs == 1 else partial(_one_output, index=index)

    def matched_targets(self, n_outputs: int) -> Array:
        """y (n, T) with a column for each output that `picked` keeps."""
        y = self.targets
        index = None if self.model.classes is not None else self.output_index(n_outputs)
        if y.shape[1] != n_outputs and (index is None or y.shape[1] != 1):
            raise ValueError(
                f"y has {y.shape[1]} columns, but the model gives {n_outputs} outputs a row; "
                "pass a column for each, or pick one with output="
            )
        return y if index is None or y.shape[1] == 1 else y[:, [index]]

    def memberships(self, n_outputs: int, metric: str) -> Bools:
        """Whether each row is of each class, shape (classes, n), for scores of `n_outputs`."""
        y, classes, n_classes = self.targets, self.model.classes, max(2, n_outputs)
        if y.shape[1] > 1:
            if y.shape[1] == n_outputs and self.one_class_a_row:
                return np.ascontiguousarray(y.T == 1)
            raise ValueError(
                f"metric {metric!r} needs one class a row, but y has {y.shape[1]} columns"
            )
        if classes is None:
            numbered = not is_text(y) and np.isin(y, range(n_classes)).all()
            classes = np.arange(n_classes) if numbered else np.unique(y)
        if len(classes) != n_classes:
            raise ValueError(
                f"metric {metric!r} needs a score for each class, but the model gives {n_outputs} "
                f"for the {len(classes)} classes {listed(classes)}"
            )
        memberships: Bools = classes[:, None] == y.T
        return memberships


def read_goal(model: Model, n_rows: int, y: Any, sample_weight: Any, output: Any) -> Goal:
    classes = None if model.classes is None else model.classes.tolist()
    if y is not None:
        y = per_row(y, "y", n_rows)
        if classes is not None and y.shape[1] == 1:
            for label in set(y.ravel().tolist()) - set(classes):
                raise ValueError(
                    f"y holds the label {label!r}, which the model does not know; "
                    f"{nearest(label, classes)}"
                )
    if sample_weight is not None:
        weights = as_floats(per_row(sample_weight, "sample_weight", n_rows), "sample_weight")
        if weights.shape[1] > 1 or weights.min() < 0 or not weights.any():
            raise ValueError(
                "sample_weight must be one weight a row, none negative and not all zero"
            )
        sample_weight = weights[:, 0].astype(np.float64)
    output = plain(output)
    if output is not None and classes is not None and output not in classes:
        raise ValueError(
            f"output is {output!r}, which is no class of the model; {nearest(output, classes)}"
        )
    if output is not None and classes is None and not (is_integer(output) and output >= 0):
        raise ValueError(
            f"output must be the position of one of the model's outputs; got {output!r}"
        )
    return Goal(model, n_rows, y, sample_weight, output)

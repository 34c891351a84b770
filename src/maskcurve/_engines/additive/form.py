"""A model as a sum over columns, and what finishes it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maskcurve._engines.heads import Head, identity
from maskcurve._types import Floats


class Affine(NamedTuple):
    """``x @ matrix + offset``. The matrix is dense, or a SciPy sparse array."""

    matrix: Any
    offset: Floats

    @property
    def dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    def then(self, other: "Affine") -> "Affine":
        return Affine(self.matrix @ other.matrix, self.offset @ other.matrix + other.offset)


@dataclass(frozen=True, eq=False)
class Form:
    """For a row x, and ``u = x - origin``, the H sums are

        ``u @ weights + bias + curvature * (u @ u)``

    with `weights` (p, H). If there is an `energy`, the last is instead the sum of the squares of
    that map of x. Their exponentials are taken if `exponential`. Then `body`, which may overwrite
    its input (V, H, n), gives the raw scores that `heads` read.

    `doubts` says that the body gives NaN for rows that only the model can settle. `cost` is about
    how many nanoseconds the model itself spends on a row for each weight.
    """

    weights: Floats
    bias: Floats
    heads: dict[str, Head]
    body: Head = identity
    curvature: Floats | None = None
    origin: Floats | None = None
    energy: Affine | None = None
    exponential: bool = False
    doubts: bool = False
    cost: float = 0.04

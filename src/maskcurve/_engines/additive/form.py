"""A model as a sum over columns, and what finishes it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maskcurve._engines.heads import Head, identity
from maskcurve._types import Floats


@dataclass(frozen=True, eq=False)
class Affine:
    """``x @ matrix + offset``. The matrix is dense, or a SciPy sparse array."""

    matrix: Any
    offset: Floats

    @property
    def dense(self) -> bool:
        return isinstance(self.matrix, np.ndarray)

    def __call__(self, sums: Floats) -> Floats:
        """Apply it along the middle axis of (V, H, n)."""
        scores: Floats = self.matrix.T @ sums
        scores += self.offset[:, None]
        return scores


@dataclass(frozen=True, eq=False)
class Form:
    """For a row x, and ``u = (x - origin) * scale``, the H sums are

        ``u @ weights + bias + curvature * (u @ u)``

    Attributes
    ----------
    weights, bias : shapes (p, H) and (H,)
    heads : dict of method to head
    body : function
        Makes the raw scores that the heads read of the sums (V, H, n), which it may overwrite.
    curvature : shape (H,), optional
    exponential : bool
        The body is given the sums' exponentials.
    readout : Affine, optional
        The body is just this map, of shape (H, C). Kernels can then apply it as they go.
    widest : int
        The most numbers that the body holds for a row, if that is more than H.
    defers : bool
        The body or a head gives NaN for rows that only the model can settle.
    """

    weights: Floats
    bias: Floats
    heads: dict[str, Head]
    body: Head = identity
    curvature: Floats | None = None
    origin: Floats | None = None
    scale: Floats | None = None
    exponential: bool = False
    readout: Affine | None = None
    widest: int = 0
    defers: bool = False

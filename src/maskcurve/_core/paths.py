"""From an order to its sets, its curve and its area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve import kernels
from maskcurve._core.batch import ZonePaths
from maskcurve._core.layout import Layout
from maskcurve._core.orders import completed
from maskcurve._core.sets import all_zones, prefix_sets
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints, Sets

DIRECTIONS = ("deletion", "insertion")
AREAS = ("trapezoid", "mean", "width")


@dataclass(frozen=True, eq=False)
class Paths:
    """An order is a path through sets of *chosen* zones: masked ones, or restored ones.

    Engines see every path as one that masks more and more, so they get an insertion from its end.
    """

    layout: Layout
    direction: str
    area: str

    @property
    def inserts(self) -> bool:
        return self.direction == "insertion"

    @cached_property
    def _everything(self) -> Sets:
        return all_zones(self.layout.n_zones)

    def masked(self, chosen: Sets) -> Sets:
        return chosen ^ self._everything if self.inserts else chosen

    def sets(self, orders: Ints) -> Sets:
        """The k + 1 masked sets along each order, smallest first: shape (R, k + 1, words)."""
        return self.as_masked(self.masked(prefix_sets(orders, self.layout.n_zones)))

    def as_masked[T: (Ints, Floats, Sets)](self, along: T) -> T:
        """Turn the second axis from the order of choosing to that of masking, or back."""
        return along[:, ::-1] if self.inserts else along

    def for_engines(self, orders: Ints) -> ZonePaths:
        """Orders (R, m, k) as paths through the same sets as `sets` gives."""
        if not self.inserts:
            return ZonePaths(np.require(orders, np.intp, ["C", "W"]))
        n_zones, (n_orders, m, depth) = self.layout.n_zones, orders.shape
        whole = completed(orders.reshape(-1, depth), n_zones)[:, ::-1]
        paths = np.array(whole, dtype=np.intp, order="C").reshape(n_orders, m, n_zones)
        return ZonePaths(paths, n_zones - depth)

    def curves_of_scores(self, scores: Floats) -> Floats:
        """From the scores (R, k + 1, ...) of the sets along each order, to curves (R, k, ...)."""
        return scores[:, -1:] - scores[:, -2::-1] if self.inserts else scores[:, 1:]

    def curves_of_steps(self, steps: Floats) -> Floats:
        """From the steps (R, k, ...) between those sets, to curves."""
        steps = self.as_masked(steps)
        curves = np.empty(steps.shape)
        shape = *steps.shape[:2], -1
        _accumulate(np.ascontiguousarray(steps).reshape(shape), curves.reshape(shape))
        return curves

    def weights(self, depth: int) -> Floats:
        """What each point weighs in an area that does not depend on widths."""
        if self.area != "trapezoid":
            return np.full(depth, 1 / depth)
        weights = np.ones(depth)
        weights[0] -= 0.5 * (depth > 1)
        weights[-1] -= 0.5 * (depth > 1)
        return weights

    def covered(self, orders: Ints) -> Floats:
        """The share of the zoned columns that the first 0, 1, ..., k zones of each order hold."""
        atoms = self.layout.atoms
        sizes = atoms.columns.sizes
        out = np.zeros((len(orders), orders.shape[1] + 1))
        _cover(np.array(orders, dtype=np.intp, order="C"), *atoms.of_zone, sizes, out)
        shares: Floats = out / sizes.sum()
        return shares

    def shares(self, orders: Ints) -> Floats:
        """The share of the zoned columns masked, or restored, at each step of whole orders."""
        if self.inserts:
            return 1 - self.covered(orders[:, ::-1])[:, ::-1]
        return self.covered(orders)

    def worth(self, orders: Ints) -> Floats:
        """What a rise of the curve at each step adds to the area, shape (R, k) or (1, k)."""
        if self.area != "width":
            return np.cumsum(self.weights(orders.shape[1])[::-1])[None, ::-1]
        shares = self.shares(orders)
        return width_ahead(shares[:, :-1], shares[:, 1:])

    def areas(self, orders: Ints, curves: Floats) -> Floats:
        """Shape (R,). One order (1, k) may stand for all the curves."""
        if self.area == "trapezoid":
            areas: Floats = np.empty(len(curves))
            kernels.auc(np.ascontiguousarray(curves), areas)
        elif self.area == "mean":
            areas = curves.mean(axis=1)
        else:
            areas = (np.diff(curves, prepend=0) * self.worth(orders)).sum(axis=1)
        return areas


def width_ahead(before: Floats, after: Floats) -> Floats:
    """From the middle of a step, between two shares of the columns, to the end of the curve."""
    return 1 - (before + after) / 2


@kernel
def _accumulate(steps: Floats, out: Floats) -> None:
    """As ``cumsum(axis=1)``, which is several times slower on short rows."""
    for r in range(steps.shape[0]):
        for i in range(steps.shape[2]):
            total = 0.0
            for j in range(steps.shape[1]):
                total += steps[r, j, i]
                out[r, j, i] = total


@kernel
def _cover(orders: Ints, starts: Ints, atoms: Ints, sizes: Ints, out: Floats) -> None:
    seen_in = np.full(len(sizes), -1)
    for r in range(len(orders)):
        total = 0
        for j in range(orders.shape[1]):
            for a in range(starts[orders[r, j]], starts[orders[r, j] + 1]):
                total += sizes[atoms[a]] * (seen_in[atoms[a]] != r)
                seen_in[atoms[a]] = r
            out[r, j + 1] = total

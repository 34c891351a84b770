"""From an order to its sets, its curve and its area."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve import kernels
from maskcurve._core.layout import Layout
from maskcurve._core.sets import all_zones, prefix_sets
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints, Sets

DIRECTIONS = ("deletion", "insertion")
AREAS = ("trapezoid", "mean", "width")


@dataclass(frozen=True, eq=False)
class Paths:
    """An order is a path through sets of *chosen* zones: masked ones, or restored ones."""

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
        """The sets to score for these chosen zones. `points` reads their scores."""
        if not self.inserts:
            return chosen
        # Reversed, so that each set still adds to the one before it, which engines profit from.
        return np.concatenate([chosen[::-1] ^ self._everything, self._everything])

    def points(self, scores: Floats) -> Floats:
        """The height of the curve at each chosen set, along the first axis."""
        return scores[-1] - scores[-2::-1] if self.inserts else scores

    def chosen(self, orders: Ints) -> Sets:
        """Every prefix of every order, shape (R * k, words)."""
        sets = prefix_sets(orders, self.layout.n_zones)
        return sets.reshape(-1, sets.shape[2])

    def sets(self, orders: Ints) -> Sets:
        return self.masked(self.chosen(orders))

    def curves(self, orders: Ints, scores: Floats) -> Floats:
        """Shape (R, k), from the scores of ``sets(orders)``."""
        return self.points(scores).reshape(orders.shape)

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

    def steps(self, orders: Ints, curves: Floats) -> Floats:
        """What each step of each order adds to its area, shape (R, k)."""
        if self.area != "width":
            return curves * self.weights(curves.shape[1])
        heights = np.pad(curves, ((0, 0), (1, 0)))
        return slab(np.diff(self.shares(orders)), heights[:, :-1], curves)

    def areas(self, orders: Ints, curves: Floats) -> Floats:
        """Shape (R,). One order (1, k) may stand for all the curves."""
        if self.area != "trapezoid":
            areas: Floats = self.steps(orders, curves).sum(axis=1)
            return areas
        out = np.empty(len(curves))
        kernels.auc(np.ascontiguousarray(curves), out)
        return out


def slab(width: Floats, left: Floats, right: Floats) -> Floats:
    """The area of one trapezoid."""
    return width * (left + right) / 2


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

"""A search for the best and the worst order, where the lattice is too large to hold.

It runs several searches side by side, each with its own curves: one for each row of X, say.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maskcurve._core.paths import Paths
from maskcurve._core.sets import all_zones, prefix_sets, sets_of
from maskcurve._core.spans import spans
from maskcurve._types import Floats, Ints, Sets

#: A greedy pass re-scores the remaining zones this often at most, so its cost is linear in them.
_ROUNDS = 32
_SWAP_PASSES = 6


@dataclass(frozen=True, eq=False)
class Search:
    """``rises(sets, before, after)`` says how far the curve rises between pairs of chosen sets.

    The sets have shape (searches, m, words), each pair is two positions among the m, and the answer
    has shape (searches, pairs).
    """

    paths: Paths
    depth: int
    n_searches: int
    rises: Callable[[Sets, Ints, Ints], Floats]

    def run(self, sign: int) -> tuple[Ints, Floats]:
        """For each search, the order with the largest area found (sign 1) or the smallest (-1)."""
        orders = self._greedy(sign, backward=False)[:, : self.depth]
        steps = sign * self._steps(orders)
        if self.depth == self.paths.layout.n_zones:
            # Zones that only matter together hide from a forward pass, but not from a backward one.
            other = self._greedy(sign, backward=True)[:, ::-1]
            other_steps = sign * self._steps(other)
            better = (other_steps.sum(axis=1) > steps.sum(axis=1))[:, None]
            orders, steps = np.where(better, other, orders), np.where(better, other_steps, steps)
        for turn in range(_SWAP_PASSES):
            self._swap_neighbours(orders, steps, sign, np.arange(turn % 2, self.depth - 1, 2))
        return orders, sign * steps.sum(axis=1)

    def _steps(self, orders: Ints) -> Floats:
        """What each step of each order adds to its area."""
        chosen, before = prefix_sets(orders, self.paths.layout.n_zones), np.arange(self.depth)
        return self.rises(chosen, before, before + 1) * self.paths.worth(orders)

    def _greedy(self, sign: int, backward: bool) -> Ints:
        """Add the most useful zones first, or going backward take the least useful away first."""
        layout = self.paths.layout
        n_zones = layout.n_zones
        alone = sets_of(np.arange(n_zones)[:, None], n_zones)
        widths = layout.zones.sizes if self.paths.area == "width" else np.ones(n_zones)
        orders = np.tile(np.arange(n_zones), (self.n_searches, 1))
        start = all_zones(n_zones) * np.uint64(backward)
        current = np.tile(start, (self.n_searches, 1, 1))
        for settled in spans(range(self.depth), -(-self.depth // _ROUNDS)):
            rest = orders[:, settled.start :]
            sets = np.concatenate([current, current ^ alone[rest]], axis=1)
            others = np.arange(1, sets.shape[1])
            here = np.zeros_like(others)
            rises = -self.rises(sets, others, here) if backward else self.rises(sets, here, others)
            gain = sign * rises / widths[rest]
            rest[:] = np.take_along_axis(rest, np.argsort(-gain, axis=1, kind="stable"), axis=1)
            current ^= np.bitwise_or.reduce(alone[rest[:, : len(settled)]], axis=1, keepdims=True)
        return orders

    def _swap_neighbours(self, orders: Ints, steps: Floats, sign: int, left: Ints) -> None:
        """Keep each swap that helps. A swap changes only its own two steps, so all go at once."""
        right = left + 1
        swapped = orders.copy()
        swapped[:, left], swapped[:, right] = orders[:, right], orders[:, left]
        new = sign * self._steps(swapped)
        keep = np.zeros(orders.shape, dtype=bool)
        helps = new[:, left] + new[:, right] > steps[:, left] + steps[:, right]
        keep[:, left] = keep[:, right] = helps
        orders[keep], steps[keep] = swapped[keep], new[keep]

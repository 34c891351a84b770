"""The orders of a null, made a block at a time. Blocks of any size give the same orders."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve._core.spans import spans
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Orders:
    """`count` orders of `depth` zones: the `given` ones, random ones from `seed`, or every one."""

    n_zones: int
    depth: int
    count: int
    seed: int | None = None
    given: Ints | None = None

    @property
    def enumerated(self) -> bool:
        return self.seed is None and self.given is None

    def blocks(self, size: int) -> Iterator[Ints]:
        small = 0 < self.count <= size
        return iter(self._all_at_once) if small else self._drawn(size)

    @cached_property
    def _all_at_once(self) -> list[Ints]:
        return list(self._drawn(self.count))

    def _drawn(self, size: int) -> Iterator[Ints]:
        rng = None if self.seed is None else np.random.default_rng(self.seed)
        for block in spans(range(self.count), size):
            if self.given is not None:
                yield self.given[block.start : block.stop, : self.depth]
                continue
            picks = self._picks(block) if rng is None else rng.random((len(block), self.depth))
            orders = np.empty(picks.shape, dtype=np.intp)
            _deal(picks, np.arange(self.n_zones), orders)
            yield orders

    def _picks(self, block: range) -> Floats:
        """The picks that deal the block's orders: the digits of their numbers, as fractions."""
        choices = np.arange(self.n_zones, self.n_zones - self.depth, -1)
        digits = np.unravel_index(np.arange(block.start, block.stop), tuple(choices))
        picks: Floats = (np.column_stack(digits) + 0.5) / choices
        return picks


@kernel
def _deal(picks: Floats, pool: Ints, out: Ints) -> None:
    """The first steps of a Fisher-Yates shuffle, undone after each order so that it costs k."""
    depth = picks.shape[1]
    for r in range(len(picks)):
        for j in range(depth):
            other = j + int(picks[r, j] * (len(pool) - j))
            out[r, j] = pool[other]
            pool[other] = pool[j]
        for j in range(depth):
            pool[out[r, j]] = out[r, j]


def count_orders(n_zones: int, depth: int, cap: int) -> int:
    """How many orders there are, or any number above `cap` if there are more."""
    return math.perm(n_zones, min(depth, cap.bit_length() + 1))


def count_sets(n_zones: int, depth: int, cap: int) -> int:
    """How many distinct prefixes, of 1 to `depth` zones, there can be among `cap` orders."""
    total = 0
    for size in range(1, depth + 1):
        fewer = min(size, n_zones - size)
        total += cap if fewer > cap.bit_length() else min(math.comb(n_zones, fewer), cap)
    return total


def completed(orders: Ints, n_zones: int) -> Ints:
    """Orders (R, k) with the zones that they leave out put after them."""
    if orders.shape[1] == n_zones:
        return orders
    left_out = np.ones((len(orders), n_zones), dtype=bool)
    np.put_along_axis(left_out, orders, False, axis=1)
    return np.hstack([orders, np.nonzero(left_out)[1].reshape(len(orders), -1)])

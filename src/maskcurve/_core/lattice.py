"""Every order at once: an area is a sum along a path through the lattice of sets.

Level k lists the sets of k zones in colexicographic order, so a set's row follows from its members.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve._core.orders import count_sets
from maskcurve._core.paths import Paths, slab
from maskcurve._core.sets import n_words, no_zones, sets_of
from maskcurve._core.variants import spans
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints, Sets

MAX_SETS = 2**20
#: Half-paths that an exact null may sort: 14 zones have 35 million.
MAX_HALF_PATHS = 50_000_000


def fits(n_zones: int, depth: int, max_sets: int = MAX_SETS) -> bool:
    """Whether the lattice is small enough to hold."""
    n_sets = count_sets(n_zones, depth, max_sets + 1)
    return n_sets <= max_sets and n_sets * n_words(n_zones) <= 8 * MAX_SETS


def countable(n_zones: int, depth: int) -> bool:
    """Whether `Lattice.tally` can count every order."""
    if not fits(n_zones, depth):
        return False
    return _half_paths(n_zones, depth, _middle(n_zones, depth)) <= MAX_HALF_PATHS


def _half_paths(n_zones: int, depth: int, middle: int) -> int:
    onward = math.perm(n_zones - middle, depth - middle)
    return math.comb(n_zones, middle) * (math.factorial(middle) + onward)


def _middle(n_zones: int, depth: int) -> int:
    return min(range(1, depth + 1), key=lambda middle: _half_paths(n_zones, depth, middle))


@dataclass(frozen=True, eq=False)
class Level:
    """The sets of one size. ``parents[s, j]`` is the row of set s without ``members[s, j]``."""

    members: Ints
    parents: Ints
    sets: Sets


@dataclass(frozen=True, eq=False)
class Lattice:
    paths: Paths
    depth: int

    @cached_property
    def levels(self) -> list[Level]:
        """For sizes 1 to `depth`."""
        n_zones = self.paths.layout.n_zones
        nothing = np.empty((1, 0), dtype=np.int32)
        levels = [Level(nothing, nothing, no_zones(n_zones))]
        for size in range(1, self.depth + 1):
            # A set is its top zone joined to one of the leading sets of the level below.
            below, tops = levels[-1], np.arange(size - 1, n_zones, dtype=np.int32)
            counts = np.array([math.comb(top, size - 1) for top in tops], dtype=np.int32)
            top = np.repeat(tops, counts)
            rest = np.arange(len(top)) - np.repeat(np.cumsum(counts) - counts, counts)
            parents = np.empty((len(top), size), dtype=np.int32)
            parents[:, :-1] = below.parents[rest] + np.repeat(counts, counts)[:, None]
            parents[:, -1] = rest
            members = np.column_stack([below.members[rest], top])
            levels.append(
                Level(members, parents, below.sets[rest] | sets_of(top[:, None], n_zones))
            )
        return levels[1:]

    @cached_property
    def chosen(self) -> Sets:
        """Every set, level by level. The methods below take the point of each."""
        return np.concatenate([level.sets for level in self.levels])

    def _by_level(self, points: Floats) -> list[Floats]:
        return np.split(points, np.cumsum([len(level.sets) for level in self.levels])[:-1])

    def _steps(self, points: Floats) -> Iterator[Floats]:
        """Level by level, what the step from each parent adds to the area."""
        heights = self._by_level(points)
        if self.paths.area != "width":
            weights = self.paths.weights(self.depth)
            for level, height, weight in zip(self.levels, heights, weights, strict=True):
                yield np.broadcast_to(weight * height[:, None], level.parents.shape)
            return
        shares = [np.zeros(1)] + [self.paths.covered(each.members)[:, -1] for each in self.levels]
        if self.paths.inserts:  # The complements of a level are the opposite level, reversed.
            shares = [1 - share[::-1] for share in reversed(shares)]
        heights = [np.zeros(1), *heights]
        for k, level in enumerate(self.levels):
            width = shares[k + 1][:, None] - shares[k][level.parents]
            yield slab(width, heights[k][level.parents], heights[k + 1][:, None])

    def moments(self, points: Floats) -> tuple[float, float]:
        """The mean and standard deviation of the area over every order."""
        mean: Floats = np.zeros(1)
        variance: Floats = np.zeros(1)
        for level, steps in zip(self.levels, self._steps(points), strict=True):
            arriving = mean[level.parents] + steps
            mean = arriving.mean(axis=1)
            variance = variance[level.parents].mean(axis=1) + arriving.var(axis=1)
        return float(mean.mean()), float(np.sqrt(variance.mean() + mean.var()))

    def best_order(self, points: Floats) -> Ints:
        """The order with the largest area. Negate the points for the smallest."""
        best: Floats = np.zeros(1)
        last_steps = []
        for level, steps in zip(self.levels, self._steps(points), strict=True):
            arriving = best[level.parents] + steps
            last_steps.append(arriving.argmax(axis=1))
            best = arriving[np.arange(len(arriving)), last_steps[-1]]
        row, order = int(best.argmax()), []
        for level, last in zip(reversed(self.levels), reversed(last_steps), strict=True):
            order.append(level.members[row, last[row]])
            row = level.parents[row, last[row]]
        return np.array(order[::-1], dtype=np.intp)

    def row_bounds(self, points: Floats) -> tuple[Floats, Floats]:
        """For points (sets, n), each row's smallest and largest mean along a path."""
        bounds = np.zeros((1, 2, points.shape[1]))
        for level, heights in zip(self.levels, self._by_level(points), strict=True):
            reached = np.empty((len(heights), 2, points.shape[1]))
            _extend_bounds(bounds, level.parents, np.ascontiguousarray(heights), reached)
            bounds = reached
        return bounds[:, 0].min(axis=0) / self.depth, bounds[:, 1].max(axis=0) / self.depth

    def tally(self, points: Floats, areas: Floats, tolerances: Floats) -> Ints:
        """For each area, how many orders fall below and above it, shape (len(areas), 2).

        Every order passes through one set of the middle level. Sorting the half-paths on either
        side of that set counts all their pairings in one sweep.
        """
        middle = _middle(self.paths.layout.n_zones, self.depth)
        inward = [
            _Links(level.parents, steps)
            for level, steps in zip(self.levels, self._steps(points), strict=True)
        ]
        outward = [links.reversed() for links in inward[: middle - 1 : -1]]
        before, after = _HalfPaths(inward[:middle], 1), _HalfPaths(outward, len(inward[-1].ends))
        counts = np.zeros((len(areas), 2), dtype=np.int64)
        size = max(1, 2**18 // (before.width + after.width))
        for rows in spans(range(len(inward[middle - 1].ends)), size):
            first, second = before.sorted(rows), after.sorted(rows)
            _count_pairs(first, second, areas - tolerances, areas + tolerances, counts)
        return counts


@dataclass(frozen=True, eq=False)
class _Links:
    """For each set of a level, its neighbours in an adjacent level and the step to each."""

    ends: Ints
    steps: Floats

    def reversed(self) -> "_Links":
        order = np.argsort(self.ends.ravel(), kind="stable").reshape(self.ends.max() + 1, -1)
        return _Links(order // self.ends.shape[1], self.steps.ravel()[order])

    def extend(self, sums: Floats, rows: slice) -> Floats:
        longer: Floats = sums[self.ends[rows]] + self.steps[rows, :, None]
        return longer.reshape(len(longer), -1)


class _HalfPaths:
    """The sums along all paths over a chain of links. Its last level is made in parts."""

    def __init__(self, chain: list[_Links], n_origins: int) -> None:
        self._sums: Floats = np.zeros((n_origins, 1))
        for links in chain[:-1]:
            self._sums = links.extend(self._sums, slice(None))
        self._last = chain[-1] if chain else None
        self.width = math.prod(links.ends.shape[1] for links in chain)

    def sorted(self, rows: range) -> Floats:
        part = slice(rows.start, rows.stop)
        sums = self._sums[part] if self._last is None else self._last.extend(self._sums, part)
        sums.sort(axis=1)
        return sums


@kernel
def _count_pairs(first: Floats, second: Floats, low: Floats, high: Floats, counts: Ints) -> None:
    width = second.shape[1]
    for a in range(len(low)):
        below = above = 0
        for row in range(len(first)):
            n_below = n_not_above = width
            for value in first[row]:
                while n_below > 0 and value + second[row, n_below - 1] >= low[a]:
                    n_below -= 1
                while n_not_above > 0 and value + second[row, n_not_above - 1] > high[a]:
                    n_not_above -= 1
                below += n_below
                above += width - n_not_above
        counts[a, 0] += below
        counts[a, 1] += above


@kernel
def _extend_bounds(bounds: Floats, parents: Ints, heights: Floats, out: Floats) -> None:
    n = heights.shape[1]
    for s in range(len(parents)):
        low, high, height = out[s, 0], out[s, 1], heights[s]
        for i in range(n):
            low[i], high[i] = np.inf, -np.inf
        for parent in parents[s]:
            lower, higher = bounds[parent, 0], bounds[parent, 1]
            for i in range(n):
                low[i] = min(low[i], lower[i] + height[i])
            for i in range(n):
                high[i] = max(high[i], higher[i] + height[i])

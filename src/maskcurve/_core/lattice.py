"""Every order at once: an area is a sum along a path through the lattice of sets.

Level k lists the sets of k zones in colexicographic order, so a set's row follows from its members.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maskcurve._core.orders import count_sets
from maskcurve._core.paths import Paths, width_ahead
from maskcurve._core.sets import n_words, no_zones, sets_of
from maskcurve._core.spans import spans
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints, Sets

MAX_SETS = 2**20
#: Half-paths that an exact null may sort: 14 zones have 35 million.
MAX_HALF_PATHS = 50_000_000
_SORTED_AT_ONCE = 2**18

#: For level k, how far the curve rises on the way from each parent: the shape of its `parents`.
type Rises = Callable[[int], Floats]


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
        """Every set, level by level, from the empty one on."""
        empty = no_zones(self.paths.layout.n_zones)
        return np.concatenate([empty, *(level.sets for level in self.levels)])

    @cached_property
    def starts(self) -> list[int]:
        """Where the sets of 0, 1, ... zones start in `chosen`, and where the last end."""
        return [0, *np.cumsum([1, *(len(level.sets) for level in self.levels)]).tolist()]

    def edges(self, k: int) -> tuple[Ints, Ints]:
        """The places in `chosen` of level k's parents (sets, k + 1), and of its sets (sets, 1)."""
        own = np.arange(self.starts[k + 1], self.starts[k + 2], dtype=np.int32)
        return self.levels[k].parents + self.starts[k], own[:, None]

    def curves(self, orders: Ints, rises: Rises) -> Floats:
        """Shape (R, depth)."""
        sizes = range(1, self.depth + 1)
        choices = [[math.comb(z, k) for k in sizes] for z in range(self.paths.layout.n_zones)]
        rows, places = _edges_along(np.require(orders, np.intp, ["C", "W"]), np.array(choices))
        steps = [rises(k)[rows[k], places[k]] for k in range(self.depth)]
        return np.column_stack(steps).cumsum(axis=1)

    def _steps(self, rises: Rises) -> Iterator[Floats]:
        """Level by level, what the step from each parent adds to the area."""
        if self.paths.area != "width":
            (worth,) = self.paths.worth(np.arange(self.depth)[None])
            yield from (worth[k] * rises(k) for k in range(self.depth))
            return
        shares = [np.zeros(1)] + [self.paths.covered(each.members)[:, -1] for each in self.levels]
        if self.paths.inserts:  # The complements of a level are the opposite level, reversed.
            shares = [1 - share[::-1] for share in reversed(shares)]
        for k, level in enumerate(self.levels):
            yield rises(k) * width_ahead(shares[k][level.parents], shares[k + 1][:, None])

    def moments(self, rises: Rises) -> tuple[float, float]:
        """The mean and standard deviation of the area over every order."""
        mean: Floats = np.zeros(1)
        variance: Floats = np.zeros(1)
        for level, steps in zip(self.levels, self._steps(rises), strict=True):
            arriving = mean[level.parents] + steps
            mean = arriving.mean(axis=1)
            variance = variance[level.parents].mean(axis=1) + arriving.var(axis=1)
        return float(mean.mean()), float(np.sqrt(variance.mean() + mean.var()))

    def extreme_orders(self, rises: Rises) -> Ints:
        """The orders (2, depth) with the largest area and with the smallest."""
        reached: list[Floats] = [np.zeros(1), np.zeros(1)]
        last_steps: list[list[Ints]] = [[], []]
        for level, steps in zip(self.levels, self._steps(rises), strict=True):
            for side, sign in enumerate((1, -1)):
                reached[side], last = _best_arrivals(reached[side], level.parents, steps, sign)
                last_steps[side].append(last)
        orders = np.empty((2, self.depth), dtype=np.intp)
        for side, order in enumerate(orders):
            row = int(reached[side].argmax())
            for k in reversed(range(self.depth)):
                level, last = self.levels[k], last_steps[side][k][row]
                order[k], row = level.members[row, last], level.parents[row, last]
        return orders

    def row_bounds(self, values: Floats, stepwise: bool) -> tuple[Floats, Floats]:
        """Each row's least and greatest mean height along a path.

        `values` (sets, C, n) are the heights of `chosen`, or if `stepwise` their outputs.
        """
        bounds = np.zeros((1, 2, values.shape[2]))
        for k, level in enumerate(self.levels):
            below, own = np.split(values[self.starts[k] : self.starts[k + 2]], [len(bounds)])
            reached = np.empty((len(own), 2, values.shape[2]))
            # A step raises every point from there on.
            worth = (self.depth - k) / values.shape[1] if stepwise else 0.0
            _extend_bounds(bounds, level.parents, below, own, worth, reached)
            bounds = reached
        return bounds[:, 0].min(axis=0) / self.depth, bounds[:, 1].max(axis=0) / self.depth

    def tally(self, rises: Rises, areas: Floats, tolerances: Floats) -> Ints:
        """For each area, how many orders fall below and above it, shape (len(areas), 2).

        Every order passes through one set of the middle level. Sorting the half-paths on either
        side of that set counts all their pairings in one sweep.
        """
        middle = _middle(self.paths.layout.n_zones, self.depth)
        inward = [
            _Links(level.parents, steps)
            for level, steps in zip(self.levels, self._steps(rises), strict=True)
        ]
        outward = [links.reversed() for links in inward[: middle - 1 : -1]]
        before, after = _HalfPaths(inward[:middle], 1), _HalfPaths(outward, len(inward[-1].ends))
        counts = np.zeros((len(areas), 2), dtype=np.int64)
        size = max(1, _SORTED_AT_ONCE // (before.width + after.width))
        for rows in spans(range(len(inward[middle - 1].ends)), size):
            first, second = before.sorted(rows), after.sorted(rows)
            _count_pairs(first, second, areas - tolerances, areas + tolerances, counts)
        return counts


@dataclass(frozen=True, eq=False)
class _Links:
    """For each set of a level, its neighbours in an adjacent level and the step to each."""

    ends: Ints
    steps: Floats

    def reversed(self) -> _Links:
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
def _edges_along(orders: Ints, choices: Ints) -> tuple[Ints, Ints]:
    """Shapes (depth, R): each prefix's row in its level, and its last zone's place in that set."""
    n_orders, depth = orders.shape
    rows, places = np.zeros((depth, n_orders), np.intp), np.empty((depth, n_orders), np.intp)
    members = np.empty(depth, np.intp)
    for r in range(n_orders):
        for k in range(depth):
            place = k
            while place and members[place - 1] > orders[r, k]:
                members[place] = members[place - 1]
                place -= 1
            members[place], places[k, r] = orders[r, k], place
            for j in range(k + 1):
                rows[k, r] += choices[members[j], j]
    return rows, places


@kernel
def _best_arrivals(reached: Floats, parents: Ints, steps: Floats, sign: int) -> tuple[Floats, Ints]:
    """For each set, the largest signed area of a path to it, and the parent that it comes by."""
    best, last = np.full(len(parents), -np.inf), np.zeros(len(parents), dtype=np.int8)
    for s in range(len(parents)):
        for j in range(parents.shape[1]):
            area = reached[parents[s, j]] + sign * steps[s, j]
            if area > best[s]:
                best[s], last[s] = area, j
    return best, last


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
def _extend_bounds(
    bounds: Floats, parents: Ints, below: Floats, own: Floats, worth: float, out: Floats
) -> None:
    """A set adds its own height; or, with a `worth`, that times the step from its parent."""
    n = own.shape[2]
    added = np.empty(n)
    low, high = np.empty(n), np.empty(n)
    for s in range(len(parents)):
        for i in range(n):
            low[i], high[i], added[i] = np.inf, -np.inf, own[s, 0, i]
        for j in range(parents.shape[1]):
            parent = np.uint64(parents[s, j])
            for c in range(own.shape[1] if worth else 0):
                for i in range(n):
                    step = worth * abs(own[s, c, i] - below[parent, c, i])
                    added[i] = added[i] + step if c else step
            for i in range(n):
                lower, higher = bounds[parent, 0, i] + added[i], bounds[parent, 1, i] + added[i]
                least, most = low[i], high[i]
                low[i] = lower if lower < least else least
                high[i] = higher if higher > most else most
        for i in range(n):
            out[s, 0, i], out[s, 1, i] = low[i], high[i]

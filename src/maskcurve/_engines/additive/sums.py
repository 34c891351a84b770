"""Kernels that update a form's sums from the columns that changed."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from maskcurve._jit import inlined, kernel, summing_kernel
from maskcurve._types import Floats, Ints, Sets

_ONE = np.uint64(1)


@summing_kernel
def swap_columns(
    own: Floats,
    donor: Floats,
    sources: Ints,
    starts: Ints,
    weights: Floats,
    curvature: Floats,
    base: Floats,
    out: Floats,
) -> None:
    """The sums (G, R, H, m) after group g of columns takes its values from rows ``sources[r]``.

    `own` (w, n), `donor` (w, any) and `weights` (w, H) hold the groups' columns end to end.
    `base` (H, m) is the sums before. `curvature` is empty if there is none.
    """
    n_groups, n_repeats, n_sums, m = out.shape
    widest = 0
    for g in range(n_groups):
        widest = max(widest, starts[g + 1] - starts[g])
    change, squares = np.empty((widest, m)), np.empty(m)
    for g in range(n_groups):
        first, width = starts[g], starts[g + 1] - starts[g]
        for r in range(n_repeats):
            for i in range(m):
                squares[i] = 0.0
            for j in range(width):
                for i in range(m):
                    change[j, i] = donor[first + j, np.uint64(sources[r, i])] - own[first + j, i]
                if len(curvature):
                    for i in range(m):
                        squares[i] += change[j, i] * (change[j, i] + 2 * own[first + j, i])
            for h in range(n_sums):
                row, bend = out[g, r, h], curvature[h] if len(curvature) else 0.0
                odd = width % 4
                if odd:
                    weight = weights[first, h]
                    for i in range(m):
                        row[i] = base[h, i] + (bend * squares[i] + weight * change[0, i])
                else:
                    for i in range(m):
                        row[i] = base[h, i] + bend * squares[i]
                for j in range(1, odd):
                    weight = weights[first + j, h]
                    for i in range(m):
                        row[i] += weight * change[j, i]
                for j in range(odd, width, 4):  # Four at a time, to pass over `row` less often.
                    a, b = weights[first + j, h], weights[first + j + 1, h]
                    c, d = weights[first + j + 2, h], weights[first + j + 3, h]
                    for i in range(m):
                        row[i] += (a * change[j, i] + b * change[j + 1, i]) + (
                            c * change[j + 2, i] + d * change[j + 3, i]
                        )


@inlined
def _is_subset(sets: Sets, small: int, large: int) -> bool:
    extra = np.uint64(0)
    for w in range(sets.shape[1]):
        extra |= sets[small, w] & ~sets[large, w]
    return bool(extra == 0)


@inlined
def _join(first: float, second: float, multiply: bool) -> float:
    return first * second if multiply else first + second


@kernel
def apply_sets(
    sets: Sets,
    n_known: int,
    table: Floats,
    multiply: bool,
    zone_atoms: tuple[Ints, Ints],
    atom_zones: tuple[Ints, Ints],
    states: Floats,
) -> None:
    """Fill ``states[v]`` with the state of ``sets[v]``, given the first `n_known` of them.

    The first set is empty, and each known one is within the next. ``table[a]`` is the term, or the
    factor, of masking atom a. A state starts from the latest one of a subset, so a prefix of an
    order costs one zone. Nothing is taken away again, so rounding cannot pile up. The last row of
    `states` is scratch.
    """
    size, words = states.shape[1], sets.shape[1]
    atom_starts, atoms = zone_atoms
    zone_starts, zones = atom_zones
    nested, new = np.empty(len(sets), dtype=np.intp), np.empty(len(atoms) + 1, dtype=np.uint64)
    masked = np.empty(words, dtype=np.uint64)
    for top in range(n_known):
        nested[top] = top
    top = n_known - 1
    for v in range(n_known, len(sets)):
        while not _is_subset(sets, nested[top], v):
            top -= 1
        source, n_new = np.uint64(nested[top]), 0
        top += 1
        nested[top] = v
        for w in range(words):
            masked[w] = sets[source, w]
        for w in range(words):
            while masked[w] != sets[v, w]:
                bit = np.int64(trailing_zeros(masked[w] ^ sets[v, w]))
                for a in range(atom_starts[64 * w + bit], atom_starts[64 * w + bit + 1]):
                    atom, done = np.uint64(atoms[np.uint64(a)]), np.uint64(0)
                    for j in range(zone_starts[atom], zone_starts[atom + _ONE]):
                        zone = np.uint64(zones[np.uint64(j)])
                        done |= masked[zone >> np.uint64(6)] >> (zone & np.uint64(63))
                    new[n_new] = atom
                    n_new += 1 - int(np.int64(done & _ONE))
                masked[w] |= _ONE << np.uint64(bit)
        # Three atoms a pass: a zone and its two shared edges. Passes go to and fro between the
        # state and the scratch row, since a loop that writes where it reads does not vectorise.
        for first in range(0, max(n_new, 1), 3):
            left = n_new - first
            target = np.uint64(len(states) - 1 if left > 0 and (left - 1) // 3 % 2 else v)
            if left == 0:
                for i in range(size):
                    states[target, i] = states[source, i]
            elif left == 1:
                one = new[first]
                for i in range(size):
                    states[target, i] = _join(states[source, i], table[one, i], multiply)
            elif left == 2:
                one, two = new[first], new[first + 1]
                for i in range(size):
                    both = _join(table[one, i], table[two, i], multiply)
                    states[target, i] = _join(states[source, i], both, multiply)
            else:
                one, two, three = new[first], new[first + 1], new[first + 2]
                for i in range(size):
                    both = _join(table[one, i], table[two, i], multiply)
                    all_three = _join(both, table[three, i], multiply)
                    states[target, i] = _join(states[source, i], all_three, multiply)
            source = target

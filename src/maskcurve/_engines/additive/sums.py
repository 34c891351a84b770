"""Kernels that update a form's sums from the columns that changed."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from maskcurve._jit import inlined, kernel, summing_kernel
from maskcurve._types import Floats, Ints, Sets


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
    order costs one zone. Nothing is taken away again, so rounding cannot pile up.
    """
    size, words = states.shape[1], sets.shape[1]
    atom_starts, atoms = zone_atoms
    zone_starts, zones = atom_zones
    nested = np.empty(len(sets), dtype=np.intp)
    masked = np.empty(words, dtype=np.uint64)
    for top in range(n_known):
        nested[top] = top
    top = n_known - 1
    for v in range(n_known, len(sets)):
        while not _is_subset(sets, nested[top], v):
            top -= 1
        source = nested[top]
        top += 1
        nested[top] = v
        for w in range(words):
            masked[w] = sets[source, w]
        for w in range(words):
            while masked[w] != sets[v, w]:
                bit = 63 - np.int64(leading_zeros(masked[w] ^ sets[v, w]))
                for a in range(atom_starts[64 * w + bit], atom_starts[64 * w + bit + 1]):
                    atom, done = atoms[a], np.uint64(0)
                    for j in range(zone_starts[atom], zone_starts[atom + 1]):
                        done |= masked[zones[j] >> 6] >> np.uint64(zones[j] & 63)
                    if done & np.uint64(1):
                        continue
                    # Separate loops for the first term: one array read and written at an unknown
                    # offset would not vectorise.
                    if source == v and multiply:
                        for i in range(size):
                            states[v, i] *= table[atom, i]
                    elif source == v:
                        for i in range(size):
                            states[v, i] += table[atom, i]
                    else:
                        before, after = states[source], states[v]
                        for i in range(size):
                            term = table[atom, i]
                            after[i] = before[i] * term if multiply else before[i] + term
                    source = v
                masked[w] |= np.uint64(1) << np.uint64(bit)
        if source != v:
            for i in range(size):
                states[v, i] = states[source, i]

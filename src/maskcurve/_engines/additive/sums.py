"""Kernels that update a form's sums from the columns that changed."""

from typing import Any

import numpy as np

from maskcurve._jit import inlined, kernel, summing_kernel, trailing_zeros
from maskcurve._types import Floats, Ints, Sets

_ONE = np.uint64(1)


@summing_kernel
def row_sizes(X: Floats, origin: Floats, weights: Floats) -> Floats:
    """``abs(X - origin) @ weights``, with no array the size of X."""
    sizes = np.empty(len(X))
    for i in range(len(X)):
        size = 0.0
        for j in range(len(weights)):
            size += abs(X[i, j] - origin[j]) * weights[j]
        sizes[i] = size
    return sizes


@kernel
def column_changes(own: Floats, donor: Floats, donors: Ints, columns: Ints, out: Floats) -> None:
    """How `columns` change (R, w + 1, m) when the rows `own` (m, p) take those of ``donors[r]``.

    `donor` is transposed. The last of the w + 1 is the change in the sum of their squares.
    """
    n_repeats, m = donors.shape
    width, before = len(columns), np.empty(m)
    for r in range(n_repeats):
        out[r, width, :] = 0.0
    for j in range(width):
        given = donor[columns[j]]
        for i in range(m):
            before[i] = own[i, np.uint64(columns[j])]
        for r in range(n_repeats):
            change, squares = out[r, j], out[r, width]
            for i in range(m):
                change[i] = given[np.uint64(donors[r, i])] - before[i]
            for i in range(m):
                squares[i] += change[i] * (change[i] + 2 * before[i])


@summing_kernel
def add_columns(
    own: Floats,
    donor: Floats,
    donors: Ints,
    starts: Ints,
    columns: Ints,
    weights: Floats,
    curvature: Floats,
    base: Floats,
    out: Floats,
) -> None:
    """The sums (G, R, H, m) after each group of columns changes as in `column_changes`.

    `base` (H, m) is the sums before. `curvature` is empty if there is none.
    """
    n_groups, n_repeats, n_sums, m = out.shape
    before, change = np.empty(m), np.empty(m)
    for g in range(n_groups):
        if starts[g] == starts[g + 1]:
            out[g, :] = base
        for e in range(starts[g], starts[g + 1]):
            column, first = np.uint64(columns[e]), e == starts[g]
            given = donor[column]
            for i in range(m):
                before[i] = own[i, column]
            for r in range(n_repeats):
                for i in range(m):
                    change[i] = given[np.uint64(donors[r, i])] - before[i]
                for h in range(n_sums):
                    sums, weight = out[g, r, h], weights[column, h]
                    bend = curvature[h] if len(curvature) else 0.0
                    if first:
                        for i in range(m):
                            slope = weight + bend * (change[i] + 2 * before[i])
                            sums[i] = base[h, i] + slope * change[i]
                    else:
                        for i in range(m):
                            sums[i] += (weight + bend * (change[i] + 2 * before[i])) * change[i]


@inlined
def _is_subset(sets: Sets, small: int, large: int) -> bool:
    extra = np.uint64(0)
    for w in range(sets.shape[1]):
        extra |= sets[small, w] & ~sets[large, w]
    return bool(extra == 0)


@inlined
def _join(first: float, second: float, multiply: bool) -> float:
    return first * second if multiply else first + second


@inlined
def _holds(masked: Sets, zone: int) -> bool:
    return bool((masked[np.uint64(zone) >> np.uint64(6)] >> np.uint64(zone & 63)) & _ONE)


@kernel
def _new_terms(
    zone: Any,
    masked: Sets,
    zone_atoms: tuple[Ints, Ints],
    atom_zones: tuple[Ints, Ints],
    pieces: tuple[Ints, Ints] | None,
    out: Ints,
) -> int:
    """List the piece, or else the atoms, that one more zone masks. Returns how many."""
    if pieces is not None:
        starts, neighbours = pieces
        out[0] = starts[zone]
        for b in range(neighbours.shape[1]):
            other = neighbours[zone, b]
            out[0] += int(other < len(neighbours) and _holds(masked, other)) << b
        return 1
    count = 0
    for atom in zone_atoms[1][zone_atoms[0][zone] : zone_atoms[0][zone + 1]]:
        done = False
        for other in atom_zones[1][atom_zones[0][atom] : atom_zones[0][atom + 1]]:
            done |= _holds(masked, other)
        out[count] = atom
        count += not done
    return count


@kernel
def apply_sets(
    sets: Sets,
    table: Floats,
    multiply: bool,
    zone_atoms: tuple[Ints, Ints],
    atom_zones: tuple[Ints, Ints],
    pieces: tuple[Ints, Ints] | None,
    states: Floats,
) -> None:
    """Fill ``states[v]`` with the state of ``sets[v]``, given the first two. The first is empty.

    `table` has the term, or the factor, of each piece or else of each atom. A state starts from the
    latest one of a subset, so a prefix of an order costs one zone. Nothing is taken away again, so
    rounding cannot pile up.
    """
    size, words = states.shape[1], sets.shape[1]
    nested, masked = np.arange(len(sets)), np.empty(words, dtype=np.uint64)
    top, terms = 1, np.empty(len(table) + 1, dtype=np.intp)
    for v in range(2, len(sets)):
        while not _is_subset(sets, nested[top], v):
            top -= 1
        source, target = np.uint64(nested[top]), np.uint64(v)
        top += 1
        nested[top] = v
        for w in range(words):
            masked[w] = sets[source, w]
        for w in range(words):
            while masked[w] != sets[v, w]:
                bit = np.int64(trailing_zeros(masked[w] ^ sets[v, w]))
                count = _new_terms(64 * w + bit, masked, zone_atoms, atom_zones, pieces, terms)
                for t in range(count):
                    term = np.uint64(terms[t])
                    # Written twice, since a loop that may write where it reads does not vectorise.
                    if source == target:
                        for i in range(size):
                            states[target, i] = _join(states[target, i], table[term, i], multiply)
                    else:
                        for i in range(size):
                            states[target, i] = _join(states[source, i], table[term, i], multiply)
                    source = target
                masked[w] |= _ONE << np.uint64(bit)
        for i in range(0 if source == target else size):
            states[target, i] = states[source, i]


@kernel
def apply_paths(base: Floats, table: Floats, pieces: Ints, multiply: bool, out: Floats) -> None:
    """The states (R, prefixes, H * m) along paths of pieces (R, 1 or m, L), up to their ends."""
    n_paths, m, length = pieces.shape
    skipped, size = length + 1 - out.shape[1], len(base)
    for r in range(n_paths):
        for i in range(size):
            out[r, 0, i] = base[i]
        for j in range(length):
            old, new = np.uint64(max(0, j - skipped)), np.uint64(max(0, j + 1 - skipped))
            if m == 1:
                piece = np.uint64(pieces[r, 0, j])
                for i in range(size):
                    out[r, new, i] = _join(out[r, old, i], table[piece, i], multiply)
                continue
            for row in range(m):
                piece = np.uint64(pieces[r, row, j])
                for i in range(np.uint64(row), np.uint64(size), np.uint64(m)):
                    out[r, new, i] = _join(out[r, old, i], table[piece, i], multiply)

"""Kernels that walk a tree once for a row, carrying many variants along as bits.

A row and its donor part ways at few nodes, so a walk reaches few leaves however many variants
there are.
"""

import numpy as np

from maskcurve._engines.trees.forest import (
    COLUMN,
    KIND,
    LEFT,
    MISSING_LEFT,
    ON_CATEGORIES,
    RIGHT,
    Nodes,
)
from maskcurve._jit import inlined, kernel, trailing_zeros
from maskcurve._types import Bools, Floats, Ints, Sets

_ONE = np.uint64(1)
_ALL = ~np.uint64(0)
#: Strays of several trees are gathered until there are this many.
_STRAYS = 256


@inlined
def _is_below(value: float, threshold: float, missing_left: int) -> bool:
    return bool((value <= threshold) | ((value != value) & (missing_left != 0)))


@inlined
def _is_listed(value: float, threshold: float, missing_left: int, listed: Bools) -> bool:
    last = listed.shape[1] - 1
    code = np.uint64(value if 0 <= value < last else last)
    return bool(listed[np.uint64(threshold), code] if value == value else missing_left != 0)


@inlined
def _goes_left(value: float, threshold: float, kind: int, listed: Bools) -> bool:
    if kind & ON_CATEGORIES:
        return _is_listed(value, threshold, kind & MISSING_LEFT, listed)
    return _is_below(value, threshold, kind)


@kernel
def variants_by_atom(sets: Sets, starts: Ints, atoms: Ints, out: Sets) -> None:
    """Set bit v of ``out[i, a]`` where ``sets[v, i]`` masks atom a."""
    for v in range(len(sets)):
        for i in range(sets.shape[1]):
            for w in range(sets.shape[2]):
                word = sets[v, i, w]
                while word:
                    zone = 64 * w + np.int64(trailing_zeros(word))
                    word &= word - _ONE
                    for a in range(starts[zone], starts[zone + 1]):
                        out[i, atoms[a], v >> 6] |= _ONE << np.uint64(v & 63)


@kernel
def steps_by_atom(paths: Ints, shortest: int, starts: Ints, atoms: Ints, out: Ints) -> None:
    """Set ``out[i, a, r]`` to the first prefix of ``paths[r, i]`` that masks atom a, if any."""
    for r in range(len(paths)):
        for i in range(paths.shape[1]):
            for j in range(paths.shape[2] - 1, -1, -1):
                zone = paths[r, i, j]
                for a in range(starts[zone], starts[zone + 1]):
                    out[i, atoms[a], r] = max(0, j + 1 - shortest)


@kernel
def walk_masked(
    nodes: Nodes,
    X: Floats,
    donor: Floats,
    atom_of: Ints,
    maskings: Sets,
    rows: tuple[int, int],
    out: Floats,
) -> None:
    """Sums of leaves (V, C, n) for a run of rows, with `maskings` from `variants_by_atom`."""
    roots, first_output, links, thresholds, values, listed = nodes
    n_variants, n_outputs, _ = out.shape
    words = maskings.shape[2]
    # Each waiting branch holds variants that no other holds, so there are V of them at most.
    waiting = np.empty(n_variants + 1, dtype=np.int32)
    reaching = np.empty((n_variants + 1, words), dtype=np.uint64)
    change, own = np.empty((n_outputs, 64 * words)), np.empty(n_outputs)
    own_leaf = np.empty(values.shape[1])
    for i in range(rows[0], rows[1]):
        row, given = X[i], donor[i if len(donor) > 1 else 0]
        masking = maskings[(i - rows[0]) % len(maskings)]
        for c in range(n_outputs):
            own[c] = 0.0
            for v in range(64 * words):
                change[c, v] = 0.0
        for tree in range(len(roots)):
            for w in range(words):
                reaching[0, w] = _ALL
            reaching[0, words - 1] >>= np.uint64(64 * words - n_variants)
            # The row's own path comes first; then the branches that masked variants took off it.
            node, top, on_own_path = roots[tree], 0, True
            while True:
                while links[node, LEFT] >= 0:
                    column, kind = links[node, COLUMN], links[node, KIND]
                    left = _goes_left(row[column], thresholds[node], kind, listed)
                    parts = left != _goes_left(given[column], thresholds[node], kind, listed)
                    ahead = links[node, LEFT if left else RIGHT]
                    if parts and atom_of[column] >= 0:
                        atom, leaving, staying = atom_of[column], np.uint64(0), np.uint64(0)
                        for w in range(words):
                            leaving |= reaching[top, w] & masking[atom, w]
                            staying |= reaching[top, w] & ~masking[atom, w]
                        aside = links[node, RIGHT if left else LEFT]
                        if leaving and not (staying or on_own_path):
                            ahead = aside
                        elif leaving:
                            here, onward = reaching[top], reaching[top + 1]
                            for w in range(words):
                                onward[w] = here[w] & ~masking[atom, w]
                                here[w] &= masking[atom, w]
                            waiting[top] = aside
                            top += 1
                    node = ahead
                for c in range(values.shape[1]):
                    output = first_output[tree] + c
                    if on_own_path:
                        own_leaf[c] = values[node, c]
                        own[output] += values[node, c]
                    elif values[node, c] != own_leaf[c]:
                        _add_where(reaching[top], values[node, c] - own_leaf[c], change[output])
                if top == 0:
                    break
                top -= 1
                node, on_own_path = waiting[top], False
        for v in range(n_variants):
            for c in range(n_outputs):
                out[v, c, i] = own[c] + change[c, v]


@inlined
def _add_where(bits: Sets, amount: float, totals: Floats) -> None:
    for w in range(len(bits)):
        word = bits[w]
        if word:
            for b in range(64):
                totals[64 * w + b] += amount if (word >> np.uint64(b)) & _ONE else 0.0


@kernel
def walk_paths(
    nodes: Nodes,
    X: Floats,
    donor: Floats,
    atom_of: Ints,
    steps: Ints,
    rows: tuple[int, int],
    out: Floats,
) -> None:
    """Sums of leaves (R, prefixes, C, n) for a run of rows, with `steps` from `steps_by_atom`.

    Along a path, a row is in a leaf for one run of the prefixes: from the last atom that must be
    masked to get there, until the first that must not be.
    """
    roots, first_output, links, thresholds, values, listed = nodes
    n_paths, n_prefixes, n_outputs, _ = out.shape
    # One branch waits for each atom on which the way to a node depends, at most.
    most = min(len(links), steps.shape[1]) + 2
    waiting, needs = np.empty(most, dtype=np.int32), np.zeros(steps.shape[1], dtype=np.int8)
    atoms, runs = np.empty(most, dtype=np.int32), np.empty((most, 2, n_paths), dtype=np.int32)
    change, own = np.empty((n_outputs, n_prefixes + 1, n_paths)), np.empty(n_outputs)
    own_leaf = np.empty(values.shape[1])
    runs[0, 0], runs[0, 1] = 0, n_prefixes
    for i in range(rows[0], rows[1]):
        row, given = X[i], donor[i if len(donor) > 1 else 0]
        masked_at = steps[(i - rows[0]) % len(steps)]
        own[:], change[:] = 0.0, 0.0
        for tree in range(len(roots)):
            # `needs` is 1 for an atom that must be masked to get here, and -1 if it must not be.
            node, depth, known, on_own_path = roots[tree], 0, 0, True
            while True:
                while links[node, LEFT] >= 0:
                    column, kind = links[node, COLUMN], links[node, KIND]
                    atom, threshold = atom_of[column], thresholds[node]
                    left = _goes_left(row[column], threshold, kind, listed)
                    if atom >= 0 and left != _goes_left(given[column], threshold, kind, listed):
                        if needs[atom] == 0:
                            needs[atom], atoms[depth] = -1, atom
                            waiting[depth] = links[node, RIGHT if left else LEFT]
                            depth += 1
                        left ^= needs[atom] > 0
                    node = links[node, LEFT if left else RIGHT]
                for c in range(values.shape[1]):
                    if on_own_path:
                        own_leaf[c] = values[node, c]
                        own[first_output[tree] + c] += values[node, c]
                    elif values[node, c] != own_leaf[c]:
                        # The runs are worked out only for leaves that change something.
                        for d in range(known, depth):
                            _narrow(runs, d, masked_at, atoms[d], needs[atoms[d]] > 0)
                        known, amount = depth, values[node, c] - own_leaf[c]
                        _add_runs(runs, depth, amount, change, first_output[tree] + c)
                while depth and needs[atoms[depth - 1]] > 0:
                    depth -= 1
                    needs[atoms[depth]] = 0
                if depth == 0:
                    break
                needs[atoms[depth - 1]], known = 1, min(known, depth - 1)
                node, on_own_path = waiting[depth - 1], False
        for c in range(n_outputs):
            for r in range(n_paths):
                total = 0.0
                for j in range(n_prefixes):
                    total += change[c, j, r]
                    out[r, j, c, i] = own[c] + total


@inlined
def _narrow(runs: Ints, depth: int, masked_at: Ints, atom: int, masked: bool) -> None:
    """From the runs at one depth to those at the next, where the atom is, or is not, masked."""
    old, new, a = np.uint64(depth), np.uint64(depth + 1), np.uint64(atom)
    moved, kept = np.uint64(not masked), np.uint64(masked)
    for r in range(runs.shape[2]):
        runs[new, moved, r] = min(max(masked_at[a, r], runs[old, 0, r]), runs[old, 1, r])
    for r in range(runs.shape[2]):
        runs[new, kept, r] = runs[old, kept, r]


@inlined
def _add_runs(runs: Ints, depth: int, amount: float, change: Floats, output: int) -> None:
    """As differences, whose running sum is `amount` within each run. An empty run cancels."""
    d, c = np.uint64(depth), np.uint64(output)
    for r in range(runs.shape[2]):
        start, stop = runs[d, 0, r], runs[d, 1, r]
        change[c, np.uint32(start), r] += amount
        change[c, np.uint32(stop), r] -= amount


@kernel
def walk_shuffled(
    nodes: Nodes,
    X: Floats,
    donor: Floats,
    permutations: Ints,
    zones_of: tuple[Ints, Ints],
    in_zone: Bools,
    rows: tuple[int, int],
    out: Floats,
) -> None:
    """Sums of leaves (Z, R, C, n) for a run of rows.

    A variant follows the row's own path until its donor's value leads elsewhere. Only those that do
    so, the *strays*, are walked on from there.
    """
    roots, first_output, links, thresholds, values, listed = nodes
    n_zones, n_repeats, n_outputs, _ = out.shape
    starts, zones = zones_of
    strays = np.empty((_STRAYS + n_zones * n_repeats + 1, 4), dtype=np.uint32)
    walking, own_leaves = np.empty(len(strays), dtype=np.uint32), np.empty(len(roots), np.uint32)
    change, own = np.empty((n_zones, n_repeats, n_outputs)), np.empty(n_outputs)
    strayed_in, walk = np.full((n_zones, n_repeats), -1), 0
    donors = np.empty(n_repeats, dtype=np.uint32)
    for i in range(rows[0], rows[1]):
        row, n = X[i], np.uint64(0)
        own[:], change[:], donors[:] = 0.0, 0.0, permutations[:, i]
        for tree in range(len(roots)):
            node, walk = np.uint32(roots[tree]), walk + 1
            while links[node, LEFT] >= 0:
                column, kind = np.uint32(links[node, COLUMN]), links[node, KIND]
                threshold = thresholds[node]
                left = _goes_left(row[column], threshold, kind, listed)
                aside = links[node, LEFT + left]
                for j in range(starts[column], starts[column + 1]):
                    zone = np.uint32(zones[j])
                    for r in range(n_repeats):
                        # Each is written down, and kept only if it strays. That needs no branch.
                        strays[n, 0], strays[n, 1] = aside, zone
                        strays[n, 2], strays[n, 3] = r, tree
                        given = donor[donors[r], column]
                        parts = left != _goes_left(given, threshold, kind, listed)
                        last = strayed_in[zone, r]
                        n += np.uint64(parts & (last != walk))
                        strayed_in[zone, r] = max(last, walk * parts)
                node = np.uint32(links[node, RIGHT - left])
            own_leaves[tree] = node
            for c in range(values.shape[1]):
                own[first_output[tree] + c] += values[node, c]
            if n < _STRAYS and tree + 1 < len(roots):
                continue
            _walk_strays(nodes, row, donor, donors, in_zone, strays[:n], walking)
            for s in range(n):
                leaf, zone, r, of = strays[s, 0], strays[s, 1], strays[s, 2], strays[s, 3]
                for c in range(values.shape[1]):
                    amount = values[leaf, c] - values[own_leaves[of], c]
                    change[zone, r, np.uint32(first_output[of] + c)] += amount
            n = np.uint64(0)
        for z in range(n_zones):
            for r in range(n_repeats):
                for c in range(n_outputs):
                    out[z, r, c, i] = own[c] + change[z, r, c]


@kernel
def _walk_strays(
    nodes: Nodes,
    row: Floats,
    donor: Floats,
    donors: Ints,
    in_zone: Bools,
    strays: Ints,
    walking: Ints,
) -> None:
    """Take each stray (node, zone, repeat, tree) to its leaf.

    They go a step each in turn, so that the processor has no turn to guess and none to wait for.
    """
    links, thresholds, listed = nodes.links, nodes.thresholds, nodes.listed
    n_walking = np.uint64(0)
    for stray in range(len(strays)):
        walking[n_walking] = stray
        n_walking += np.uint64(links[strays[stray, 0], LEFT] >= 0)
    while n_walking:
        n_before, n_walking = n_walking, np.uint64(0)
        for w in range(n_before):
            s = walking[w]
            node = strays[s, 0]
            column = np.uint32(links[node, COLUMN])
            kept, taken = row[column], donor[donors[strays[s, 2]], column]
            value = taken if in_zone[strays[s, 1], column] else kept
            left = _goes_left(value, thresholds[node], links[node, KIND], listed)
            node = np.uint32(links[node, np.uint32(RIGHT - left)])
            strays[s, 0], walking[n_walking] = node, s
            n_walking += np.uint64(links[node, LEFT] >= 0)

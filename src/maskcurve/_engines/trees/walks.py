"""Kernels that find the leaves of many variants at once.

The walks go down a tree once for a row, and carry its variants along. A row and its donor part ways
at few nodes, so a walk reaches few leaves however many variants there are.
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
    repeats: tuple[int, int],
    out: Floats,
) -> None:
    """Sums of leaves (Z, R, C, n) for a run of rows, and a run of up to 64 repeats as the bits.

    Only a zone that the row's own path tests can change the leaf, and only from that node on.
    """
    roots, first_output, links, thresholds, values, listed = nodes
    n_zones, _, n_outputs, _ = out.shape
    n_repeats = repeats[1] - repeats[0]
    starts, zones = zones_of
    every_repeat = _ALL >> np.uint64(64 - n_repeats)
    waiting, reaching = np.empty(64, dtype=np.int32), np.empty(64, dtype=np.uint64)
    tested, first_test = np.empty(n_zones, dtype=np.intp), np.full(n_zones, -1)
    change, own = np.empty((n_zones, n_outputs, n_repeats)), np.empty(n_outputs)
    donors = np.empty(n_repeats, dtype=np.uint64)
    # The donors' values of a column, side by side, from when a row first needs them.
    given, gathered_for = np.empty((X.shape[1], n_repeats), X.dtype), np.full(X.shape[1], -1)
    for i in range(rows[0], rows[1]):
        row = X[i]
        for r in range(n_repeats):
            donors[r] = permutations[repeats[0] + r, i]
        for c in range(n_outputs):
            own[c] = 0.0
            for z in range(n_zones):
                for r in range(n_repeats):
                    change[z, c, r] = 0.0
        for tree in range(len(roots)):
            leaf, n_tested = roots[tree], 0
            while links[leaf, LEFT] >= 0:
                column = links[leaf, COLUMN]
                for j in range(starts[column], starts[column + 1]):
                    if first_test[zones[j]] < 0:
                        first_test[zones[j]], tested[n_tested] = leaf, zones[j]
                        n_tested += 1
                left = _goes_left(row[column], thresholds[leaf], links[leaf, KIND], listed)
                leaf = links[leaf, LEFT if left else RIGHT]
            for c in range(values.shape[1]):
                own[first_output[tree] + c] += values[leaf, c]
            for t in range(n_tested):
                z = tested[t]
                node, bits, top = first_test[z], every_repeat, 0
                first_test[z] = -1
                while True:
                    while links[node, LEFT] >= 0:
                        column, kind = links[node, COLUMN], links[node, KIND]
                        threshold = thresholds[node]
                        if not in_zone[z, column]:
                            left = _goes_left(row[column], threshold, kind, listed)
                            node = links[node, LEFT if left else RIGHT]
                            continue
                        if gathered_for[column] != i:
                            gathered_for[column] = i
                            for r in range(n_repeats):
                                given[column, r] = donor[donors[r], column]
                        lefts = np.uint64(0)
                        if kind & ON_CATEGORIES:
                            for r in range(n_repeats):
                                left = _goes_left(given[column, r], threshold, kind, listed)
                                lefts |= np.uint64(left) << np.uint64(r)
                        else:
                            for r in range(n_repeats):
                                left = _is_below(given[column, r], threshold, kind)
                                lefts |= np.uint64(left) << np.uint64(r)
                        lefts &= bits
                        waiting[top], reaching[top] = links[node, RIGHT], bits ^ lefts
                        top += (lefts != 0) & (lefts != bits)
                        node, bits = (
                            (links[node, LEFT], lefts) if lefts else (links[node, RIGHT], bits)
                        )
                    for c in range(values.shape[1]):
                        amount = values[node, c] - values[leaf, c]
                        if amount != 0:
                            for r in range(n_repeats):
                                chosen = (bits >> np.uint64(r)) & _ONE
                                change[z, first_output[tree] + c, r] += amount if chosen else 0.0
                    if top == 0:
                        break
                    top -= 1
                    node, bits = waiting[top], reaching[top]
        for z in range(n_zones):
            for r in range(n_repeats):
                for c in range(n_outputs):
                    out[z, repeats[0] + r, c, i] = own[c] + change[z, c, r]


@kernel
def sift_shuffled(
    nodes: Nodes,
    trees: tuple[int, int],
    X: Floats,
    donor: Floats,
    donors: Ints,
    zone_of: Ints,
    own: Floats,
    change: Floats,
) -> None:
    """Add a run of trees to the rows' `own` sums (C, n), and to their `change` (Z, C, n, R).

    It takes no walk, and so has no turn to guess. Each split rules out the leaves on its other
    side, which are bits, 64 at a time. A variant's leaf is the one that neither its donor's values
    in the zone nor its own outside it rule out.

    X and the donor are transposed, and `donors` is (n, R). `zone_of` is each column's only zone, or
    -1 for none.
    """
    n_zones, _, n_rows, _ = change.shape
    # The leaves that a row rules out by each zone, by one zone at least, and by more than one.
    by_zone = np.empty((n_zones, n_rows), dtype=np.uint64)
    once, twice = np.empty(n_rows, dtype=np.uint64), np.empty(n_rows, dtype=np.uint64)
    by_donor, worth = np.empty(donor.shape[1], dtype=np.uint64), np.zeros((len(own), 65))
    latest, tested = np.full(n_zones + 1, -1), np.empty(n_zones, dtype=np.intp)
    for tree in range(trees[0], trees[1]):
        splits, leaves = _left_to_right(nodes, tree)
        earlier = np.empty(len(splits), dtype=np.intp)  # Links the splits on one zone.
        outputs = nodes.first_output[tree], nodes.first_output[tree] + nodes.values.shape[1]
        for first in range(0, len(leaves), 64):
            latest[-1], n_tested = -1, 0
            for s in range(len(splits)):
                if splits[s, 1] < first + 64 and splits[s, 3] > first:
                    zone = zone_of[nodes.links[splits[s, 0], COLUMN]]
                    if zone >= 0 and latest[zone] < 0:
                        tested[n_tested] = zone
                        n_tested += 1
                    earlier[s], latest[zone] = latest[zone], s
            _rule_out(nodes, splits, earlier, latest[-1], first, X, twice)
            absent = ~_bits(0, len(leaves) - first)
            for i in range(n_rows):
                once[i] = twice[i] = twice[i] | absent
            for zone in tested[:n_tested]:
                ruled = by_zone[zone]
                _rule_out(nodes, splits, earlier, latest[zone], first, X, ruled)
                for i in range(n_rows):
                    twice[i] |= once[i] & ruled[i]
                    once[i] |= ruled[i]
            for c in range(outputs[0], outputs[1]):
                for leaf in range(min(64, len(leaves) - first)):
                    worth[c, leaf] = nodes.values[leaves[first + leaf], c - outputs[0]]
                for i in range(n_rows):
                    own[c, i] += worth[c, trailing_zeros(~once[i])]
            for zone in tested[:n_tested]:
                ruled = by_zone[zone]
                _rule_out(nodes, splits, earlier, latest[zone], first, donor, by_donor)
                for i in range(n_rows):  # It becomes what the other columns rule out.
                    ruled[i] = twice[i] | (once[i] & ~ruled[i])
                for c in range(outputs[0], outputs[1]):
                    whole = len(leaves) <= 64
                    _add_leaves(once, ruled, by_donor, donors, worth[c], whole, change[zone, c])
                latest[zone] = -1


@inlined
def _bits(start: int, stop: int) -> np.uint64:
    """Those of a word that lie in this range."""
    start, stop = max(start, 0), min(stop, 64)
    if start >= stop:
        return np.uint64(0)
    return (_ALL >> np.uint64(64 - stop + start)) << np.uint64(start)


@kernel
def _left_to_right(nodes: Nodes, tree: int) -> tuple[Ints, Ints]:
    """A tree's splits, as (node, first leaf, first leaf on the right, end), and its leaves."""
    links, root = nodes.links, nodes.roots[tree]
    size = (nodes.roots[tree + 1] if tree + 1 < len(nodes.roots) else len(links)) - root
    splits, leaves = np.empty((size, 4), dtype=np.intp), np.empty(size, dtype=np.intp)
    unfinished, node = np.empty(size, dtype=np.intp), np.intp(root)
    n_splits = n_leaves = depth = 0
    while True:
        while links[node, LEFT] >= 0:
            splits[n_splits, 0], splits[n_splits, 1], splits[n_splits, 2] = node, n_leaves, -1
            unfinished[depth], node = n_splits, links[node, LEFT]
            n_splits, depth = n_splits + 1, depth + 1
        leaves[n_leaves] = node
        n_leaves += 1
        while depth and splits[unfinished[depth - 1], 2] >= 0:
            depth -= 1
            splits[unfinished[depth], 3] = n_leaves
        if not depth:
            return splits[:n_splits], leaves[:n_leaves]
        splits[unfinished[depth - 1], 2] = n_leaves
        node = links[splits[unfinished[depth - 1], 0], RIGHT]


@kernel
def _rule_out(
    nodes: Nodes, splits: Ints, earlier: Ints, s: int, first: int, columns: Floats, out: Sets
) -> None:
    """Mark the sides that each row does not take, at split s and those linked to it.

    The bits are the 64 leaves from `first` on.
    """
    links, thresholds, listed = nodes.links, nodes.thresholds, nodes.listed
    for i in range(len(out)):
        out[i] = 0
    while s >= 0:
        node, middle = splits[s, 0], splits[s, 2] - first
        left, right = _bits(splits[s, 1] - first, middle), _bits(middle, splits[s, 3] - first)
        column, kind, threshold = (
            np.uint64(links[node, COLUMN]),
            links[node, KIND],
            thresholds[node],
        )
        if kind & ON_CATEGORIES:
            for i in range(len(out)):
                goes_left = _is_listed(columns[column, i], threshold, kind & MISSING_LEFT, listed)
                out[i] |= right if goes_left else left
        else:
            for i in range(len(out)):
                out[i] |= right if _is_below(columns[column, i], threshold, kind) else left
        s = earlier[s]


@kernel
def _add_leaves(
    by_row: Sets,
    by_rest: Sets,
    by_donor: Sets,
    donors: Ints,
    worth: Floats,
    whole: bool,
    out: Floats,
) -> None:
    """Add to `out` (n, R) each variant's leaf less its row's. Leaf 64 is none, and worth nothing.

    Where these leaves are a `whole` tree, a row that can reach only its own has no change.
    """
    open_rows, n_open = np.empty(len(by_row) + 1, dtype=np.uint32), np.uint64(0)
    for i in range(len(by_row)):
        open_rows[n_open] = i
        n_open += np.uint64(by_rest[i] != (by_row[i] if whole else _ALL))
    for i in open_rows[:n_open]:
        rest, before = by_rest[i], worth[trailing_zeros(~by_row[i])]
        for r in range(donors.shape[1]):
            out[i, r] += worth[trailing_zeros(~(rest | by_donor[donors[i, r]]))] - before

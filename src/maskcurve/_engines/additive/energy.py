"""The sum of squares of each row after a banded filter, which SNV behind that filter needs.

With ``f = x @ matrix + offset`` and ``Q = matrix @ matrix.T``, a change d to x adds
``2 d·(matrix @ f) + d' Q d`` to ``f·f``. That is a sum over groups of columns, and over the few
pairs of groups that lie within a band of each other.
"""

from typing import Any

import numpy as np

from maskcurve._core.layout import Groups
from maskcurve._core.sets import unpack
from maskcurve._core.variants import Masked, Problem, Shuffled, Variants, even_spans, spans
from maskcurve._engines.additive.form import Affine
from maskcurve._jit import summing_kernel
from maskcurve._types import Floats, Ints


class _Pairs:
    """The entries of Q among some groups' columns, sorted into terms: one a group, one a pair."""

    def __init__(self, gram: Any, groups: Groups, across: bool) -> None:
        entries = gram[groups.members][:, groups.members].tocoo()
        self.columns, self.owners, n_groups = groups.members, groups.owners, len(groups.sizes)
        one, other = self.owners[entries.row], self.owners[entries.col]
        kept = (entries.row <= entries.col) & (across | (one == other))
        # The groups' own terms come first.
        keys = np.where(one == other, one, n_groups * (1 + one) + other)[kept]
        keys, term = np.unique(np.append(np.arange(n_groups), keys), return_inverse=True)
        self.first = np.where(keys < n_groups, keys, keys // n_groups - 1)
        self.second = keys % n_groups
        self._places = np.array([entries.row[kept], entries.col[kept], term[n_groups:]], np.intp)
        self._weights = (entries.data * (1 + (entries.row != entries.col)))[kept]

    def terms(self, change: Floats, pull: Floats) -> Floats:
        """From the change to the columns and ``matrix @ f`` there, both (w, m), to (terms, m)."""
        out = np.zeros((len(self.first), change.shape[1]))
        _add_terms(change, pull, self.owners, self._places, self._weights, out)
        return out


@summing_kernel
def _add_terms(
    change: Floats, pull: Floats, owners: Ints, places: Ints, weights: Floats, out: Floats
) -> None:
    for j in range(len(owners)):
        term = owners[j]
        for i in range(out.shape[1]):
            out[term, i] += 2 * change[j, i] * pull[j, i]
    for e in range(len(weights)):
        j, k, term, weight = places[0, e], places[1, e], places[2, e], weights[e]
        for i in range(out.shape[1]):
            out[term, i] += weight * change[j, i] * change[k, i]


class Energy:
    def __init__(self, filtered: Affine, problem: Problem, room: float) -> None:
        self._filter, self._problem, self._room = filtered, problem, room
        self._gram = (filtered.matrix @ filtered.matrix.T).tocsr()
        self._atoms: _Pairs | None = None
        self._kept: dict[range, tuple[Floats, Floats]] = {}

    def __call__(self, variants: Variants) -> Floats:
        """Shape (V, rows)."""
        if isinstance(variants, Shuffled):
            zones = self._problem.layout.zones.part(variants.zones)
            pairs, of_tile = _Pairs(self._gram, zones, across=False), self._shuffled
            return np.hstack([of_tile(variants, pairs, t) for t in self._tiles(variants, pairs)])
        if not variants.sets.any():
            tiles = even_spans(variants.rows, self._tile_rows(0))
            return np.tile(np.hstack([self._unmasked(t)[0] for t in tiles]), (len(variants), 1))
        pairs = self._atoms or _Pairs(self._gram, self._problem.layout.atoms.columns, across=True)
        self._atoms = pairs
        return np.hstack([self._masked(variants, pairs, t) for t in self._tiles(variants, pairs)])

    def _tile_rows(self, n_terms: int) -> int:
        return max(1, int(self._room // (8 * n_terms + 32 * self._problem.X.shape[1])))

    def _tiles(self, variants: Variants, pairs: _Pairs) -> list[range]:
        return even_spans(variants.rows, self._tile_rows(len(pairs.first)))

    def _unmasked(self, tile: range) -> tuple[Floats, Floats]:
        """``f·f`` (m,) and ``matrix @ f`` (p, m)."""
        if tile in self._kept:
            return self._kept[tile]
        matrix, offset = self._filter
        filtered = matrix.T @ self._problem.X[tile.start : tile.stop].T + offset[:, None]
        found = np.einsum("ji,ji->i", filtered, filtered), matrix @ filtered
        if len(tile) == len(self._problem.X):
            self._kept[tile] = found
        return found

    def _change(self, pairs: _Pairs, tile: range, donor: Floats) -> Floats:
        own = self._problem.X[tile.start : tile.stop, pairs.columns]
        return np.subtract(donor.T, own.T, order="C", dtype=np.float64)

    def _masked(self, variants: Masked, pairs: _Pairs, tile: range) -> Floats:
        layout, (base, pull) = self._problem.layout, self._unmasked(tile)
        change = self._change(pairs, tile, self._problem.donor_of(tile)[:, pairs.columns])
        terms, (starts, zones) = pairs.terms(change, pull[pairs.columns]), layout.atoms.zones
        out = np.empty((len(variants), len(tile)))
        for run in spans(range(len(variants)), max(1, int(self._room // (16 * len(terms))))):
            masks = unpack(variants.sets[run.start : run.stop], layout.n_zones)
            atoms = np.logical_or.reduceat(masks.T[zones], starts[:-1])
            applies = (atoms[pairs.first] & atoms[pairs.second]).astype(np.float64)
            out[run.start : run.stop] = applies.T @ terms + base
        return out

    def _shuffled(self, variants: Shuffled, pairs: _Pairs, tile: range) -> Floats:
        base, pull = self._unmasked(tile)
        pull, donors = pull[pairs.columns], variants.permutations[:, tile.start : tile.stop]
        changes = (
            self._change(pairs, tile, self._problem.X[np.ix_(d, pairs.columns)]) for d in donors
        )
        out: Floats = np.stack([pairs.terms(change, pull) for change in changes], axis=1) + base
        return out.reshape(len(variants), len(tile))

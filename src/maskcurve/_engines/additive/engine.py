"""Evaluate a form on variants, a tile of rows at a time so that the work stays in cache."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maskcurve._core.layout import Groups
from maskcurve._core.variants import Masked, Shuffled, Variants, even_spans, spans
from maskcurve._engines.additive.energy import Energy
from maskcurve._engines.additive.form import Form
from maskcurve._engines.additive.sums import apply_sets, swap_columns
from maskcurve._engines.shortcut import Request
from maskcurve._types import Floats, Ints

#: The sums being worked on, a batch's raw scores, and the tables kept between batches.
_STATE_BYTES = 2**20
_OUTPUT_BYTES = 2**21
_TABLE_BYTES = 2**26
#: Sums in a batch at most, which keeps a batch to a fraction of a second.
_BATCH_SUMS = 2**28
#: Exponents that add up to less than this can be multiplied as factors without leaving float64.
_SAFE_EXPONENT = 600


class _Table(NamedTuple):
    """A tile's unmasked state, and each atom's term, or its factor if `multiply`."""

    base: Floats
    atoms: Floats
    multiply: bool


class Additive:
    """With `at_once`, the heads are someone's predict, and they get batches as large as may be."""

    name = "additive"
    keeps_ties = False

    def __init__(self, form: Form, request: Request, at_once: bool = False) -> None:
        self._form, self._problem, self._at_once = form, request.problem, at_once
        self._heads = {method: form.heads[method] for method in request.methods}
        self.doubts = form.doubts or (not at_once and "decision_function" in form.heads)
        self.threaded, self._budget = not at_once, request.budget
        self._n_sums = form.weights.shape[1]
        self._n_scores = form.body(np.ones((1, self._n_sums, 1))).shape[1]
        self._curvature = np.zeros(0) if form.curvature is None else form.curvature
        n_rows, n_columns = self._problem.X.shape
        n_terms = 1 if request.repeats else 1 + len(self._problem.layout.atoms.columns.sizes)
        kept_bytes = 8 * self._n_sums * n_terms
        room = min(self._budget / 4, _TABLE_BYTES)
        self._keeps_tables = kept_bytes * n_rows <= room
        self._tables: dict[range, _Table] = {}
        self._energy = form.energy and Energy(form.energy, self._problem, room / 2)
        self._bases: dict[range, Floats] = {}
        in_cache = max(32, 8192 // self._n_sums)
        self._tile_rows = max(1, int(min(in_cache, room // (kept_bytes + 32 * n_columns))))

    def batch_size(self, total: int, workers: int) -> int:
        n_rows = len(self._problem.X)
        if self._at_once:
            variant_bytes = 8 * self._n_sums * n_rows
            if workers == 1 and variant_bytes * total <= self._budget / 4:
                return total
            return max(1, int(min(min(self._budget / 16, 2**23) // variant_bytes, total / 32)))
        # Tables that cannot be kept are made again for each batch, so batches have to be larger.
        room = min(self._budget / 32, _OUTPUT_BYTES * (1 if self._keeps_tables else 16))
        variant_bytes = 8 * n_rows * self._n_scores
        return max(1, int(min(room // variant_bytes, _BATCH_SUMS // (self._n_sums * n_rows))))

    def __call__(self, variants: Variants, whole: bool) -> dict[str, Floats]:
        scores = self._scores(variants)
        return {method: np.ascontiguousarray(head(scores)) for method, head in self._heads.items()}

    def _scores(self, variants: Variants) -> Floats:
        rows = variants.rows
        tiles = even_spans(rows, self._tile_rows)
        room = min(self._budget / 16, _OUTPUT_BYTES if self._n_sums == 1 else _STATE_BYTES)
        step = max(1, int(room // (8 * self._n_sums * len(tiles[0]))))
        if isinstance(variants, Masked):
            pieces = self._masked(variants, tiles, step)
        else:
            pieces = self._shuffled(variants, tiles, step)
        scores, energy = None, self._energy(variants) if self._energy else None
        for first, tile, state in pieces:
            columns = slice(tile.start - rows.start, tile.stop - rows.start)
            here = slice(first, first + len(state))
            if energy is not None:
                state[:, -1] = energy[here, columns]
            piece = self._form.body(state)
            shape = (len(variants), piece.shape[1], len(rows))
            if piece.shape == shape:
                return piece
            scores = np.empty(shape) if scores is None else scores
            scores[here, :, columns] = piece
        assert scores is not None
        return scores

    def _masked(
        self, variants: Masked, tiles: list[range], step: int
    ) -> Iterator[tuple[int, range, Floats]]:
        atoms = self._problem.layout.atoms
        links = atoms.of_zone[:], atoms.zones[:]  # Numba takes plain tuples faster.
        sets = np.concatenate([np.zeros((2, variants.sets.shape[1]), np.uint64), variants.sets])
        for tile in tiles:
            # The unmasked variant needs no table, and a study of shuffles has none.
            table = self._table(tile) if sets.any() else self._bare_table(tile)
            states = np.empty((3 + min(step, len(variants)), len(table.base)))
            states[:2] = table.base
            for run in spans(range(len(variants)), step):
                # Two states are known: the unmasked one, and the last of the run before.
                known = sets[run.start : run.stop + 2].copy()
                known[0] = 0
                apply_sets(known, 2, table.atoms, table.multiply, *links, states)
                states[1] = states[1 + len(run)]
                state = states[2 : 2 + len(run)].reshape(len(run), self._n_sums, len(tile))
                yield run.start, tile, state if table.multiply else self._finished(state)

    def _shuffled(
        self, variants: Shuffled, tiles: list[range], step: int
    ) -> Iterator[tuple[int, range, Floats]]:
        n_repeats = len(variants.repeats)
        zones = self._problem.layout.zones
        # Each part is a few zones, their columns copied out once for all tiles.
        most_columns = min(self._budget / 16, _TABLE_BYTES) // (8 * len(self._problem.X))
        n_zones = max(1, int(most_columns // max(1, zones.part(variants.zones).sizes.max())))
        for part in spans(variants.zones, n_zones):
            groups = zones.part(part)
            donor = self._columns(self._problem.X, groups.members)
            weights = self._form.weights[groups.members]
            for tile in tiles:
                base, own = self._base(tile), np.ascontiguousarray(donor[:, tile.start : tile.stop])
                sources = np.ascontiguousarray(variants.permutations[:, tile.start : tile.stop])
                for run in spans(range(len(part)), max(1, step // n_repeats)):
                    starts = groups.starts[run.start : run.stop + 1]
                    for repeats in spans(range(n_repeats), step):
                        state = np.empty((len(run), len(repeats), *base.shape))
                        rows = sources[repeats.start : repeats.stop]
                        swap_columns(
                            own, donor, rows, starts, weights, self._curvature, base, state
                        )
                        zone = part.start - variants.zones.start + run.start
                        first = zone * n_repeats + repeats.start
                        yield first, tile, self._finished(state.reshape(-1, *base.shape))

    def _finished(self, sums: Floats) -> Floats:
        return np.exp(sums, out=sums) if self._form.exponential else sums

    def _columns(self, rows: Floats, columns: Ints) -> Floats:
        """Those columns, measured from the origin, as rows of float64."""
        picked = np.ascontiguousarray(rows.T[columns], dtype=np.float64)
        if self._form.origin is not None:
            picked -= self._form.origin[columns, None]
        return picked

    def _base(self, tile: range) -> Floats:
        """The unmasked sums, shape (H, m)."""
        if tile in self._bases:
            return self._bases[tile]
        form, rows = self._form, self._problem.X[tile.start : tile.stop]
        if form.origin is not None:
            rows = rows - form.origin
        base: Floats = form.weights.T @ rows.T + form.bias[:, None]
        if form.curvature is not None:
            base += form.curvature[:, None] * np.einsum("ij,ij->i", rows, rows)
        if self._keeps_tables:
            self._bases[tile] = base
        return base

    def _bare_table(self, tile: range) -> _Table:
        return _Table(self._base(tile).ravel(), np.empty((0, 0)), False)

    def _table(self, tile: range) -> _Table:
        if tile in self._tables:
            return self._tables[tile]
        base = self._base(tile)
        terms = self._terms(self._problem.layout.atoms.columns, tile).reshape(-1, base.size)
        table = _Table(base.ravel(), terms, False)
        if self._form.exponential:
            reach = np.abs(base).max() + np.maximum(terms.max(axis=1), -terms.min(axis=1)).sum()
            if reach < _SAFE_EXPONENT:
                table = _Table(np.exp(table.base), np.exp(terms, out=terms), True)
        if self._keeps_tables:
            self._tables[tile] = table
        return table

    def _terms(self, groups: Groups, tile: range) -> Floats:
        """What filling each group of columns adds to the sums, shape (G, 1, H, m)."""
        own = self._columns(self._problem.X[tile.start : tile.stop], groups.members)
        donor = self._columns(self._problem.donor_of(tile), groups.members)
        sources = np.arange(len(tile))[None] % donor.shape[1]
        nothing = np.zeros((self._n_sums, len(tile)))
        terms = np.empty((len(groups.sizes), 1, *nothing.shape))
        weights = self._form.weights[groups.members]
        swap_columns(own, donor, sources, groups.starts, weights, self._curvature, nothing, terms)
        return terms


def worthwhile(form: Form, request: Request) -> bool:
    """Whether the form saves time. With very few zones the model's own BLAS call does as well."""
    n_rows, (n_columns, n_sums) = len(request.problem.X), form.weights.shape
    passes = max(1, request.repeats)
    ours = passes * n_columns * (2 + 0.07 * n_sums) + request.variants * n_sums * 0.2
    theirs = request.variants * n_columns * (1 + form.cost * n_sums)
    return bool(n_rows * (ours - theirs) < 20_000)

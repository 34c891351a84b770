"""Evaluate a form on variants, a tile of rows at a time so that the work stays in cache."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from maskcurve import kernels
from maskcurve._core.batch import Batch, ZonePaths, ZoneSets
from maskcurve._core.budget import MIB
from maskcurve._core.engine import Changes, Engine, Outputs, Traits
from maskcurve._core.pieces import pieces_of
from maskcurve._core.sets import unpack
from maskcurve._core.spans import cut, even_spans, how_many, spans
from maskcurve._engines.additive.form import Form
from maskcurve._engines.additive.products import scores_along, shuffled_changes
from maskcurve._engines.additive.sums import apply_paths, apply_sets
from maskcurve._engines.additive.tables import Tables
from maskcurve._engines.exponentials import exp_in_place
from maskcurve._engines.heads import identity
from maskcurve._engines.request import Request
from maskcurve._engines.stacked import Stacked
from maskcurve._types import Floats, Ints

#: The sums being worked on, and a batch's raw scores.
_STATE_BYTES, _OUTPUT_BYTES = MIB, MIB // 2
#: The sums of one variant in a tile, and the fewest rows that still vectorise.
_TILE_SUMS, _FEWEST_ROWS = 8192, 32
#: A batch may hold several tiles, up to this many rows.
_BATCH_ROWS = 512
_USES_OF_A_PIECE, _MORE_PATHS = 16, 8
#: An RBF kernel's shuffles go by factors if each donor serves this often, for so few scores.
_USES_OF_A_DONOR, _FEW_SCORES = 3, 3
#: Sums in a batch at most, which keeps it to a fraction of a second.
_BATCH_SUMS = 2**28

#: The number of a run's first variant, and its raw scores (V, C, m) on one tile.
type _Run = tuple[int, Floats]


class Additive(Engine):
    """With a `model`, the heads are its own predict on the narrow batch that the sums make."""

    def __init__(self, form: Form, request: Request, model: Stacked | None = None) -> None:
        layout, budget = request.data.layout, request.budget
        self._form, self._layout, self._n_sums = form, layout, form.weights.shape[1]
        self._tables = Tables(form, request.data, budget.tables)
        self._wild = self._tables.wild_rows()
        self._pieces = None if request.shuffles else pieces_of(layout)
        # A piece takes one pass over the state where its atoms take one each, but has to be made.
        self._sets_by_pieces = request.variants > _USES_OF_A_PIECE * len(self._pieces or ())
        n_terms = 0 if request.shuffles else len(layout.atoms.columns.sizes)
        n_terms += 2 * len(self._pieces) if self._pieces else 0
        # A row's part in the tables, and in the changes that they are made from.
        row_bytes = 8 * (self._n_sums * (1 + n_terms) + 2 * layout.n_columns)
        widest = max(self._n_sums, form.widest)
        affordable = how_many(budget.tables / 2, row_bytes)
        self._tile_rows = min(max(_FEWEST_ROWS, _TILE_SUMS // widest), affordable)
        self._state_cells = how_many(min(budget.call / 4, _STATE_BYTES), 8 * widest)
        # A kernel machine loads each row's table for each batch, so its batches hold many paths.
        output_bytes = _OUTPUT_BYTES * (_MORE_PATHS if form.readout else 1)
        n_scores = form.body(np.zeros((1, self._n_sums, 1))).shape[1]
        cells = min(
            how_many(min(budget.outputs, output_bytes), 8 * n_scores), _BATCH_SUMS // widest
        )
        self._by_factors = request.shuffles and bool(form.readout) and n_scores <= _FEW_SCORES
        self._room = budget.tables
        rows = max(self._tile_rows, min(_BATCH_ROWS, affordable))
        plain = form.body is identity and not form.exponential and not len(self._wild)
        self._traits = Traits(
            "additive",
            cells=cells,
            rows=len(request.data.X) if self._by_factors else rows,
            width=max(2, n_scores) if request.model.is_classifier else n_scores,
            threaded=True,
            walks=self._pieces is not None,
            linear=tuple(
                m for m, head in form.heads.items() if head is identity and plain and self._pieces
            ),
            # Close calls between labels, and a link that overflows, are left to the model.
            defers=form.defers
            or len(self._wild) > 0
            or any(
                form.heads[m] is np.exp or (m == "predict" and request.model.is_classifier)
                for m in request.methods
            ),
        )
        if model is not None:
            rest = model.traits
            cells = min(rest.cells, how_many(budget.outputs, 8 * self._n_sums))
            self._traits = replace(
                self._traits,
                cells=cells,
                one_call=rest.one_call,
                width=rest.width,
                threaded=False,
                walks=False,
            )

    @property
    def traits(self) -> Traits:
        return self._traits

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs:
        with np.errstate(over="ignore"):
            scores = self._scores(batch)
            if len(self._wild):
                wild = self._wild - batch.rows.start
                scores[..., wild[(wild >= 0) & (wild < len(batch.rows))]] = np.nan
            return {m: np.ascontiguousarray(self._form.heads[m](scores)) for m in methods}

    def changes(self, rows: range) -> list[Changes]:
        assert self._pieces is not None
        tiles = even_spans(rows, self._tile_rows)
        terms = (self._tables.of_pieces(t).terms.reshape(-1, self._n_sums, len(t)) for t in tiles)
        return [Changes(tile, self._pieces, each) for tile, each in zip(tiles, terms, strict=True)]

    def _scores(self, batch: Batch) -> Floats:
        data = self._tables.data
        n_taken = 0 if batch.donors is None else batch.donors.size
        if not self._by_factors or n_taken < _USES_OF_A_DONOR * len(data.donor):
            return self._tile_by_tile(batch)
        changes = shuffled_changes(self._form, data, batch, self._room)
        changes += self._unmasked[..., cut(batch.rows)]
        return changes.reshape(len(batch), *changes.shape[2:])

    @cached_property
    def _unmasked(self) -> Floats:
        return self._tile_by_tile(Batch.unmasked(self._tables.data.rows, self._layout.n_zones))

    def _tile_by_tile(self, batch: Batch) -> Floats:
        scores, tiles = None, even_spans(batch.rows, self._tile_rows)
        for tile in tiles:
            for first, part in self._runs(batch if len(tiles) == 1 else batch.narrowed(tile)):
                shape = len(batch), part.shape[1], len(batch.rows)
                if part.shape == shape:
                    return part
                scores = np.empty(shape) if scores is None else scores
                scores[first : first + len(part), :, cut(tile, batch.rows.start)] = part
        assert scores is not None
        return scores

    def _runs(self, batch: Batch) -> Iterator[_Run]:
        tile, zones = batch.rows, batch.zones
        # Sums that are the scores already need not stay in cache for a body.
        size = len(batch) if self._form.body is identity else how_many(self._state_cells, len(tile))
        if isinstance(zones, range):
            assert batch.donors is not None
            return self._shuffled(zones, batch.donors, tile, size)
        if isinstance(zones, ZonePaths):
            return self._along(zones, tile, size)
        return (self._row_by_row if batch.per_row else self._masked)(zones, tile, size)

    def _finished(self, states: Floats, multiplied: bool = False) -> Floats:
        if self._form.exponential and not multiplied:
            states = exp_in_place(states)
        return self._form.body(states)

    def _masked(self, zones: ZoneSets, tile: range, size: int) -> Iterator[_Run]:
        sets, atoms = zones.array[:, 0], self._layout.atoms
        if not sets.any():  # The unmasked variant needs no table, and a study of shuffles has none.
            yield 0, self._finished(np.tile(self._tables.base(tile), (len(sets), 1, 1)))
            return
        pieces = self._pieces if self._sets_by_pieces else None
        table = self._tables.of_atoms(tile) if pieces is None else self._tables.of_pieces(tile)
        of_pieces = None if pieces is None else (pieces.starts, pieces.neighbours)
        links = atoms.of_zone[:], atoms.zones[:], of_pieces
        # Two states are known: the unmasked one, and the last of the run before.
        states = np.empty((2 + min(size, len(sets)), len(table.base)))
        states[:2], known = table.base, np.zeros((2, sets.shape[1]), np.uint64)
        for run in spans(range(len(sets)), size):
            apply_sets(
                np.concatenate([known, sets[cut(run)]]), table.terms, table.multiply, *links, states
            )
            states[1], known[1] = states[1 + len(run)], sets[run.stop - 1]
            new = states[2 : 2 + len(run)].reshape(len(run), self._n_sums, len(tile))
            yield run.start, self._finished(new, table.multiply)

    def _row_by_row(self, zones: ZoneSets, tile: range, size: int) -> Iterator[_Run]:
        """Each row's sets, as a matrix of its masked atoms times the matrix of their terms."""
        _, terms, multiply = self._tables.of_atoms(tile)
        terms = (np.log(terms) if multiply else terms).reshape(len(terms), -1, len(tile))
        terms = terms.transpose(2, 0, 1).copy()
        for run in spans(range(len(zones)), min(size, how_many(_STATE_BYTES, terms[:, :, 0].size))):
            sets = zones.array[cut(run)].swapaxes(0, 1).reshape(len(tile) * len(run), -1)
            masks = unpack(sets, self._layout.n_zones)
            if self._layout.overlaps:
                by_zone, masks = masks, np.empty((len(masks), terms.shape[1]), dtype=bool)
                kernels.column_masks(by_zone, *self._layout.atoms.of_zone, masks)
            sums = masks.reshape(len(tile), len(run), -1).astype(np.float64) @ terms
            yield run.start, self._finished(sums.transpose(1, 2, 0) + self._tables.base(tile))

    def _along(self, paths: ZonePaths, tile: range, size: int) -> Iterator[_Run]:
        assert self._pieces is not None
        pieces, readout = self._pieces.along(paths.array), self._form.readout
        if readout is not None and self._tables.of_atoms(tile).multiply:
            base, factors, _ = self._tables.row_by_row(tile)
            out = np.empty((len(tile), len(paths), len(readout.offset)))
            scores_along(base, factors, pieces, paths.shortest, readout.matrix.T.copy(), out)
            yield 0, np.add(out.transpose(1, 2, 0), readout.offset[:, None], order="C")
            return
        base, terms, multiply = self._tables.of_pieces(tile)
        for run in spans(range(len(pieces)), how_many(size, paths.n_prefixes)):
            states = np.empty((len(run), paths.n_prefixes, len(base)))
            apply_paths(base, terms, pieces[cut(run)], multiply, states)
            sums = states.reshape(-1, self._n_sums, len(tile))
            yield run.start * paths.n_prefixes, self._finished(sums, multiply)

    def _shuffled(self, zones: range, donors: Ints, tile: range, size: int) -> Iterator[_Run]:
        base, n_repeats = self._tables.base(tile), len(donors)
        for part in spans(zones, how_many(size, n_repeats)):
            groups = self._layout.zones.part(part)
            for repeats in spans(range(n_repeats), size):
                sums = self._tables.swapped(groups, tile, donors[cut(repeats)], base)
                first = (part.start - zones.start) * n_repeats + repeats.start
                yield first, self._finished(sums.reshape(-1, *base.shape))

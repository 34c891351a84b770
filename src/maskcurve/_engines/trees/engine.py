"""Evaluate a forest on variants."""

from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from maskcurve._core.batch import Batch, ZonePaths, ZoneSets
from maskcurve._core.budget import MIB
from maskcurve._core.data import Data
from maskcurve._core.engine import Engine, Outputs, Traits
from maskcurve._core.rounding import FLOAT32_LIMIT
from maskcurve._core.sets import n_words
from maskcurve._core.spans import cut, how_many, spans
from maskcurve._engines.request import Request
from maskcurve._engines.trees.forest import Forest, Nodes
from maskcurve._engines.trees.readers import READERS
from maskcurve._engines.trees.walks import (
    sift_shuffled,
    steps_by_atom,
    variants_by_atom,
    walk_masked,
    walk_paths,
    walk_shuffled,
)
from maskcurve._models.kinds import kind_of
from maskcurve._types import Floats, Ints

_OUTPUT_BYTES = 8 * MIB
#: Variants, and orders, in one walk: their running sums then stay in the fastest cache.
_WALK_VARIANTS, _WALK_ORDERS = 2048, 256
#: Repeats in one walk, which carries them as the bits of a word.
_WALK_REPEATS = 64
#: Walks in one kernel call at most, so that Ctrl-C is heard between calls.
_WALKS = 2**14
_FEWEST_ROWS, _BATCH_ROWS = 64, 512
#: Sifting looks at every node for every row and donor, and a walk only at those on its way. Up to
#: this many nodes of a tree for each row, sifting is the quicker.
_SIFTED_NODES = 5000
#: Nodes times rows in one call of that kernel.
_SIFTS = 2**27
#: Sifting takes as many rows as fit a batch with this many repeats of one zone.
_USUAL_REPEATS = 10


def trees(estimator: Any, request: Request) -> Trees | None:
    forest = READERS[kind_of(estimator)](estimator, request)
    if forest is None or not set(request.methods) <= forest.heads.keys():
        return None
    data, prepare = request.data, forest.prepare or np.asarray
    X = prepare(data.X)
    donor = X if data.donor is data.X else prepare(data.donor)
    takes_nan = not hasattr(estimator, "fit") or estimator.__sklearn_tags__().input_tags.allow_nan
    # What the model would refuse must reach it.
    for values in (X,) if donor is X else (X, donor):
        if max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > FLOAT32_LIMIT:
            return None
        if not takes_nan and np.isnan(values).any():
            return None
    dtype = np.float32 if forest.float32 else np.float64
    shared, X = donor is X, X.astype(dtype, copy=False)
    if forest.nodes.links[:, 0].max() >= X.shape[1]:
        return None
    return Trees(
        forest, Data(X, X if shared else donor.astype(dtype, copy=False), data.layout), request
    )


class Trees(Engine):
    def __init__(self, forest: Forest, data: Data, request: Request) -> None:
        self._forest, self._data, self._room = forest, data, request.budget.call
        self._tile_rows = how_many(_WALKS, len(forest.nodes.roots))
        n_scores = len(forest.offset)
        width = max(2, n_scores) if request.model.is_classifier else n_scores
        cells = how_many(min(request.budget.outputs, _OUTPUT_BYTES), 8 * width)
        rows = how_many(cells, _USUAL_REPEATS)
        self._sifts = request.shuffles and self._suits_sifting(min(rows, len(data.X)))
        if not self._sifts:  # A walk pays best when it carries all the variants that it can.
            carried = min(request.variants, _WALK_ORDERS * (data.layout.n_zones + 1))
            rows = min(max(_FEWEST_ROWS, how_many(cells, carried)), _BATCH_ROWS)
        self._traits = Traits(
            "trees",
            cells=cells,
            rows=rows,
            width=width,
            threaded=True,
            walks=True,
            exact=forest.exact,
            defers="predict" in request.methods and request.model.is_classifier,
        )

    @property
    def traits(self) -> Traits:
        return self._traits

    def outputs(self, batch: Batch, methods: tuple[str, ...]) -> Outputs:
        sums = np.empty((len(batch), len(self._forest.offset), len(batch.rows)))
        if isinstance(batch.zones, range):
            assert batch.donors is not None
            shuffle = self._sifted if self._sifts else self._shuffled
            shuffle(batch.zones, batch.donors, batch.rows, sums)
        elif isinstance(batch.zones, ZonePaths):
            self._along(batch.zones, batch.rows, sums)
        else:
            self._masked(batch.zones, batch.rows, sums)
        if self._forest.offset.any():
            sums += self._forest.offset[:, None]
        scores = self._forest.body(sums)
        return {method: self._forest.heads[method](scores) for method in methods}

    def _tiles(self, n_rows: int, row_bytes: int = 0) -> list[tuple[int, int]]:
        size = min(self._tile_rows, how_many(self._room, row_bytes))
        return [(tile.start, tile.stop) for tile in spans(range(n_rows), size)]

    def _for_a_walk(self, rows: range) -> tuple[Nodes, Floats, Floats, Ints]:
        """The trees, the rows, their fill, and each column's atom."""
        data = self._data
        atom_of = data.layout.atoms.columns.owner_of_each(data.layout.n_columns)
        return self._forest.nodes, data.X[cut(rows)], data.fill_of(rows), atom_of

    def _masked(self, zones: ZoneSets, rows: range, sums: Floats) -> None:
        atoms, given = self._data.layout.atoms, self._for_a_walk(rows)
        n_atoms = len(atoms.columns.sizes)
        for run in spans(range(len(zones)), _WALK_VARIANTS):
            sets, words = zones.array[cut(run)], n_words(len(run))
            shared = sets.shape[1] == 1
            for tile in self._tiles(len(rows), 0 if shared else 8 * n_atoms * words):
                if not (shared and tile[0]):
                    own = np.ascontiguousarray(sets if shared else sets[:, slice(*tile)])
                    masking = np.zeros((own.shape[1], n_atoms, words), dtype=np.uint64)
                    variants_by_atom(own, *atoms.of_zone, masking)
                walk_masked(*given, masking, tile, sums[cut(run)])

    def _along(self, paths: ZonePaths, rows: range, sums: Floats) -> None:
        atoms, given = self._data.layout.atoms, self._for_a_walk(rows)
        n_atoms = len(atoms.columns.sizes)
        by_path = sums.reshape(len(paths.array), paths.n_prefixes, *sums.shape[1:])
        for run in spans(range(len(paths.array)), _WALK_ORDERS):
            orders = paths.array[cut(run)]
            shared = orders.shape[1] == 1
            for tile in self._tiles(len(rows), 0 if shared else 4 * n_atoms * len(run)):
                if not (shared and tile[0]):
                    own = np.ascontiguousarray(orders if shared else orders[:, slice(*tile)])
                    steps = np.full((own.shape[1], n_atoms, len(run)), paths.n_prefixes, np.int32)
                    steps_by_atom(own, paths.shortest, *atoms.of_zone, steps)
                walk_paths(*given, steps, tile, by_path[cut(run)])

    def _suits_sifting(self, n_rows: int) -> bool:
        nodes, data = self._forest.nodes, self._data
        looks = len(nodes.links) / len(nodes.roots) * (1 + len(data.donor) / n_rows)
        return looks <= _SIFTED_NODES and not data.layout.overlaps

    @cached_property
    def _donor_columns(self) -> Floats:
        return self._data.donor.T.copy()

    def _sifted(self, zones: range, donors: Ints, rows: range, sums: Floats) -> None:
        data, nodes, groups = self._data, self._forest.nodes, self._data.layout.zones.part(zones)
        zone_of = groups.owner_of_each(data.layout.n_columns)
        donor = self._donor_columns
        X = donor if data.donor is data.X and rows == data.rows else data.X[cut(rows)].T.copy()
        if donors.size < len(data.donor):  # Not all of them are needed.
            donor = donor.take(donors.ravel(), axis=1)
            donors = np.arange(donors.size).reshape(donors.shape)
        own = np.zeros(sums.shape[1:])
        change = np.zeros((len(zones), *own.shape, len(donors)))
        given = X, donor, donors.T.astype(np.uint32, order="C"), zone_of
        size = how_many(_SIFTS * len(nodes.roots), len(nodes.links) * (len(rows) + donor.shape[1]))
        for run in spans(range(len(nodes.roots)), size):
            sift_shuffled(nodes, (run.start, run.stop), *given, own, change)
        np.add(np.moveaxis(change, -1, 1), own, out=sums.reshape(len(zones), -1, *own.shape))

    def _shuffled(self, zones: range, donors: Ints, rows: range, sums: Floats) -> None:
        X, width = self._data.X[cut(rows)], self._data.layout.n_columns
        by_zone = sums.reshape(len(zones), len(donors), *sums.shape[1:])
        runs = [(run.start, run.stop) for run in spans(range(len(donors)), _WALK_REPEATS)]
        for part in spans(zones, how_many(min(self._room, _OUTPUT_BYTES), width)):
            groups = self._data.layout.zones.part(part)
            in_zone = np.zeros((len(part), width), dtype=bool)
            in_zone[groups.owners, groups.members] = True
            given = self._data.donor, donors, groups.transposed(width)[:], in_zone
            for tile, run in product(self._tiles(len(rows)), runs):
                walk_shuffled(
                    self._forest.nodes, X, *given, tile, run, by_zone[cut(part, zones.start)]
                )

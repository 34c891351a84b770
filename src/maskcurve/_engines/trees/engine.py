"""Evaluate a forest on variants."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from maskcurve._core.sets import n_words
from maskcurve._core.variants import Masked, Problem, Shuffled, Variants, spans
from maskcurve._engines.shortcut import Request, in_turn
from maskcurve._engines.trees.forest import Forest
from maskcurve._engines.trees.walks import variants_by_atom, walk_masked, walk_shuffled
from maskcurve._types import Floats

_OUTPUT_BYTES = 2**25
#: Variants in one walk: their running sums then stay in the fastest cache.
_WALK_VARIANTS = 2048
#: Walks in one kernel call at most, so that Ctrl-C is heard between calls.
_WALKS = 2**14


class Trees:
    name = "trees"
    threaded = True

    def __init__(self, forest: Forest, request: Request) -> None:
        problem = request.problem
        dtype: type[np.floating[Any]] = np.float32 if forest.float32 else np.float64
        X = problem.X.astype(dtype, copy=False)
        donor = X if request.repeats else problem.donor.astype(dtype, copy=False)
        self._problem, self._forest = Problem(X, donor, problem.layout), forest
        self._heads = {method: forest.heads[method] for method in request.methods}
        self.keeps_ties = forest.keeps_ties
        self.doubts = "predict" in request.methods and "predict_proba" in forest.heads
        self._room = min(request.budget / 16, _OUTPUT_BYTES)
        self._shuffles, self._spread = request.repeats > 0, request.spread
        self._tile_rows = max(1, _WALKS // len(forest.nodes.roots))

    def batch_size(self, total: int, workers: int) -> int:
        size = self._room // (8 * len(self._forest.offset) * len(self._problem.X))
        size = min(size, math.inf if self._shuffles else _WALK_VARIANTS)
        # Each batch walks every row's own path again, so threads share out rows, not variants.
        return max(1, int(size if self._spread else min(size, math.ceil(total / workers))))

    def __call__(self, variants: Variants, whole: bool) -> dict[str, Floats]:
        sums = self._masked(variants) if isinstance(variants, Masked) else self._shuffled(variants)
        sums += self._forest.offset[:, None]
        scores = self._forest.body(sums)
        return {method: head(scores) for method, head in self._heads.items()}

    def _masked(self, variants: Masked) -> Floats:
        problem, rows = self._problem, variants.rows
        atoms = problem.layout.atoms
        atom_of = np.full(problem.layout.n_columns, -1)
        atom_of[atoms.columns.members] = atoms.columns.owners
        masking = np.zeros((len(atoms.columns.sizes), n_words(len(variants))), dtype=np.uint64)
        variants_by_atom(variants.sets, *atoms.of_zone, masking)
        tiles = list(spans(rows, self._tile_rows))
        pieces = [np.empty((len(variants), len(self._forest.offset), len(tile))) for tile in tiles]
        walk = partial(walk_masked, self._forest.nodes)
        self._run(
            partial(walk, problem.X[t.start : t.stop], problem.donor_of(t), atom_of, masking, out)
            for t, out in zip(tiles, pieces, strict=True)
        )
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=2)

    def _run(self, jobs: Iterable[Callable[[], None]]) -> None:
        (self._spread or in_turn)(list(jobs))

    def _shuffled(self, variants: Shuffled) -> Floats:
        X, nodes = self._problem.X, self._forest.nodes
        shape = len(self._forest.offset), len(X)
        sums = np.empty((len(variants.zones), len(variants.repeats), *shape))
        for part in spans(variants.zones, max(1, int(self._room) // X.shape[1])):
            zones = self._problem.layout.zones.part(part)
            in_zone = np.zeros((len(part), X.shape[1]), dtype=bool)
            in_zone[zones.owners, zones.members] = True
            starts, members = zones.transposed(X.shape[1])
            out = sums[part.start - variants.zones.start :][: len(part)]
            walk = partial(
                walk_shuffled, nodes, X, variants.permutations, (starts, members), in_zone
            )
            tiles, runs = spans(variants.rows, self._tile_rows), spans(range(sums.shape[1]), 64)
            self._run(
                partial(walk, (tile.start, tile.stop), (run.start, run.stop), out)
                for tile, run in product(tiles, runs)
            )
        return sums.reshape(-1, *shape)

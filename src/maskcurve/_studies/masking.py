"""Scores of sets under a fill, each distinct set evaluated once, and the curves that they make."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from maskcurve._core.paths import AREAS, DIRECTIONS, Paths
from maskcurve._core.scorer import set_scores
from maskcurve._core.sets import SetTable, n_words, no_zones, pack
from maskcurve._core.variants import Masked, spans
from maskcurve._inputs.options import choice
from maskcurve._studies.study import Study
from maskcurve._types import Floats, Ints, Sets


class Masking:
    def __init__(self, study: Study, direction: str, area: str) -> None:
        self.study, self.n_zones = study, study.layout.n_zones
        self.paths = Paths(
            study.layout, choice("direction", direction, DIRECTIONS), choice("area", area, AREAS)
        )
        #: The outputs of the table's rows 1 to `keep` are kept, in pieces, as they are evaluated.
        self.keep = 0
        self.kept: list[Floats] = []
        self.forget()

    def forget(self) -> None:
        self.table = SetTable(self.n_zones)
        self.table.add(no_zones(self.n_zones))
        self.table.scores[0] = 0.0
        self._n_scored = 1

    @property
    def capacity(self) -> float:
        """How many sets the table may hold: at least all of 20 zones, or all that fit one call."""
        affordable = min(self.study.budget / 16, 2**26) / SetTable.bytes_per_set(self.n_zones)
        one_call = min(self.study.stacked.most_in_one_call, 2**23 / n_words(self.n_zones))
        return max(affordable, one_call, 2**20 if self.n_zones <= 20 else 2**13)

    def block_size(self, depth: int) -> int:
        """How many orders to hold the sets of at a time."""
        room = min(self.study.budget / 16, 2**23)
        return max(1, int(room / (depth * (48 + 16 * n_words(self.n_zones)))))

    def scores(self, sets: Sets) -> Floats:
        rows = self.table.add(sets)
        self.score_pending()
        return self.table.scores[rows]

    def points(self, chosen: Sets) -> Floats:
        """For sets of any leading shape."""
        flat = chosen.reshape(-1, chosen.shape[-1])
        return self.paths.points(self.scores(self.paths.masked(flat))).reshape(chosen.shape[:-1])

    def curves(self, orders: Ints) -> Floats:
        return self.paths.curves(orders, self.scores(self.paths.sets(orders)))

    def open(self) -> None:
        """Choose the engine and bind the metric, if no set has done so yet."""
        if not self.study.opened:
            some = np.arange(self.n_zones) <= np.array([[0], [self.n_zones // 2]])
            self.scores(pack(some))

    def score_pending(self) -> None:
        table, first = self.table, self._n_scored
        if first == len(table):
            return
        pending = np.arange(first, len(table))
        n_kept = max(0, self.keep + 1 - first)
        if self.n_zones < 32 and 4 * len(pending) > 2**self.n_zones:
            # Most sets are wanted. In numeric order each is one zone more than a recent one.
            pending[n_kept:] = pending[n_kept:][np.argsort(table.sets[first + n_kept :, 0])]
        done = 0

        def collect(result: tuple[Floats, Floats]) -> None:
            nonlocal done
            scores, outputs = result
            table.scores[pending[done : done + len(scores)]] = scores
            done += len(scores)
            if len(outputs):
                self.kept.append(outputs)

        try:
            self.study.evaluate(
                set_scores, partial(self._batches, pending, n_kept), len(pending), collect
            )
        except BaseException:  # Ctrl-C too: keep what is scored, and drop the rest of the request.
            self.table = table.scored()
            raise
        finally:
            self._n_scored = len(self.table)

    def _batches(self, pending: Ints, n_kept: int, first: int, size: int) -> Iterator[Masked]:
        for run in spans(range(len(pending)), size, first):
            sets = self.table.sets[pending[run.start : run.stop]]
            yield Masked(sets, self.study.rows, max(0, n_kept - run.start))

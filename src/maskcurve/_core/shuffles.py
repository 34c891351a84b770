"""Row permutations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maskcurve._core.spans import spans
from maskcurve._types import Ints


@dataclass(frozen=True, eq=False)
class Permutations:
    """The `given` permutations, or random ones from `seed` that stay within `strata`."""

    count: int
    n_rows: int
    seed: int = 0
    strata: Ints | None = None
    given: Ints | None = None

    def blocks(self, size: int) -> Iterator[tuple[range, Ints]]:
        rng = np.random.default_rng(self.seed)
        for repeats in spans(range(self.count), size):
            if self.given is not None:
                block = np.array(self.given[repeats.start : repeats.stop], np.intp, order="C")
            else:
                block = np.tile(np.arange(self.n_rows), (len(repeats), 1))
                rng.permuted(block, axis=1, out=block)
            if self.strata is not None:
                grouped = np.argsort(self.strata[block], axis=1, kind="stable")
                places = np.argsort(self.strata, kind="stable")
                block[:, places] = np.take_along_axis(block, grouped, axis=1)
            yield repeats, block

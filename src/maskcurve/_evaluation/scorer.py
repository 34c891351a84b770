"""An engine and its metrics: all that a worker needs to turn a batch into numbers."""

from dataclasses import dataclass

import numpy as np

from maskcurve._core.batch import Batch, ZonePaths
from maskcurve._core.engine import Engine, Outputs, Traits, count
from maskcurve._core.rounding import settle
from maskcurve._core.sets import SetTable
from maskcurve._core.spans import cut
from maskcurve._engines.checked import ask_the_model
from maskcurve._metrics.metric import Metric
from maskcurve._metrics.scorers import NO_METHOD
from maskcurve._types import Floats, Ints


def for_engine(batch: Batch, traits: Traits, n_zones: int) -> tuple[Batch, Ints | None]:
    """For an engine that does not walk paths: their distinct sets, and where each variant's is."""
    if traits.walks or not isinstance(batch.zones, ZonePaths):
        return batch, None
    sets = batch.zones.as_sets(n_zones)
    if batch.per_row:
        return Batch(batch.rows, sets), None
    table = SetTable(n_zones)
    places = table.add(sets.array[:, 0])
    return Batch.of_sets(table.sets, batch.rows), places


@dataclass(frozen=True, eq=False)
class Scorer:
    """`jitter` (C, n) is how far each method's outputs move by rounding alone.

    `first` is a batch whose outputs are known already.
    """

    engine: Engine
    metrics: tuple[Metric, ...]
    jitter: Outputs
    n_zones: int
    first: tuple[Batch, Outputs] | None = None

    @property
    def metric(self) -> Metric:
        return self.metrics[0]

    def outputs(self, batch: Batch) -> Outputs:
        batch, places = for_engine(batch, self.engine.traits, self.n_zones)
        if self.first is not None and batch.same_as(self.first[0]):
            values = dict(self.first[1])
        else:
            values = self.engine.outputs(batch, tuple(self.jitter))
        count(cells=batch.n_cells)
        rows = cut(batch.rows)
        for metric in self.metrics:
            if metric.method == NO_METHOD:
                continue
            if metric.close_calls is not None and not self.engine.traits.exact:
                own = {metric.method: values[metric.method]}
                ask_the_model(self.engine, batch, own, metric.close_calls(own[metric.method], rows))
            flat = values[metric.method].reshape(len(batch), -1, copy=False)
            baseline = metric.unmasked.values[:, rows].ravel()
            settle(flat, baseline, self.jitter[metric.method][:, rows].ravel())
        if any(metric.method == NO_METHOD for metric in self.metrics):
            values[NO_METHOD] = np.zeros((len(batch), 1, len(batch.rows)))
        return values if places is None else {m: each[places] for m, each in values.items()}

    def read(self, batch: Batch) -> Floats:
        """The outputs that the first metric reads."""
        return self.outputs(batch)[self.metric.method]

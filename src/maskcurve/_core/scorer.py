"""An engine and its metrics: all that a worker needs to turn variants into scores."""

from dataclasses import dataclass

import numpy as np

from maskcurve._core.metric import Metric
from maskcurve._core.rounding import settle
from maskcurve._core.variants import Engine, Masked, Outputs, Variants
from maskcurve._types import Floats


@dataclass(frozen=True, eq=False)
class Scorer:
    engine: Engine
    metrics: tuple[Metric, ...]
    baseline: dict[str, Floats]
    jitter: dict[str, Floats]

    def settled(self, variants: Variants, outputs: Outputs) -> Outputs:
        """The outputs, with those of variants that only rounding moved put back on the baseline."""
        rows = slice(variants.rows.start, variants.rows.stop)
        for method, values in outputs.values.items():
            baseline = np.ascontiguousarray(self.baseline[method][:, rows])
            settle(values, baseline, self.jitter[method])
        return outputs

    def outputs(self, variants: Variants, whole: bool = False) -> Outputs:
        return self.settled(variants, self.engine.outputs(variants, whole))


def set_scores(scorer: Scorer, variants: Masked, outputs: Outputs) -> tuple[Floats, Floats]:
    """The scores (V,), and the outputs that were to be kept."""
    metric = scorer.metrics[0]
    values = outputs.values[metric.method]
    return metric.scores(values), values[: variants.keep].copy()


def row_scores(scorer: Scorer, variants: Masked, outputs: Outputs) -> Floats:
    """Shape (V, rows)."""
    metric = scorer.metrics[0]
    rows = np.arange(variants.rows.start, variants.rows.stop)
    return metric.row_scores(outputs.values[metric.method], rows)

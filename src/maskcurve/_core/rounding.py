"""What counts as the same number."""

from typing import Any, NamedTuple

import numpy as np

from maskcurve._jit import kernel
from maskcurve._types import Bools, Floats

DOUBLE = float(np.finfo(np.float64).eps)
#: Trees round their input to float32, and refuse what is too large for it.
FLOAT32_LIMIT = 3e38
#: Two numbers tie within this many times their rounding.
TIE_EPSILONS = 8
#: Long sums in float64 differ by more, for merely sitting elsewhere in a batch.
_LEAST_JITTER = 256 * DOUBLE
#: A sample of this many rows tells the size of a typical one.
_SAMPLE = 1024


def epsilon(*dtypes: np.dtype[Any]) -> float:
    """Of the coarsest dtype. Integers and labels are exact, and held as float64."""
    return max([DOUBLE] + [float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f"])


def slack(eps: float) -> float:
    """The relative gap allowed between two ways to compute an output."""
    return 1e-9 if eps == DOUBLE else eps**0.5 / 2  # 2e-4 in float32.


class Precision(NamedTuple):
    """The epsilons of an output's own dtype, and of the coarser of that and X's.

    An output is rounded to its own dtype. Only the part of it that varies with X can have been
    computed in X's: a forest's float64 mean of a million is no rougher for a float32 X.
    """

    output: float
    varying: float

    @classmethod
    def of(cls, output: np.dtype[Any], X: np.dtype[Any]) -> Precision:
        return cls(epsilon(output), epsilon(output, X))

    def noise(self, baseline: Floats, counted: Bools) -> tuple[Floats, Floats]:
        """The rounding of each output (C, n), and its jitter. Both are its own row's.

        The jitter is how far it may move when nothing that the model reads has changed. An output
        that is near zero by chance is as rough as a small one of the `counted` rows.
        """
        sample = baseline[:, counted]
        sample = sample[:, :: 1 + sample.shape[1] // _SAMPLE]
        middle = _quantile(sample, 0.5)
        size = np.maximum(np.abs(baseline), _quantile(np.abs(sample), 0.25))
        swing = np.maximum(np.abs(baseline - middle), _quantile(np.abs(sample - middle), 0.25))
        # A coarse output's last digit may flip. More than that can be a real effect.
        of_size = max(self.output, _LEAST_JITTER) * size
        of_swing = max(TIE_EPSILONS * self.varying, _LEAST_JITTER) * swing
        return np.maximum(self.output * size, self.varying * swing), np.maximum(of_size, of_swing)

    def agree(self, ours: Floats, theirs: Floats) -> bool:
        """Whether two computations of the same cells (C, M) differ only by rounding."""
        if ours.shape != theirs.shape or not np.isfinite(theirs).all():
            return False
        swing = np.abs(theirs - _quantile(theirs, 0.5)).max(axis=0)
        moved = swing[swing > 0]
        swing = np.maximum(swing, 4 * _quantile(moved, 0.5) if len(moved) else 0)
        size = np.abs(theirs).max(axis=0) * max(8 * TIE_EPSILONS * self.output, 16 * _LEAST_JITTER)
        return bool((np.abs(ours - theirs) <= size + slack(self.varying) * swing).all())


def _quantile(values: Floats, share: float) -> Floats:
    """Along the last axis, which is kept. On a few values this is far quicker than NumPy's own."""
    return np.sort(values)[..., int(share * (values.shape[-1] - 1)), None]


@kernel
def settle(outputs: Floats, baseline: Floats, jitter: Floats) -> None:
    """Give the baseline's own values to each variant that is within jitter of it everywhere."""
    for v in range(len(outputs)):
        i = 0
        while i < len(baseline) and abs(outputs[v, i] - baseline[i]) <= jitter[i]:
            i += 1
        if i == len(baseline):
            for i in range(len(baseline)):
                outputs[v, i] = baseline[i]

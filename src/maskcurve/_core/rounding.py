"""What counts as the same number."""

from typing import Any

import numpy as np

from maskcurve._jit import kernel
from maskcurve._types import Floats

DOUBLE = float(np.finfo(np.float64).eps)
#: Trees round their input to float32, and refuse what is too large for it.
FLOAT32_LIMIT = 3e38
#: Two scores tie within this many epsilons of the outputs' magnitude.
TIE_EPSILONS = 8


def epsilon(*dtypes: np.dtype[Any]) -> float:
    """Of the coarsest dtype. Integers and labels are exact, and held as float64."""
    return max([DOUBLE] + [float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind == "f"])


def slack(eps: float) -> float:
    """The relative gap allowed between two ways to compute an output."""
    return 1e-9 if eps == DOUBLE else eps**0.5 / 2  # 2e-4 in float32.


def agree(ours: Floats, theirs: Floats, baseline: Floats, eps: float) -> bool:
    """Whether two computations of the same outputs differ only by rounding."""
    if ours.shape != theirs.shape:
        return False
    size = max(np.abs(ours).max(), np.abs(baseline).max())
    return bool(np.abs(ours - theirs).max() <= slack(eps) * size)


def jitter(baseline: Floats, eps: float) -> Floats:
    """For each output (C,), how far BLAS may move it merely for sitting elsewhere in a batch."""
    jitter: Floats = max(TIE_EPSILONS * eps, 256 * DOUBLE) * np.abs(baseline).max(axis=1)
    return jitter


@kernel
def settle(outputs: Floats, baseline: Floats, jitter: Floats) -> None:
    """Give the baseline's own values to each variant that is within jitter of it everywhere."""
    n_variants, n_outputs, n_rows = outputs.shape
    for v in range(n_variants):
        still = True
        for c in range(n_outputs):
            i = 0
            while still and i < n_rows:
                still = abs(outputs[v, c, i] - baseline[c, i]) <= jitter[c]
                i += 1
        if still:
            for c in range(n_outputs):
                for i in range(n_rows):
                    outputs[v, c, i] = baseline[c, i]

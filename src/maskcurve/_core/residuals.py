"""What the other columns do not hold of each zone: its residuals under ridge regression.

No row takes part in its own prediction. With more columns than rows, that is what keeps a residual
from being zero.
"""

import numpy as np

from maskcurve._core.layout import Groups
from maskcurve._types import Floats

#: Penalties to try, as shares of the number of rows. Each zone gets the one that predicts it best.
_PENALTIES = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10)


def residuals(X: Floats, zones: Groups) -> Floats:
    """Shape (n, len(zones.members)): each zone's columns, less their leave-one-out predictions.

    With Z the standardised X and ``G = inv(Z Z' + penalty)``, leaving a zone's columns S out of Z
    changes G by a matrix of their rank (Woodbury), so one factorisation of Z serves every zone.
    """
    n_rows = len(X)
    centred = X - X.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0) * (np.ptp(X, axis=0) > 0)
    U, sizes, Vt = np.linalg.svd(
        centred / np.where(spread > 0, spread, np.inf), full_matrices=False
    )
    real = sizes > sizes[0] * n_rows * np.finfo(np.float64).eps
    U, sizes, V = U[:, real], sizes[real], Vt[real].T
    # What lies outside Z's own directions, and outside the constant, which is not penalised.
    outside = np.maximum(1 - 1 / n_rows - (U * U).sum(axis=1), 0) * (len(sizes) < n_rows - 1)
    best, least = np.zeros((n_rows, len(zones.members))), np.full(len(zones.sizes), np.inf)
    for penalty in n_rows * np.array(_PENALTIES):
        inverse = 1 / (sizes**2 + penalty)
        diagonal = (U * U) @ inverse + outside / penalty
        pulled = (U * (sizes * inverse)) @ V.T  # G Z.
        for width in np.unique(zones.sizes[zones.sizes > 0]).tolist():
            alike = np.flatnonzero(zones.sizes == width)
            entries = zones.starts[alike, None] + np.arange(width)
            own, A = V[zones.members[entries]], pulled.T[zones.members[entries]]
            # One less S' G S, as a sum of positive parts, so that nothing cancels.
            rest = (own * (penalty * inverse)) @ own.swapaxes(1, 2)
            if len(sizes) < len(V):
                rest += np.eye(width) - own @ own.swapaxes(1, 2)
            solved = A / rest if width == 1 else np.linalg.solve(rest, A)
            left = solved / (diagonal + (solved * A).sum(axis=1))[:, None]
            errors = (left * left).sum(axis=(1, 2))
            better = errors < least[alike]
            least[alike[better]] = errors[better]
            best[:, entries[better].ravel()] = left[better].reshape(-1, n_rows).T
    scaled: Floats = best * spread[zones.members]
    return scaled

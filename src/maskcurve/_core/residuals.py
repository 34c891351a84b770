"""What the other columns do not hold of each zone: its residuals under ridge regression.

No row takes part in its own prediction, and nor do its replicates. With more columns than rows,
that is what keeps a residual from being zero.
"""

from collections.abc import Iterator

import numpy as np

from maskcurve._core.layout import Groups
from maskcurve._core.spans import cut, how_many, spans
from maskcurve._types import Floats, Ints

#: Penalties to try, as shares of the number of rows. Each zone gets the one that predicts it best.
_PENALTIES = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1, 10)
#: Zones are solved together while their matrices have this many entries.
_AT_ONCE = 2**20


def residuals(X: Floats, zones: Groups, units: Ints) -> Floats:
    """Shape (n, len(zones.members)): each zone's columns, less what other units predict of them.

    With Z the standardised X and ``G = inv(Z Z' + penalty)``, leaving a zone's columns S out of Z
    changes G by a matrix of their rank (Woodbury), so one factorisation of Z serves every zone.
    """
    n_rows = len(X)
    centred = X - X.mean(axis=0, dtype=np.float64)
    spread = centred.std(axis=0) * (np.ptp(X, axis=0) > 0)
    standardised = centred / np.where(spread > 0, spread, np.inf)
    U, sizes, Vt = np.linalg.svd(standardised, full_matrices=False)
    real = sizes > sizes[0] * n_rows * np.finfo(np.float64).eps
    U, sizes, V = U[:, real], sizes[real], Vt[real].T
    # For each size of unit: the rows (units, size), and their blocks of what lies outside Z's own
    # directions and outside the constant, which is not penalised.
    members = [rows for _, rows in _by_size(Groups.of(units, np.arange(n_rows), units.max() + 1))]
    outside = [
        (np.eye(rows.shape[1]) - 1 / n_rows - U[rows] @ U[rows].mT) * (len(sizes) < n_rows - 1)
        for rows in members
    ]
    best, least = np.zeros((n_rows, len(zones.members))), np.full(len(zones.sizes), np.inf)
    entries_of = Groups(zones.starts, np.arange(len(zones.members)))
    size = how_many(_AT_ONCE, sum(each.size for each in outside))
    for penalty in n_rows * np.array(_PENALTIES):
        inverse = 1 / (sizes**2 + penalty)
        blocks = [
            (U[rows] * inverse) @ U[rows].mT + each / penalty
            for rows, each in zip(members, outside, strict=True)
        ]
        pulls_by_direction = (U * (sizes * inverse)).T
        pulled = V @ pulls_by_direction  # G Z, transposed.
        for alike, entries in _by_size(entries_of, size):
            own, A = V[zones.members[entries]], pulled[zones.members[entries]]
            if entries.shape[1] > len(sizes):  # The same as below, by a smaller system.
                gram = own.mT @ own
                rest = np.eye(len(sizes)) - gram + (penalty * inverse)[:, None] * gram
                left = own @ _solved(rest, pulls_by_direction)
            else:  # One less S' G S, as a sum of positive parts, so that nothing cancels.
                rest = (own * (penalty * inverse)) @ own.mT
                if len(sizes) < len(V):
                    rest += np.eye(entries.shape[1]) - own @ own.mT
                left = _solved(rest, A)
            for rows, block in zip(members, blocks, strict=True):
                fitted, pulls = (np.moveaxis(each[..., rows], 1, -1) for each in (left, A))
                left[..., rows] = np.moveaxis(_solved(block + fitted @ pulls.mT, fitted), -1, 1)
            errors = (left * left).sum(axis=(1, 2))
            better = errors < least[alike]
            least[alike[better]] = errors[better]
            best[:, entries[better].ravel()] = left[better].reshape(-1, n_rows).T
    scaled: Floats = best * spread[zones.members]
    return scaled


def _by_size(groups: Groups, most: int | None = None) -> Iterator[tuple[Ints, Ints]]:
    """Groups of one size, `most` at a time: their numbers, and their members (groups, size)."""
    for size in np.unique(groups.sizes[groups.sizes > 0]).tolist():
        alike = np.flatnonzero(groups.sizes == size)
        for run in map(cut, spans(range(len(alike)), most or len(alike))):
            yield alike[run], groups.members[groups.starts[alike[run], None] + np.arange(size)]


def _solved(matrices: Floats, sides: Floats) -> Floats:
    solved: Floats = (
        sides / matrices if matrices.shape[-1] == 1 else np.linalg.solve(matrices, sides)
    )
    return solved

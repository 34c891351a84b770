"""Writing variants out as rows, for the model itself to read."""

from typing import Any

import numpy as np

from maskcurve import kernels
from maskcurve._core.batch import UNMASKED, Batch, Cells, ZoneSets
from maskcurve._core.data import Data
from maskcurve._core.sets import unpack
from maskcurve._core.spans import cut
from maskcurve._jit import kernel
from maskcurve._types import Bools, Floats, Ints, Sets

_ONE = np.uint64(1)
#: Cells to copy at a time, so that they are patched while they are in cache.
_COPIED = 2048


def write_variants(data: Data, batch: Batch, variants: range, out: Floats) -> None:
    """A run of the variants of a batch whose rows share their zones. It may start at `UNMASKED`."""
    X, layout = data.X[cut(batch.rows)], data.layout
    if variants.start == UNMASKED:
        out[: len(X)] = X
        variants, out = variants[1:], out[len(X) :]
    if isinstance(batch.zones, ZoneSets):
        zones = unpack(batch.zones.array[cut(variants), 0], layout.n_zones)
        masks = np.empty((len(variants), layout.n_columns), dtype=bool)
        kernels.column_masks(zones, *layout.zones, masks)
        kernels.stack(X, data.fill_of(batch.rows), masks, out)
        return
    assert isinstance(batch.zones, range)
    assert batch.donors is not None
    starts, stacks = layout.zones.starts[batch.zones.start :], out.reshape(-1, *X.shape)
    _shuffle(X, data.donor, batch.donors, starts, layout.zones.members, variants.start, stacks)


def written_cells(data: Data, cells: Cells) -> Any:
    """A new matrix with a row for each cell, sparse if X is."""
    layout, sets = data.layout, cells.sets(data.layout.n_zones)
    donors = cells.donor_rows(data.donor.shape[0])
    if not data.sparse:
        out = data.X[cells.rows]
        _patch(data.donor, donors, unpack(sets, layout.n_zones), *layout.zones, out)
        return out
    own: Any = data.X[cells.rows]
    given: Any = data.donor[donors]
    zones_of = layout.zones_of_columns
    kept = ~_masked_entries(own.indptr, own.indices, sets, *zones_of)
    taken = _masked_entries(given.indptr, given.indices, sets, *zones_of)
    # Entries are moved, never added, since a stored zero and a missing one differ to some models.
    own, given = own.tocoo(), given.tocoo()
    values, rows, columns = (
        np.concatenate([getattr(own, part)[kept], getattr(given, part)[taken]])
        for part in ("data", "row", "col")
    )
    places = rows.astype(np.int32), columns.astype(np.int32)
    container: Any = type(data.X)
    return container((values, places), shape=own.shape)


@kernel
def _shuffle(
    X: Floats, donor: Floats, donors: Ints, starts: Ints, columns: Ints, first: int, out: Floats
) -> None:
    n_variants, n_rows, p = out.shape
    step = max(1, _COPIED // p)
    for v in range(n_variants):
        zone, repeat = divmod(first + v, len(donors))
        for start in range(0, n_rows, step):
            stop = min(start + step, n_rows)
            source, target = X[start:stop].ravel(), out[v, start:stop].ravel()
            for j in range(len(source)):
                target[j] = source[j]
            for i in range(start, stop):
                row = donors[repeat, i]
                for j in range(starts[zone], starts[zone + 1]):
                    out[v, i, columns[j]] = donor[row, columns[j]]


@kernel
def _patch(
    donor: Floats, donors: Ints, masks: Bools, starts: Ints, columns: Ints, out: Floats
) -> None:
    for m in range(len(out)):
        given = donor[donors[m]]
        for zone in range(masks.shape[1]):
            if masks[m, zone]:
                for j in range(starts[zone], starts[zone + 1]):
                    column = np.uint64(columns[j])
                    out[m, column] = given[column]


@kernel
def _masked_entries(
    row_starts: Ints, columns: Ints, sets: Sets, starts: Ints, zones: Ints
) -> Bools:
    """Whether each stored entry of a CSR matrix lies in a zone of its row's set."""
    masked = np.zeros(len(columns), dtype=np.bool_)
    for m in range(len(sets)):
        for e in range(row_starts[m], row_starts[m + 1]):
            for zone in zones[starts[columns[e]] : starts[columns[e] + 1]]:
                masked[e] |= (sets[m, zone >> 6] >> np.uint64(zone & 63)) & _ONE != 0
    return masked

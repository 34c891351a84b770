"""Which few cells to ask the model about, so that a check is able to fail."""

import numpy as np

from maskcurve._core.batch import UNMASKED, Batch, Cells, ZoneSets
from maskcurve._core.data import Data
from maskcurve._core.sets import pack
from maskcurve._core.spans import cut
from maskcurve._jit import kernel
from maskcurve._types import Floats, Ints

#: Probes of each kind.
_FEW = 8
_GOLDEN = (5**0.5 - 1) / 2
#: A sample of shuffles has this many zones at most.
_SAMPLED_ZONES = 32


def scattered(count: int, size: int, start: int = 0) -> Ints:
    """Positions below `size` that follow no pattern in the data, and are the same on every run."""
    return (np.arange(start + 1, start + 1 + count) * _GOLDEN % 1 * size).astype(np.intp)


def sample_batch(data: Data, shuffles: bool, most_rows: int) -> Batch:
    """A few variants to check an engine on, for a study whose own first ones cannot serve."""
    rows, n_zones = data.rows[:most_rows], data.layout.n_zones
    if shuffles:
        zones = range(min(n_zones, _SAMPLED_ZONES))
        n_repeats = -(-_FEW // len(rows))  # A single row's one donor may be that very row.
        donors = scattered(n_repeats * len(rows), data.donor.shape[0])
        return Batch(rows, zones, donors.reshape(n_repeats, -1))
    levels = scattered(_FEW * n_zones, _FEW).reshape(n_zones, _FEW).T
    return Batch.of_sets(pack(levels <= np.arange(_FEW)[:, None]), rows)


def _odd_rows(values: Floats) -> Ints:
    """Rows with the largest and the smallest value, and the first and last with a missing one."""
    if not isinstance(values, np.ndarray):
        return np.zeros(2, dtype=np.intp)
    found = _extremes_and_holes(values.ravel())
    rows: Ints = found[found >= 0] // values.shape[1]
    return rows


@kernel
def _extremes_and_holes(flat: Floats) -> Ints:
    """In one pass. Where nothing is missing, the last two places are -1."""
    places, high, low = np.array([0, 0, -1, -1]), -np.inf, np.inf
    for place, value in enumerate(flat):
        if not low <= value <= high:
            if value > high:
                places[0], high = place, value
            if value < low:
                places[1], low = place, value
            if value != value:
                places[2], places[3] = place if places[2] < 0 else places[2], place
    return places


def for_a_shortcut(data: Data, batch: Batch, outputs: Floats, baseline: Floats) -> Cells:
    """Cells at random, cells of odd rows and donors, and those with the most extreme outputs."""
    n_variants, rows = len(batch), np.arange(batch.rows.start, batch.rows.stop)
    odd = _odd_rows(data.X)
    spread = np.arange(_FEW) * (n_variants - 1) // (_FEW - 1)
    moves = np.abs(outputs[spread, 0] - baseline[0, cut(batch.rows)])
    ends = np.divmod([outputs[:, 0].argmin(), outputs[:, 0].argmax()], len(rows))
    inside = odd[(odd >= rows[0]) & (odd <= rows[-1])]
    picks = [
        (spread, rows[moves.argmax(axis=1)]),
        (scattered(_FEW // 2, n_variants), rows[scattered(_FEW // 2, len(rows), _FEW)]),
        (ends[0], rows[ends[1]]),
        (np.abs(outputs[:, 0, inside - rows[0]] - baseline[0, inside]).argmax(axis=0), inside),
        (np.full(len(odd), UNMASKED), odd),
        (np.full(2, UNMASKED), scattered(2, len(data.rows))),
    ]
    if batch.donors is not None:
        for donor in odd if data.donor is data.X else _odd_rows(data.donor):
            for place in np.flatnonzero(batch.donors[0] == donor)[:1]:
                own = outputs[:: len(batch.donors), 0, place] - baseline[0, rows[place]]
                picks.append((np.abs(own).argmax(keepdims=True) * len(batch.donors), rows[[place]]))
    return Cells(batch, *map(np.concatenate, zip(*picks, strict=True)))


def for_a_stack(data: Data, batch: Batch, among: Ints) -> Cells:
    """Some of the rows `among`, masked and unmasked, to be called without the rest of the stack.

    A model that looks across its batch (for a mean, a minimum, an imputation) then answers
    otherwise, if these rows' statistics differ from the stack's. So they hold no extreme value:
    not X's, and not the fill's if that lies outside X. They do hold a missing one.
    """
    odd = _odd_rows(data.X)
    plain = among[(among != odd[0]) & (among != odd[1])]
    plain = plain if len(plain) else among
    count = min(len(plain), max(2, min(_FEW, len(plain) // 4)))
    holed = {row for row in odd[2:].tolist() if row in among}
    rows = np.array(sorted(holed.union(plain[(len(plain) - count) // 2 :][:count].tolist())))
    variants = [UNMASKED, len(batch) - 1]
    if isinstance(batch.zones, ZoneSets) and not data.sparse:
        variants[1] = int(np.bitwise_count(batch.zones.array[:, 0]).sum(axis=1).argmax())
        X, donor = data.X, data.donor
        below, above = donor.min(axis=0) < X.min(axis=0), donor.max(axis=0) > X.max(axis=0)
        if (below | above)[data.layout.zoned].any():
            variants.pop()
    return Cells(batch, np.repeat(variants, len(rows)), np.tile(rows, len(variants)))


def picked(cells: Cells, outputs: Floats, baseline: Floats) -> Floats:
    """The cells' values (C, M), out of their batch's outputs and the unmasked ones."""
    places = (cells.rows - cells.batch.rows.start) % outputs.shape[2]
    masked = outputs[cells.variants, :, places].T
    return np.where(cells.variants == UNMASKED, baseline[:, cells.rows], masked)

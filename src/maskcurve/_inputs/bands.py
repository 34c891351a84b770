"""Zones found in the data: around the peaks of a spectrum, or of correlated columns."""

from itertools import pairwise
from typing import Any

import numpy as np

from maskcurve._inputs.axis import Axis, read_axis
from maskcurve._inputs.frames import is_pandas
from maskcurve._inputs.options import count
from maskcurve._inputs.table import Table, read_table
from maskcurve._types import Floats, Ints, Name

#: A peak counts if it stands out by this share of the spectrum's range, and by this much noise.
_LEAST_PROMINENCE, _TIMES_NOISE = 0.02, 7
#: A peak's zone reaches down this share of its height.
_FOOT = 0.95
#: What lies between peaks is a zone of its own if it has this share of the columns.
_LEAST_GAP = 0.03
#: Four zones have 24 orders, too few to tell a good ranking from a lucky one.
_FEWEST_ZONES, _MOST_PEAKS = 5, 15
#: Correlations of all pairs of columns are held at once.
MOST_CLUSTERED = 10_000


def along_axis(X: Any, axis: Any) -> tuple[Floats, Axis]:
    """The columns of X that are on the axis, lowest first."""
    if np.ndim(X) == 1:
        X = X.to_frame().T if is_pandas(X) else np.asarray(X)[None]
    table = read_table(X)
    width = table.row_shape[-1]
    numbered = table.labels and any(c.isdigit() for label in table.labels for c in str(label))
    read = read_axis(axis if axis is not None else table.labels if numbered else width)
    if len(read.values) != width:
        raise ValueError(f"axis has {len(read.values)} entries, but X has {width} columns")
    return _numbers(table, read.rising), Axis(read.values, table.labels or read.labels)


def _numbers(table: Table, columns: Ints) -> Floats:
    """Those columns, with a missing value taken as its column's mean."""
    if table.sparse:
        raise TypeError("zones are found in dense data; pass a dense sample of the rows of X")
    for j in set(table.form.pools).intersection(columns.tolist()):
        raise ValueError(f"{table.not_numbers(j, 'X')}; convert it to numbers, or drop it")
    rows = table.values.reshape(-1, table.row_shape[-1])[:, columns].astype(np.float64)
    finite = np.isfinite(rows)
    if not finite.any(axis=0).all():
        raise ValueError(f"{table.describe(columns[finite.any(axis=0).argmin()])} of X is empty")
    return np.where(finite, rows, rows.mean(axis=0, where=finite))


def around_peaks(rows: Floats, n_zones: int | None) -> list[slice]:
    from scipy.signal import find_peaks

    spectrum = rows.mean(axis=0)
    width = len(spectrum)
    if n_zones is not None:
        n_zones = count("n_zones", n_zones, 1, width)
    peaks, found = find_peaks(spectrum, prominence=_LEAST_PROMINENCE * np.ptp(spectrum), width=0)
    real = found["prominences"] > _TIMES_NOISE * _noise(spectrum)[peaks]
    peaks = peaks[real][np.argsort(-found["prominences"][real], kind="stable")]
    peaks = peaks[: n_zones or _MOST_PEAKS]
    while len(edges := _edges(spectrum, np.sort(peaks))) - 1 > (n_zones or width):
        peaks = peaks[:-1]
    while len(edges) - 1 < (n_zones or min(_FEWEST_ZONES, width)):
        widest = int(np.diff(edges).argmax())
        edges.insert(widest + 1, _steepest(spectrum, edges[widest], edges[widest + 1]))
    return [slice(*ends) for ends in pairwise(edges)]


def _noise(spectrum: Floats) -> Floats:
    """Its standard deviation near each column, since a detector is noisier at its ends."""
    from scipy.ndimage import median_filter

    # Bands leave next to nothing in fourth differences. Noise leaves a median of 5.6 sigma.
    wiggle = np.abs(np.diff(np.pad(spectrum, 2, mode="edge"), 4))
    noise: Floats = median_filter(wiggle, size=max(15, len(spectrum) // 20)) / 5.6
    return noise


def _edges(spectrum: Floats, peaks: Ints) -> list[int]:
    """Where each zone starts, and where the last one ends."""
    width = len(spectrum)
    bounds = pairwise([0, *peaks.tolist(), width - 1])
    edges = {0, width}
    for number, (left, right) in enumerate(bounds if len(peaks) else ()):
        between = spectrum[left : right + 1]
        valley = left + int(between.argmin())
        low = [between <= top - _FOOT * (top - between.min()) for top in between[[0, -1]]]
        # The foot of the peak on either side; or the end of the spectrum, where there is none.
        start = left + int(low[0].argmax()) if number else 0
        stop = right + 1 - int(low[1][::-1].argmax()) if number < len(peaks) else width
        if stop - start >= max(2, _LEAST_GAP * width):
            edges |= {start, stop}
        elif 0 < number < len(peaks):
            edges.add(valley)
    return sorted(edges)


def _steepest(spectrum: Floats, start: int, stop: int) -> int:
    """A place to split a zone: on a flank, in its middle half; or in the middle if it is flat."""
    quarter = max(1, (stop - start) // 4)
    places = np.arange(start + quarter, stop - quarter + 1)
    slopes = np.abs(spectrum[places] - spectrum[places - 1])
    return int(places[slopes.argmax()]) if slopes.any() else (start + stop) // 2


def _standardised(rows: Floats) -> Floats:
    """Columns of unit length, so that products are correlations. A constant one is zero."""
    if len(rows) < 3:
        raise ValueError(f"correlations need 3 rows of X at least; got {len(rows)}")
    centred = (rows - rows.mean(axis=0)) * (np.ptp(rows, axis=0) > 0)
    lengths = np.linalg.norm(centred, axis=0)
    scaled: Floats = centred / np.where(lengths > 0, lengths, 1)
    return scaled


def correlated_runs(rows: Floats, n_zones: int) -> list[slice]:
    from scipy.sparse import eye_array
    from sklearn.cluster import AgglomerativeClustering

    columns = _standardised(rows).T
    if (n_zones := count("n_zones", n_zones, 1, len(columns))) == 1:
        return [slice(None)]
    neighbours = eye_array(len(columns), k=1)
    clusters = AgglomerativeClustering(n_zones, connectivity=neighbours).fit_predict(columns)
    edges = [0, *(np.flatnonzero(np.diff(clusters)) + 1).tolist(), len(columns)]
    return [slice(*ends) for ends in pairwise(edges)]


def correlated_clusters(X: Any, n_zones: int) -> tuple[list[Name], list[Ints], list[Name] | None]:
    """The clusters' names and columns, and the labels of X."""
    from scipy.cluster.hierarchy import cut_tree, linkage
    from scipy.spatial.distance import squareform

    table = read_table(X)
    width = table.row_shape[-1]
    n_zones = count("n_zones", n_zones, 1, width)
    if width > MOST_CLUSTERED:
        raise ValueError(
            f"X has {width:,} columns, and {MOST_CLUSTERED:,} at most can be clustered freely; "
            "pass axis= to cluster runs of neighbours"
        )
    columns = _standardised(_numbers(table, np.arange(width)))
    owners = np.zeros(width, dtype=np.intp)
    if n_zones > 1:
        distances = squareform(1 - np.abs(columns.T @ columns), checks=False).clip(0)
        owners = cut_tree(linkage(np.sqrt(distances), "ward"), n_zones).ravel()
    clusters: list[Ints] = [np.flatnonzero(owners == o) for o in dict.fromkeys(owners.tolist())]
    firsts = [(table.labels or range(width))[each[0]] for each in clusters]
    more = [f" +{len(each) - 1}" * (len(each) > 1) for each in clusters]
    return [f"{a}{b}" for a, b in zip(firsts, more, strict=True)], clusters, table.labels

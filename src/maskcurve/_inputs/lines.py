"""The fill that bridges each zone with a straight line."""

import numpy as np

from maskcurve._inputs.table import Table
from maskcurve._inputs.zones import Zones, layout_of
from maskcurve._types import Floats


def straight_lines(table: Table, zones: Zones) -> Floats:
    """Each row's line across each run of a zone, along the axis if the zones have one."""
    X, n_columns, layout, axis = table.values, table.n_columns, layout_of(zones), zones.axis
    place = np.arange(n_columns, dtype=np.float64) if axis is None else axis
    place[list(table.form.pools)] = np.nan
    channel = np.arange(n_columns) // table.row_shape[-1]
    along = np.lexsort((place, channel))
    along = along[~np.isnan(place[along])]
    # Steps count along the axis, and skip one between channels, so that no line joins two.
    step_of = np.full(n_columns, -2)
    step_of[along] = np.arange(len(along)) + channel[along]
    column_at = dict(zip(step_of[along].tolist(), along.tolist(), strict=True))
    left, right = np.arange(n_columns), np.arange(n_columns)
    for zone in reversed(range(layout.n_zones)):  # So that the first zone owns a shared column.
        columns = layout.zones.get(zone)
        columns = columns[np.argsort(step_of[columns])]
        breaks = np.flatnonzero(np.diff(step_of[columns]) > 1) + 1
        for run in np.split(columns, breaks) if len(columns) else ():
            ends = step_of[run[0]] - 1, step_of[run[-1]] + 1
            anchors = [column_at[step] for step in ends if step in column_at]
            if not anchors:
                raise ValueError(
                    f'fill="linear" needs a column outside zone {zones.names[zone]!r} to anchor '
                    "its line, but the zone covers them all; use another fill"
                )
            left[run], right[run] = anchors[0], anchors[-1]
    span = place[right] - place[left]
    share = np.divide(place - place[left], span, out=np.zeros(len(span)), where=span > 0)
    with np.errstate(invalid="ignore"):
        lines: Floats = X[:, left] + share * (X[:, right] - X[:, left])
    return lines.astype(X.dtype)

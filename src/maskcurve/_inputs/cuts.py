"""A range of the axis, in the spellings that `Zones.from_cuts` takes."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from maskcurve._inputs.options import plain
from maskcurve._types import Name


class Cut(NamedTuple):
    name: Name
    low: float
    high: float
    group: Name | None


def read_cut(cut: Any) -> Cut:
    keys = {2: ("start", "end"), 3: ("name", "start", "end"), 4: ("name", "start", "end", "group")}
    fields = cut if isinstance(cut, Mapping) else {}
    if not isinstance(cut, str | Mapping) and hasattr(cut, "__len__") and len(cut) in keys:
        fields = dict(zip(keys[len(cut)], cut, strict=True))
    if not set(keys[2]) <= fields.keys() <= set(keys[4]):
        raise ValueError(
            "each of cuts must be (start, end), (name, start, end), (name, start, end, group) "
            f"or a dict with those keys; got {cut!r}"
        )
    try:  # By way of text, so that a float32 0.3 is 0.3.
        low, high = sorted(float(str(fields[key])) for key in keys[2])
    except ValueError:
        low = high = math.nan
    if not low <= high:
        raise ValueError(f"the start and end of a cut must be numbers; got {cut!r}")
    # An empty cell of a table of cuts arrives as NaN.
    name, group = (None if v != v else plain(v) for v in map(fields.get, ("name", "group")))
    return Cut(f"{fields['start']}-{fields['end']}" if name is None else name, low, high, group)

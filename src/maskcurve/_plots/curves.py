"""Masking curves and histograms."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1 import make_axes_locatable

from maskcurve._plots.canvas import ACCENT, AS_TEXT, GREY, legend, new_axes, short
from maskcurve._types import Floats

#: Up to this many points get a marker and their zone's name.
_NAMED = 24


def draw_curves(
    ax: Axes | None,
    curves: list[tuple[str, Floats]],
    metric: str,
    direction: str,
    band: Floats | None = None,
) -> Axes:
    ax = new_axes((7, 4.2))[0] if ax is None else ax
    steps = np.arange(1, len(curves[0][1]) + 1)
    entries: list[tuple[Any, str]] = []
    for number, (label, curve) in enumerate(curves):
        marker, dashes = "o" if len(steps) <= _NAMED else "", "-:"[number // 10 % 2]
        (line,) = ax.plot(steps, curve, marker=marker, linestyle=dashes, markersize=4, zorder=3)
        entries.append((line, short(label, 44)))
    if band is not None and not np.isnan(band).all():
        # One point has no width, so its band is given some.
        x, band = (steps, band) if len(steps) > 1 else ([0.8, 1.2], band.repeat(2, axis=1))
        shade = ax.fill_between(x, band[0], band[2], color=GREY, alpha=0.25, linewidth=0)
        (median,) = ax.plot(x, band[1], color=GREY, linestyle="--", linewidth=1)
        entries.append(((shade, median), "null: median, 5 to 95%"))
    legend(ax, entries)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(f"zones {'restored' if direction == 'insertion' else 'masked'}")
    ax.set_ylabel(short(metric, 44), **AS_TEXT)
    return ax


def draw_faithfulness(ax: Any, result: Any, null_areas: Floats) -> Axes:
    """`ax` may also be a pair of Axes, for the curve and the histogram."""
    if ax is None:
        ax, side = new_axes((10, 4.2), (2, 1))
    elif np.size(ax) == 2:
        ax, side = ax
    else:
        side = make_axes_locatable(ax).append_axes("right", size="45%", pad=0.3)
    curves = [("ranking", result.curve)]
    main = draw_curves(ax, curves, result.metric, result.direction, result.picture.band)
    if 0 < len(result.ranking) <= _NAMED:
        names = [short(name, 18) for name in result.ranking]
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(np.arange(1, len(names) + 1), names, **slanted, **AS_TEXT)
        ax.set_xlabel(f"{ax.get_xlabel()}, cumulatively")
    ax.set_title(f"Faithfulness: {result.level}")
    if len(null_areas):
        low, high = float(null_areas.min()), float(null_areas.max())
        pad = 0 if high - low > 1e-9 * abs(high) else abs(high) / 100 or 1.0
        side.hist(null_areas, bins=30, range=(low - pad, high + pad), color=GREY, alpha=0.6)
    side.axvline(result.auc, color=ACCENT, linewidth=2)
    side.set(xlabel="area", yticks=[])
    side.xaxis.set_major_locator(MaxNLocator(4))
    title = f"{result.null_in_words}, p = {result.p_value:.2g}" if result.n_null else "no null"
    side.set_title(title, fontsize="medium")
    return main


def draw_rows(ax: Axes | None, per_row: Floats, mean: float) -> Axes:
    ax = new_axes((6, 3.8))[0] if ax is None else ax
    ax.hist(per_row[~np.isnan(per_row)], bins=20, range=(0, 1), color=GREY, alpha=0.6)
    legend(ax, [(ax.axvline(mean, color=ACCENT, linewidth=2), f"mean {mean:.3f}")])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="normalized AOPC (0: worst order, 1: best)", ylabel="rows")
    return ax

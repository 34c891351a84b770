"""Zones over the mean spectrum: shaded by importance, named, and marked with their intervals."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from maskcurve._plots.canvas import AS_TEXT, legend, new_axes, short
from maskcurve._types import Bools, Floats, Ints

# Light throughout, so that the spectrum shows on every shade.
_SHADES = LinearSegmentedColormap.from_list("importance", ["#fff9f0", "#fdb863", "#f0602a"])
_MARKS = "#08306b"
#: The points of a name's font, and the room that a character of it takes along and across.
_FONT, _ALONG, _ACROSS = 8, 5.2, 10
#: Past this many zones, only the most important are marked, and none is outlined.
_MARKED = 80


class _Runs(NamedTuple):
    """Stretches of the axis that show one zone each."""

    zones: Ints
    starts: Floats
    stops: Floats


def _runs(result: Any, x: Floats, place_of: Ints, on_axis: Bools) -> _Runs:
    """Where zones overlap, a column shows the more important one."""
    owners = np.full(len(x), -1)
    for z in np.argsort(result.importances_mean):
        columns = result.zones.columns(result.names[z])
        owners[place_of[columns[on_axis[columns]]]] = z
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    bounds = [0, *(np.flatnonzero(np.diff(owners)) + 1), len(x)]
    starts, stops = np.array([run for run in pairwise(bounds) if owners[run[0]] >= 0]).T
    return _Runs(owners[starts], edges[starts], edges[stops])


def draw_spectrum(ax: Axes | None, result: Any, selected: Bools) -> Axes:
    ax = new_axes((9, 4.4))[0] if ax is None else ax
    axis, mean = result.zones.axis, result.importances_mean
    on_axis = ~np.isnan(axis)
    x, place_of = np.unique(axis[on_axis]), np.searchsorted(np.unique(axis[on_axis]), axis)
    # Channels share an axis, and are averaged.
    heights = np.bincount(place_of[on_axis], result.mean_spectrum[on_axis]) / np.bincount(
        place_of[on_axis]
    )
    runs = _runs(result, x, place_of, on_axis)
    colours = ScalarMappable(Normalize(0, max(mean.max(), 0) or 1), _SHADES)
    boxes = PolyCollection(
        [[(a, 0), (a, 1), (b, 1), (b, 0)] for a, b in zip(runs.starts, runs.stops, strict=True)],
        facecolors=colours.to_rgba(mean[runs.zones]),
        edgecolors="0.8",
        linewidths=0.4 if len(runs.zones) <= _MARKED else 0,
        transform=ax.get_xaxis_transform(),
    )
    ax.add_collection(boxes, autolim=False)
    ax.plot(x, heights, color="black", linewidth=1)
    ax.margins(x=0)
    ax.xaxis.set_inverted(bool(axis[on_axis][0] > axis[on_axis][-1]))  # As the data has it.
    ax.set(xlabel="spectral axis", ylabel="mean spectrum")
    # Each zone is named and marked once, on its widest stretch; the most important come first.
    widest = np.argsort(runs.starts - runs.stops, kind="stable")
    shown = widest[np.unique(runs.zones[widest], return_index=True)[1]]
    shown = shown[np.argsort(-mean[runs.zones[shown]], kind="stable")][:_MARKED]
    zones, middles = runs.zones[shown], (runs.starts + runs.stops)[shown] / 2
    _mark(ax, result, zones, middles, selected, colours)
    _name(ax, [short(result.names[z], 18) for z in zones], middles, np.ptp(x) or 1.0)
    return ax


def _mark(
    ax: Axes, result: Any, zones: Ints, middles: Floats, selected: Bools, colours: ScalarMappable
) -> None:
    """The marks are read on the colour scale, which stands beside them as their axis."""
    mean = result.importances_mean[zones]
    margins = np.nan_to_num(result.high[zones] - mean)
    low, high = min(0, (mean - margins).min()), max(0, (mean + margins).max())
    pad = 0.06 * (high - low or 1)
    marks, entries = ax.twinx(), []
    marks.set(ylim=(low - pad, high + pad), yticks=[])
    marks.axhline(0, color=_MARKS, linewidth=0.5, linestyle=":")
    chosen = selected[zones] | (not result.has_y)
    label = "selected at 5% FDR" if result.has_y else "importance"
    for which, face, text in ((chosen, _MARKS, label), (~chosen, "white", "not selected")):
        if which.any():
            style: dict[str, Any] = {"color": _MARKS, "markerfacecolor": face, "markersize": 4}
            drawn = marks.errorbar(
                middles[which],
                mean[which],
                margins[which],
                fmt="o",
                capsize=2,
                linewidth=1,
                **style,
            )
            entries.append((drawn, text))
    legend(marks, entries, loc="upper right", bbox_to_anchor=(1, -0.07), ncols=2, frameon=False)
    levels = np.linspace(low - pad, high + pad, 256)
    scale = ax.inset_axes((1.0, 0, 0.025, 1))
    scale.imshow(
        colours.to_rgba(levels[:, None]),
        aspect="auto",
        origin="lower",
        extent=(0, 1, levels[0], levels[-1]),
    )
    scale.set_xticks([])
    scale.yaxis.tick_right()
    scale.yaxis.set_label_position("right")
    scale.set_ylabel(f"{short(result.effect_in_words, 44)} (95% interval)", **AS_TEXT)


def _name(ax: Axes, names: list[str], middles: Floats, span: float) -> None:
    """Above the plot. Where names would collide, the less important one is left out."""
    points = ax.get_window_extent().width * 72 / ax.figure.dpi / span  # For a unit of the axis.
    gap = np.diff(np.sort(middles)).min(initial=span) * points
    upright = max(map(len, names)) * _ALONG < gap
    kept: list[int] = []
    for number, middle in enumerate(middles):
        if upright or all(abs(middle - middles[other]) * points >= _ACROSS for other in kept):
            kept.append(number)
    top = ax.secondary_xaxis("top")
    style: dict[str, Any] = {"fontsize": _FONT, "rotation": 0 if upright else 90}
    top.set_xticks(middles[kept], [names[number] for number in kept], **style, **AS_TEXT)
    top.tick_params(length=2)

"""Importances as bars, and as shading over the mean spectrum."""

from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize

from maskcurve._plots.canvas import ACCENT, AS_TEXT, new_axes, short
from maskcurve._types import Ints

# Light throughout, so that the spectrum shows on every shade.
_SHADES = LinearSegmentedColormap.from_list("importance", ["#fff9f0", "#fdb863", "#f0602a"])


def draw_importance(ax: Any, result: Any, top: Ints) -> Any:
    if ax is None:
        height = max(3.2, 1.3 + 0.22 * len(top))
        if result.mean_spectrum is None:
            (ax,) = new_axes((6.5, height))
        else:
            ax, side = new_axes((11.5, height), (1, 1.4))
            draw_spectrum(side, result)
    mean, places = result.importances_mean[top], np.arange(len(top))
    margins = np.nan_to_num(result.high[top] - mean)
    ax.barh(places, mean, xerr=margins, color=ACCENT, alpha=0.8, error_kw={"linewidth": 1})
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(places, [short(result.names[z]) for z in top], **AS_TEXT)
    ax.set_ylim(len(top) - 0.4, -0.6)
    ax.set_xlabel(f"{short(result.metric)} worse by (95% interval)", **AS_TEXT)
    part = f": top {len(top)} of {len(result.names):,}" if len(top) < len(result.names) else ""
    ax.set_title(f"Permutation importance{part}")
    return ax


def draw_spectrum(ax: Any, result: Any) -> Any:
    ax = new_axes((8, 3.8))[0] if ax is None else ax
    axis, mean = result.zones.axis, result.importances_mean
    along = np.argsort(axis)[: np.count_nonzero(~np.isnan(axis))]
    x = axis[along]
    edges = np.concatenate([x[:1], (x[1:] + x[:-1]) / 2, x[-1:]])
    # Where zones overlap, a column shows the more important one.
    by_column = np.full(len(axis), np.nan)
    for z in np.argsort(mean):
        by_column[result.zones.columns(result.names[z])] = mean[z]
    shades = by_column[along]
    starts = np.flatnonzero(np.append(True, shades[1:] != shades[:-1]))
    runs = [
        (a, b) for a, b in zip(starts, [*starts[1:], len(x)], strict=True) if ~np.isnan(shades[a])
    ]
    colours = ScalarMappable(Normalize(0, max(mean.max(), 0) or 1), _SHADES)
    boxes = PolyCollection(
        [[(edges[a], 0), (edges[a], 1), (edges[b], 1), (edges[b], 0)] for a, b in runs],
        facecolors=colours.to_rgba(np.array([shades[a] for a, _ in runs])),
        linewidths=0,
        antialiased=False,
        transform=ax.get_xaxis_transform(),
    )
    ax.add_collection(boxes, autolim=False)
    ax.plot(x, result.mean_spectrum[along], color="black", linewidth=1)
    ax.margins(x=0)
    ax.xaxis.set_inverted(along[0] > along[-1])  # As the data has it.
    ax.set(xlabel="axis", ylabel="mean spectrum", title="Zones by importance")
    ax.figure.colorbar(colours, ax=ax, pad=0.02).set_label(
        f"{short(result.metric)} worse by", **AS_TEXT
    )
    return ax

"""Importances as bars, and Shapley values as strips."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from maskcurve._plots.canvas import ACCENT, AS_TEXT, GREY, legend, new_axes, short
from maskcurve._plots.spectrum import draw_spectrum
from maskcurve._types import Bools, Ints

#: A strip shows this many rows' values at most.
_DOTS = 500


def _height(n_bars: int) -> float:
    return max(3.6, 1.3 + 0.22 * n_bars)


def _name_the_bars(ax: Axes, names: list[str], title: str, n_zones: int) -> None:
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_yticks(np.arange(len(names)), names, **AS_TEXT)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_title(title + (f": top {len(names)} of {n_zones:,}" if len(names) < n_zones else ""))


def draw_importance(ax: Axes | None, result: Any, top: Ints, selected: Bools) -> Axes:
    if ax is None and result.mean_spectrum is None:
        (ax,) = new_axes((6.5, _height(len(top))))
    elif ax is None:
        ax, side = new_axes((13, max(4.4, _height(len(top)))), (1, 2))
        draw_spectrum(side, result, selected)
    mean, chosen = result.importances_mean[top], selected[top] | (not result.has_y)
    bars = ax.barh(
        np.arange(len(top)),
        mean,
        xerr=np.nan_to_num(result.high[top] - mean),
        color=[ACCENT if each else "0.75" for each in chosen],
        error_kw={"linewidth": 1},
    )
    if result.has_y:
        kinds = (True, "selected at 5% FDR"), (False, "not selected")
        legend(
            ax,
            [(bars[list(chosen).index(k)], label) for k, label in kinds if k in chosen],
            loc="lower right",
        )
    ax.set_xlabel(f"{short(result.effect_in_words, 44)} (95% interval)", **AS_TEXT)
    title = "Conditional importance" if result.conditional else "Permutation importance"
    _name_the_bars(ax, [short(result.names[z]) for z in top], title, len(result.names))
    return ax


def draw_shapley(ax: Axes | None, result: Any, top: Ints) -> Axes:
    ax = new_axes((6.5, _height(len(top))))[0] if ax is None else ax
    places = np.arange(len(top))
    bars = ax.barh(places, result.mean_absolute[top], color=GREY, alpha=0.35)
    values = np.moveaxis(result.values[:, top], 1, 0).reshape(len(top), -1)
    values = values[:, :: 1 + values.shape[1] // _DOTS]
    heights = places[:, None] + np.random.default_rng(0).uniform(-0.25, 0.25, values.shape)
    dots = ax.scatter(values, heights, s=5, color=ACCENT, alpha=0.6, linewidths=0, zorder=3)
    legend(ax, [(dots, "a row"), (bars, "mean size")])
    ax.set_xlabel(f"part in {result.score}")
    _name_the_bars(ax, [short(result.names[z]) for z in top], "Shapley values", len(result.names))
    return ax

"""What all plots share."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

ACCENT, GREY = "tab:blue", "0.55"
#: Users' names are text: a dollar sign in one starts no formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_axes(size: tuple[float, float], ratios: tuple[float, ...] = (1,)) -> list[Axes]:
    """Panels side by side in a new figure."""
    _, panels = plt.subplots(
        1, len(ratios), figsize=size, width_ratios=ratios, layout="constrained", squeeze=False
    )
    return list(panels[0])


def short(name: Any, most: int = 28) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"


def legend(ax: Axes, entries: list[tuple[Any, str]], **placing: Any) -> None:
    # Labels are set afterwards, since matplotlib hides one that starts with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries], ["?"] * len(entries), fontsize="small", **placing
    )
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **AS_TEXT)

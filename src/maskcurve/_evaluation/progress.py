"""A progress bar, for a person who is watching a long study."""

import sys
from contextlib import nullcontext
from typing import Any

DELAY_SECONDS = 2.0


def _watched() -> bool:
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


def progress_bar(show: bool | str, total: float) -> Any:
    """With `show` "auto" it appears after two seconds, in a terminal or a notebook only."""
    if not show or (show == "auto" and not _watched()):
        return nullcontext()
    from tqdm import tqdm

    # tqdm's monitor thread would outlive the call.
    bar = type("Bar", (tqdm,), {"monitor_interval": 0})
    delay = DELAY_SECONDS if show == "auto" else 0
    return bar(
        total=total, desc="maskcurve", unit=" variants", unit_scale=True, leave=False, delay=delay
    )

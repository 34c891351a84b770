"""A progress bar, for a person who is watching a long study."""

import sys
import time
from typing import Any

DELAY_SECONDS = 2.0


def _watched() -> bool:
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


class Progress:
    """With `show` "auto" the bar appears after two seconds, in a terminal or a notebook only."""

    def __init__(self, show: bool | str, total: int) -> None:
        self._total, self._done, self._show = total, 0, show
        self._due = time.monotonic() + (DELAY_SECONDS if show == "auto" else 0)
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self._show and time.monotonic() >= self._due:
            if self._show is True or (self._done < self._total and _watched()):
                self._bar = _new_bar(self._total, self._done)
            self._show = False


def _new_bar(total: int, done: int) -> Any:
    from tqdm import tqdm

    # tqdm's monitor thread would outlive the call.
    bar = type("Bar", (tqdm,), {"monitor_interval": 0})
    return bar(
        total=total, initial=done, desc="maskcurve", unit=" variants", unit_scale=True, leave=False
    )

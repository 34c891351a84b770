"""Cutting work into runs."""

import math
from collections.abc import Iterator


def spans(whole: range, size: int) -> Iterator[range]:
    """Cut a range into runs of `size` at most."""
    return (whole[start : start + size] for start in range(0, len(whole), size))


def even_spans(whole: range, most: int) -> list[range]:
    """Cut a range into as few runs of `most` at most as can be, all about as long."""
    return list(spans(whole, math.ceil(len(whole) / math.ceil(len(whole) / most))))


def cut(run: range, origin: int = 0) -> slice:
    """The slice that picks a run from an array whose first entry is number `origin`."""
    return slice(run.start - origin, run.stop - origin)


def how_many(room: float, each: float) -> int:
    """How many things of size `each` fit the room. Work cannot be cut finer than one."""
    return max(1, int(room // max(each, 1)))

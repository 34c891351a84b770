"""Checks of plain options, and the words that errors share."""

import difflib
import math
from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from maskcurve._types import Array, Ints

DEFAULT_BUDGET = 2**30


def listed(items: Iterable[Any], most: int = 6) -> str:
    shown = [repr(plain(item)) for item in islice(items, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    return value.item() if isinstance(value, np.generic) else value


def nearest(wrong: Any, known: Collection[Any]) -> str:
    """A hint at what was meant."""
    spelled = {str(name).casefold(): name for name in known}
    close = difflib.get_close_matches(str(wrong).strip().casefold(), spelled, n=1, cutoff=0.5)
    return f"did you mean {plain(spelled[close[0]])!r}?" if close else f"use one of {listed(known)}"


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {listed(allowed, 20)}; got {value!r}")
    return value


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def count(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """A whole number, which may be written as 1e6."""
    if not (is_integer(value) or (isinstance(value, float) and value.is_integer())):
        raise TypeError(f"{name} must be a whole number; got {value!r}")
    if not least <= value <= most:
        bounds = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be {bounds}; got {int(value):,}")
    return int(value)


def budget(max_batch_bytes: Any, row_bytes: int) -> float:
    if max_batch_bytes is None:
        return 2.0**62
    if not isinstance(max_batch_bytes, Real) or isinstance(max_batch_bytes, bool):
        raise TypeError(f"max_batch_bytes must be a number or None; got {max_batch_bytes!r}")
    if not float(max_batch_bytes) >= row_bytes:
        raise ValueError(
            f"max_batch_bytes must hold one row of X, {row_bytes:,} bytes; got {max_batch_bytes!r}"
        )
    return min(float(max_batch_bytes), 2.0**62)


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, a seed or a Generator; got {rng!r}") from error


def seed(rng: Any) -> int:
    """One draw from the caller's generator, from which a study can start over as it needs."""
    return int(generator(rng).integers(2**63))


def distinct_positions(name: str, value: Any, size: int, shape: str, what: str) -> Ints:
    """A 2-D array of positions below `size`, none of them twice in a row."""
    try:
        rows: Array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must have shape {shape}; its rows differ in length") from error
    if rows.ndim != 2 or rows.dtype.kind not in "iu" or not rows.shape[1]:
        raise ValueError(
            f"{name} must be an integer array of shape {shape}, holding positions of {what}; "
            f"got {rows.dtype} of shape {rows.shape}"
        )
    step = max(1, 2**16 // rows.shape[1])
    for start in range(0, len(rows), step):
        rising = np.sort(rows[start : start + step], axis=1)
        outside = (rising[:, 0] < 0) | (rising[:, -1] >= size)
        twice = (rising[:, 1:] == rising[:, :-1]).any(axis=1)
        for bad, fault in (
            (outside, f"a position outside 0..{size - 1}"),
            (twice, "a position twice"),
        ):
            if bad.any():
                row = start + int(bad.argmax())
                raise ValueError(f"{name}[{row}] holds {fault}: [{listed(rows[row], 12)}]")
    return rows

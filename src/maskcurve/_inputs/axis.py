"""Read a spectral axis from numbers, or from column labels as people type them."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from maskcurve._inputs.frames import is_frame
from maskcurve._inputs.options import is_integer, listed
from maskcurve._types import Floats, Ints, Name

# A hyphen straight after a letter or a digit joins words, and is no minus sign.
_NUMBER = re.compile(
    r"((?:(?<![^\W_])[-+])?(?:\d{1,3}(?:[ '\u2019]\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))"
    r"(?:[.,]\d+)*(?:e[-+]?\d+)?)"
)
_PLAIN = re.compile(r"[0-9]++(?:\.[0-9]++)?+(?:\0[0-9]++(?:\.[0-9]++)?+)*+")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ".,"}
_AS_NUMBERS = "pass the axis as numbers"


@dataclass(frozen=True, eq=False)
class Axis:
    """One number for each column, NaN for a column that is not on the axis; and the labels."""

    values: Floats
    labels: list[Name] | None

    @property
    def rising(self) -> Ints:
        """The columns on the axis, lowest value first."""
        return np.argsort(self.values, kind="stable")[: np.count_nonzero(~np.isnan(self.values))]

    @property
    def slack(self) -> float:
        """How far rounding may have moved a value. Never as far as its neighbour."""
        values = self.values[self.rising]
        with np.errstate(over="ignore"):
            from_float32 = np.array_equal(values, values.astype(np.float32))
        gaps = np.diff(values)
        rounding = (2.0**-23 if from_float32 else 1e-11) * np.abs(values).max()
        return float(min(rounding, gaps[gaps > 0].min(initial=np.inf) / 4))


def read_axis(axis: Any) -> Axis:
    if is_integer(axis):
        axis = range(axis)
    elif is_frame(axis):
        axis = axis.columns
    if isinstance(axis, str) or not hasattr(axis, "__len__") or getattr(axis, "ndim", 1) != 1:
        raise TypeError(
            "axis must hold one number or label for each column, such as X.columns; "
            f"got {type(axis).__name__} of shape {np.shape(axis)}"
        )
    labels = axis.tolist() if hasattr(axis, "tolist") else list(axis)
    if all(isinstance(label, float | int) for label in labels):
        values: Floats = np.array(labels, dtype=np.float64)
    else:
        values = _numbers_in(labels)
    values[np.isinf(values)] = np.nan
    if np.isnan(values).all():
        raise ValueError(f"axis has no numbers in its labels ({listed(labels)}); {_AS_NUMBERS}")
    return Axis(values, labels)


def _numbers_in(labels: list[Any]) -> Floats:
    """The numbers of the labels that share the commonest text around them."""
    if _PLAIN.fullmatch("\0".join(texts := list(map(str, labels)))):  # The usual case, quickly.
        _decimal_mark(texts, labels)
        return np.array(texts, dtype=np.float64)
    families: dict[tuple[str, ...], list[tuple[int, list[str]]]] = defaultdict(list)
    for column, label in enumerate(labels):
        text = repr(float(label)) if isinstance(label, Real) else str(label)
        text = unicodedata.normalize("NFKC", text)  # Full-width digits, say.
        pieces = _NUMBER.split(" ".join(text.casefold().replace("\u2212", "-").split()))
        around = tuple(piece.strip(" \ufeff") for piece in pieces[::2])
        if len(pieces) > 1 and around[0] != "unnamed:":  # pandas' label for an empty header cell.
            families[around].append((column, pieces[1::2]))
    values = np.full(len(labels), np.nan)
    if not families:
        return values
    family, *others = sorted(families.values(), key=len, reverse=True)
    if others and len(others[0]) == len(family):
        rivals = listed(labels[each[0][0]] for each in (family, others[0]))
        raise ValueError(
            f"axis has as many labels of one form as of another ({rivals}); {_AS_NUMBERS}"
        )
    columns = [column for column, _ in family]
    # A number that never changes is part of the text, as in "1100 cm-1".
    places = list(zip(*(numbers for _, numbers in family), strict=True))
    changing = [place for place in places if len(set(place)) > 1] or places[:1]
    if len(labels) == 1 and len(places) > 2:
        raise ValueError(
            f"axis has the single label {labels[0][:40]!r}, which holds many numbers; read the "
            f"file with its own separator, or {_AS_NUMBERS}"
        )
    if len(changing) > 1:
        raise ValueError(f"axis label {labels[columns[0]]!r} holds several numbers; {_AS_NUMBERS}")
    texts = [re.sub("[ '\u2019]", "", text) for text in changing[0]]
    decimal = _decimal_mark(texts, [labels[column] for column in columns])
    for column, text in zip(columns, texts, strict=True):
        # A label that is a number already has no spelling to read.
        label = labels[column]
        values[column] = label if isinstance(label, Real) else _number(text, decimal, label)
    return values


def _decimal_mark(texts: list[str], labels: list[Any]) -> str:
    """A mark is surely decimal where it cannot group thousands."""
    marks = set("".join(texts))
    if marks.isdisjoint(".,"):
        return "."
    for decimal, grouping in (pair for pair in (",.", ".,") if pair[0] in marks):
        for text, label in zip(texts, labels, strict=True):
            last = text.count(decimal) == 1 and text.rfind(decimal) > text.rfind(grouping)
            if last and isinstance(label, str) and not _GROUPED[decimal].fullmatch(text):
                return decimal
    # Points are decimal too, unless they begin just where the plain numbers pass 999.
    hundreds = any(len(text) == 3 and text.isdigit() for text in texts)
    for text, label in zip(texts, labels, strict=True):
        if "," in text or (hundreds and _GROUPED["."].fullmatch(text) and isinstance(label, str)):
            raise ValueError(
                f"axis label {label!r} can be read two ways, with decimals or with thousands; "
                f"{_AS_NUMBERS}"
            )
    return "."


def _number(text: str, decimal: str, label: Any) -> float:
    grouping = "," if decimal == "." else "."
    whole, _, fraction = text.partition(decimal)
    if (grouping in whole and not _GROUPED[grouping].fullmatch(whole)) or re.search(
        "[.,]", fraction
    ):
        raise ValueError(
            f"axis label {label!r} is not a number with {decimal!r} as its decimal mark, which "
            f"other labels use (pandas adds '.1' to a repeated label); {_AS_NUMBERS}"
        )
    return float(text.replace(grouping, "").replace(decimal, "."))

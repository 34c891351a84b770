"""What all results share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from maskcurve._core.data import read_only

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Frozen, with read-only arrays. Its repr is its printed report."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                vars(self)[name] = read_only(value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def to_dict(self) -> dict[str, Any]:
        """The values, as plain JSON: lists for arrays, and None for NaN."""
        public = [each.name for each in fields(self) if each.metadata.get("json", True)]
        return {name: as_json(getattr(self, name)) for name in public}

    def __repr__(self) -> str:
        return "\n".join(self._report())

    def _report(self) -> Iterable[str]:
        raise NotImplementedError


#: Marks a field that serves reports and plots, and is left out of `to_dict`.
NOT_JSON = {"json": False}


def as_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if np.isfinite(value).all() else as_json(value.tolist())
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def frame(columns: dict[str, Any]) -> DataFrame:
    import pandas

    return pandas.DataFrame(columns)


def one_line(name: Any) -> str:
    return " ".join(str(name).split())


def some(names: Sequence[Any], most: int = 8) -> str:
    more = f", and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(one_line, names[:most])) + more


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Lines of aligned text: the first column to the left, the others to the right."""
    cells = [header, *([one_line(cell) for cell in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return [
        "  " + "  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)])
        for name, *rest in cells
    ]


def interval(low: float, high: float) -> str:
    return "unknown" if math.isnan(low) else f"{low:.4g} to {high:.4g}"


def where(masked_after: str | None) -> str:
    return "at the input" if masked_after is None else f"after {one_line(masked_after)}"

"""Names for the kinds of array that the library passes around, and for what public calls take."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
#: Sets of zones, shape (..., words): zone z is bit z % 64 of word z // 64.
type Sets = NDArray[np.uint64]
type Name = Hashable


class Predicts(Protocol):
    def predict(self, X: Any, /) -> Any: ...


class GivesProbabilities(Protocol):
    def predict_proba(self, X: Any, /) -> Any: ...


class Decides(Protocol):
    def decision_function(self, X: Any, /) -> Any: ...


class Scores(Protocol):
    def score(self, X: Any, y: Any, /) -> Any: ...


class Shaped(Protocol):
    """A frame, a sparse matrix, a tensor or a SHAP explanation."""

    @property
    def shape(self) -> Any: ...


class Ranks(Protocol):
    """A result that serves as a ranking."""

    @property
    def ranking(self) -> Any: ...


type Estimator = Predicts | GivesProbabilities | Decides | Scores
type ModelLike = Estimator | Callable[[Any], Any] | Mapping[str, Any]
type TableLike = ArrayLike | Shaped
type RankingLike = Iterable[Name] | Mapping[Any, float] | Ranks | Shaped
type FillLike = Literal["mean", "median", "min", "max", "zero", "linear"] | float | TableLike
type MetricLike = str | Callable[..., Any]
type NullLike = int | Literal["exact"] | ArrayLike
type Seed = int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None
type Direction = Literal["deletion", "insertion"]
type Area = Literal["trapezoid", "mean", "width"]
type EngineName = Literal["auto", "stacked", "loop"]
type Show = bool | Literal["auto"]

"""What a model-aware engine is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from maskcurve._core.variants import Predict, Problem, Variants
from maskcurve._types import Array, Floats

Spread: TypeAlias = Callable[[list[Callable[[], None]]], None]


def in_turn(jobs: list[Callable[[], None]]) -> None:
    for job in jobs:
        job()


@dataclass(frozen=True, eq=False)
class Request:
    """A study's needs.

    `variants` is about how many it will ask for, and `repeats` under how many row permutations
    (0: under a fill). `adapt` makes a predict function, for arrays, of a list of steps, and
    `encode` turns labels into the numbers that such a function gives. `spread`, if there is one,
    runs the parts of a batch side by side.
    """

    problem: Problem
    methods: tuple[str, ...]
    variants: float
    repeats: int
    budget: float
    adapt: Callable[[list[Any]], Predict]
    encode: Callable[[Array], Array]
    spread: Spread | None


class Shortcut(Protocol):
    """Outputs worked out from a model's structure. NaN marks one that only the model can settle."""

    @property
    def name(self) -> str: ...

    @property
    def doubts(self) -> bool:
        """Whether it ever gives NaN."""

    @property
    def keeps_ties(self) -> bool:
        """Whether outputs that the model makes exactly equal come out exactly equal."""

    @property
    def threaded(self) -> bool:
        """As for an engine."""

    def batch_size(self, total: int, workers: int) -> int: ...

    def __call__(self, variants: Variants, whole: bool) -> dict[str, Floats]: ...

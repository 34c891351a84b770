"""The one format that every tree model is read into."""

from dataclasses import dataclass
from typing import NamedTuple

from maskcurve._engines.heads import Head, identity
from maskcurve._types import Floats, Ints

#: The fields of `Nodes.links`.
COLUMN, LEFT, RIGHT, MISSING_LEFT = range(4)


class Nodes(NamedTuple):
    """All trees, end to end. A row goes left if its value is at most the threshold.

    `links` is (N, 4), with LEFT below zero at a leaf. A leaf's `values` (N, width) add to the
    outputs from ``first_output[tree]`` on.
    """

    roots: Ints
    first_output: Ints
    links: Ints
    thresholds: Floats
    values: Floats


@dataclass(frozen=True, eq=False)
class Forest:
    """The raw scores are ``body(offset + sum of leaves)``.

    `float32` says that the model rounds X to it first. `keeps_ties` says that sums are exact.
    """

    nodes: Nodes
    offset: Floats
    heads: dict[str, Head]
    float32: bool
    body: Head = identity
    keeps_ties: bool = False

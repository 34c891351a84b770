"""The one format that every tree model is read into."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maskcurve._engines.heads import Head, identity
from maskcurve._types import Array, Bools, Floats, Ints

#: The fields of `Nodes.links`.
COLUMN, LEFT, RIGHT, KIND = range(4)
#: The bits of KIND.
MISSING_LEFT, ON_CATEGORIES = 1, 2


class Nodes(NamedTuple):
    """All trees, end to end. A row goes left if its value is at most the threshold.

    `links` is (N, 4), with LEFT below zero at a leaf. A leaf's `values` (N, width) add to the
    outputs from ``first_output[tree]`` on. At a split on categories, code c goes left if
    ``listed[threshold, c]``, whose last entry is for the codes that are out of its range.
    """

    roots: Ints
    first_output: Ints
    links: Ints
    thresholds: Floats
    values: Floats
    listed: Bools = np.zeros((0, 1), dtype=bool)


@dataclass(frozen=True, eq=False)
class Forest:
    """The raw scores are ``body(offset + sum of leaves)``.

    Attributes
    ----------
    float32 : bool
        The model rounds X to it first.
    exact : bool
        Its sums are exact, in any order.
    prepare : function, optional
        Turns the rows of X, or of a donor, into what the trees split on.
    """

    nodes: Nodes
    offset: Floats
    heads: dict[str, Head]
    float32: bool
    body: Head = identity
    exact: bool = False
    prepare: Callable[[Floats], Floats] | None = None


def joined(
    links: list[Array], thresholds: Floats, values: Floats, sizes: Ints, first_output: Ints
) -> Nodes:
    """From the trees' arrays, end to end, where children are still numbered within their tree."""
    roots = (np.cumsum(sizes) - sizes).astype(np.int32)
    table = np.empty((len(thresholds), 4), dtype=np.int32)
    for field, column in enumerate(links):
        table[:, field] = column
    shift = np.repeat(roots, sizes) * (table[:, LEFT] >= 0)
    table[:, LEFT] += shift
    table[:, RIGHT] += shift
    values = np.ascontiguousarray(values, dtype=np.float64)
    return Nodes(roots, first_output.astype(np.int32), table, thresholds.astype(np.float64), values)


def with_categories(nodes: Nodes, which: Bools, listed: Bools) -> Nodes:
    """Point the nodes `which` at their rows of `listed`."""
    nodes.thresholds[which] = np.arange(len(listed))
    nodes.links[which, KIND] |= ON_CATEGORIES
    return nodes._replace(listed=np.ascontiguousarray(listed))

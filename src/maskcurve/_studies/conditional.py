"""Conditional shuffles: a zone keeps what the other columns predict of it, and swaps the rest."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from maskcurve._core.data import Data
from maskcurve._core.layout import Groups, Layout
from maskcurve._core.residuals import residuals
from maskcurve._core.shuffles import Permutations
from maskcurve._core.spans import cut, how_many
from maskcurve._evaluation.parts import Part, noticed_as_floats
from maskcurve._evaluation.problem import PartInputs, Problem
from maskcurve._inputs.table import Table
from maskcurve._inputs.zones import Zones
from maskcurve._models.caller import takes_arrays
from maskcurve._models.categories import read_as_categories
from maskcurve._studies.shuffling import Shuffled, shuffle
from maskcurve._types import Bools, Floats, Ints

#: A category column outside the zones helps to predict them through its commonest values.
_MOST_LEVELS = 50


def shuffle_conditionally(problem: Problem, shuffles: Permutations, units: Ints) -> Shuffled:
    """The engines need nothing new: each repeat's values are simply more rows of the donor.

    A column has one value there, so zones that overlap take turns.
    """
    left = _residuals_of(problem, units)
    parts = [_widened(part) for part in problem.parts]
    donor_bytes = sum(8 * part.data.X.size for part in parts)
    total: Shuffled | None = None
    for zones in _apart(problem.layout):
        for repeats, permutations in shuffles.blocks(how_many(problem.budget.kept, donor_bytes)):
            own = [
                _with_donor(*each, zones, permutations) for each in zip(parts, left, strict=True)
            ]
            names = [problem.zones.names[z] for z in zones.tolist()]
            layout = Layout(problem.layout.zones.take(zones), problem.layout.n_columns)
            target = replace(problem.target, inputs=PartInputs(problem.table, own))
            turn = replace(problem, parts=own, zones=Zones(names, layout), target=target)
            drawn = Permutations(len(repeats), len(units), given=permutations).blocks
            found = shuffle(turn, len(repeats), drawn, units, partial(_donor_rows, own))
            total = total or _nothing_yet(found, problem.n_zones, shuffles.count)
            _add(total, found, zones, repeats)
    assert total is not None
    return total


def _nothing_yet(like: Shuffled, n_zones: int, n_repeats: int) -> Shuffled:
    scores: list[Floats] = [np.zeros((n_zones, n_repeats)) for _ in like.scores]
    parts: list[Floats] = [np.zeros((n_zones, each.shape[1])) for each in like.parts]
    moves = np.zeros((len(scores), 2, n_zones, like.moves.shape[3]))
    return Shuffled(like.evaluator, scores, parts, moves)


def _add(total: Shuffled, found: Shuffled, zones: Ints, repeats: range) -> None:
    total.moves[:, :, zones] += found.moves
    for metric, (scores, parts) in enumerate(zip(found.scores, found.parts, strict=True)):
        total.scores[metric][zones, cut(repeats)] = scores
        if parts.shape[1] == total.parts[metric].shape[1]:
            total.parts[metric][zones] += parts
        else:  # A short last run has fewer lots, and the earlier runs stand for it.
            total.parts[metric][zones] *= repeats.stop / repeats.start


def _apart(layout: Layout) -> Iterator[Ints]:
    """The zones, in as few lists as it takes for none in a list to overlap."""
    if not layout.overlaps:
        yield np.arange(layout.n_zones)
        return
    waiting = list(range(layout.n_zones))
    while waiting:
        taken, chosen = np.zeros(layout.n_columns, dtype=bool), []
        for zone in waiting:
            if not taken[layout.zones.get(zone)].any():
                taken[layout.zones.get(zone)] = True
                chosen.append(zone)
        waiting = sorted(set(waiting) - set(chosen))
        yield np.array(chosen)


def _residuals_of(problem: Problem, units: Ints) -> list[Floats]:
    """For each part, of all the rows of X. Folds that preprocess alike share them."""
    found: list[Floats] = []
    for number, part in enumerate(problem.parts):
        data, earlier = part.data, problem.parts[number - 1].data
        if data.sparse:
            raise ValueError("conditional=True would make X dense; pass a dense X, or leave it out")
        categories = _categories(part)
        same = all(map(np.array_equal, data.layout.zones, earlier.layout.zones, strict=True))
        if (
            number
            and same
            and (data.donor is earlier.donor or np.array_equal(data.donor, earlier.donor))
        ):
            found.append(found[-1])
        else:
            table = Table(data.donor, part.table.form, part.table.labels)
            found.append(residuals(_predictors(table, categories), data.layout.zones, units))
    return found


def _whole_numbers(part: Part) -> list[int]:
    casts = part.table.form.casts
    return [j for j, cast in casts.items() if cast.dtype.kind != "f" and part.data.layout.zoned[j]]


def _categories(part: Part) -> Bools:
    table, whole = part.table, _whole_numbers(part)
    categories = read_as_categories(part.model, table)
    categories[list(table.form.pools)] = True
    if whole and part.model.methods and not takes_arrays(part.model.steps, table):
        categories |= noticed_as_floats(part.model, table, whole)
    for j in np.flatnonzero(categories & part.data.layout.zoned)[:1].tolist():
        raise ValueError(
            f"conditional=True predicts each zone by regression, but {table.describe(j)} holds "
            "categories; leave it out of the zones, where it still helps to predict them, or "
            "shuffle it within strata instead"
        )
    return categories


def _predictors(table: Table, categories: Bools) -> Floats:
    """The table's numbers, then dummies for its categories, whose own columns are blanked."""
    numbers, dummies = np.where(categories, 0.0, table.values), []
    for j in np.flatnonzero(~np.isfinite(numbers).all(axis=0))[:1].tolist():
        raise ValueError(
            f"conditional=True needs complete rows, but {table.describe(j)} has missing or "
            "infinite values; impute them first"
        )
    for j in np.flatnonzero(categories).tolist():
        _, levels, counts = np.unique(
            list(map(str, table.column(j))), return_inverse=True, return_counts=True
        )
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        dummies.append(levels[:, None] == common[counts[common] > 1])
    return np.hstack([numbers, *dummies])


def _widened(part: Part) -> Part:
    form = part.table.form.widened(_whole_numbers(part))
    return replace(part, table=replace(part.table, form=form))


def _with_donor(part: Part, left: Floats, zones: Ints, permutations: Ints) -> Part:
    """Row ``r * m + i`` of its donor is row i with the residuals that repeat r gives it."""
    data = part.data
    entries = Groups(data.layout.zones.starts, np.arange(left.shape[1])).take(zones)
    layout = Layout(data.layout.zones.take(zones), data.layout.n_columns)
    own = left[:, entries.members]
    donor = np.tile(data.X, (len(permutations), 1, 1))
    donor[..., layout.zones.members] += own[permutations[:, part.rows]] - own[part.rows]
    for j, cast in part.table.form.casts.items():
        if cast.dtype.kind == "f":  # A value is what its column can hold of it.
            donor[..., j] = donor[..., j].astype(cast.dtype)
    return replace(part, data=Data(data.X, donor.reshape(-1, data.X.shape[1]), layout))


def _donor_rows(parts: list[Part], repeats: range, givers: Ints, rows: range) -> Ints:
    sizes = np.array([len(part.rows) for part in parts])
    starts, size = (np.repeat(each, sizes)[cut(rows)] for each in (np.cumsum(sizes) - sizes, sizes))
    donors: Ints = np.array(repeats)[:, None] * size + np.array(rows) - starts
    return donors

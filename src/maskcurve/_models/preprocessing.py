"""The `mask_after` option: where in a pipeline its spectral preprocessing ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskcurve._inputs.options import nearest
from maskcurve._inputs.table import Table
from maskcurve._models.caller import transformed
from maskcurve._models.kinds import kind_of, kinds
from maskcurve._models.model import Model
from maskcurve._models.steps import Flow, Step, flow_of, is_spectral
from maskcurve._types import Floats, Ints

#: Of scikit-learn's steps that `flow_of` does not know, only these may keep columns in place.
_WORTH_PROBING = kinds(
    "sklearn",
    "ColumnTransformer FeatureUnion FunctionTransformer IterativeImputer KNNImputer Normalizer",
)
#: An unknown step is given a row with a bump in each of this many places, in turn.
_BUMPS = 20
#: A bump's height, in standard deviations of the row.
_HEIGHT = 0.3
#: "In its place" is within this share of the columns.
_NEARBY = 1 / 8
#: A response is sharp if this share of it is near its peak.
_SHARP = 0.8
#: In ranges of columns, this share of them follows its neighbour.
_IN_RUNS = 0.8
#: Less than this share of the largest response is rounding.
_FAINT = 1e-4


class Preprocessing(NamedTuple):
    """The leading steps that run before any masking, and the column of X behind each output."""

    steps: list[Step]
    sources: Ints


def find_preprocessing(
    model: Model, table: Table, on_an_axis: bool, mask_after: str | None
) -> Preprocessing | None:
    if mask_after is not None and not isinstance(mask_after, str):
        raise TypeError(f'mask_after must be "auto", a step\'s name or None; got {mask_after!r}')
    if mask_after is None or (mask_after == "auto" and table.sparse):
        return None
    steps = model.steps[:-1]
    if mask_after != "auto":
        steps = steps[: _count_up_to(steps, mask_after)]
    flow, found = Flow(np.arange(table.n_columns)), None
    for n_before, (name, step) in enumerate(steps):
        later = flow_of(step, len(flow.sources), None if n_before else table.labels)
        known = later is not None
        needed = (
            on_an_axis or mask_after != "auto" or any(is_spectral(s) for _, s in steps[n_before:])
        )
        if not known and needed and _may_keep_places(step):
            later = _probe(steps[: n_before + 1], table)
        if later is None:
            if mask_after == "auto":
                break
            raise ValueError(
                f"mask_after={mask_after!r} cannot apply, since step {name!r} does not keep each "
                "column in a place that a zone could follow; name an earlier step, or pass None"
            )
        flow = flow.then(later)
        if mask_after != "auto" or (later.mixes and (known or on_an_axis)):
            found = Preprocessing(steps[: n_before + 1], flow.sources)
    return found


def _count_up_to(steps: list[Step], name: str) -> int:
    """A nested pipeline's name stands for its last step, and an inner step needs no prefix."""
    names = [step.name for step in steps]
    exact = [n for n, each in enumerate(names) if each == name or each.startswith(f"{name}__")]
    inner = [n for n, each in enumerate(names) if each.endswith(f"__{name}")]
    if exact or len(inner) == 1:
        return 1 + (exact or inner)[-1]
    if not steps:
        raise ValueError(f"mask_after={name!r} names a step, but model is no pipeline")
    raise ValueError(
        f"mask_after={name!r} names no single step before the estimator; {nearest(name, names)}"
    )


def _may_keep_places(step: object) -> bool:
    return not kind_of(step).startswith("sklearn.") or kind_of(step) in _WORTH_PROBING


def _probe(steps: list[Step], table: Table) -> Flow | None:
    """Watch what the last of the steps does to a row of its input with a bump in it."""
    complete = np.isfinite(table.values[:_BUMPS]).all(axis=1).argmax()
    source = table.take(np.array([complete]))
    source = transformed(steps[:-1], source) if len(steps) > 1 else source
    if source.sparse or len(source.row_shape) > 1:
        return None
    row, free = source.values[0], np.ones(source.n_columns, dtype=bool)
    free[[*source.form.pools]] = False
    height = _HEIGHT * (np.nanstd(row[free]) or 1.0) if free.any() else 0.0
    places = np.array_split(np.arange(len(row)), min(_BUMPS, len(row)))
    # Noise makes the values distinct, and leaves a median filter something to do.
    rows = np.tile(
        row + free * height * np.random.default_rng(0).random(len(row)), (len(places) + 1, 1)
    )
    for bumped, place in zip(rows[1:], places, strict=True):
        bumped[place] += height * free[place]
    # More rows, in which each column's ups and downs spell a number of its own.
    bits = 1 << np.arange(len(row).bit_length())[:, None]
    owners = np.random.default_rng(0).permutation(2 * int(bits.max()))
    ups = np.argsort(owners)[: len(row)] & bits > 0
    rows = np.vstack([rows, rows[0] + free * height * np.where(ups, 1, -1)]).astype(row.dtype)
    form = source.form.widened(list(source.form.casts))
    given = Table(rows, form, source.labels).take(np.zeros(len(rows), np.intp))
    try:
        with np.errstate(all="ignore"):
            out = transformed(steps[-1:], Table(rows, given.form, source.labels))
    except Exception:  # It wants real spectra, or a whole batch; the model's own call will tell.
        return None
    if out.sparse or len(out.row_shape) > 1 or not np.isfinite(out.values).all():
        return None
    if selection := _as_selection(rows, out.values):
        return selection
    to_bumps, to_bits = np.split(out.values[1:] - out.values[0], [len(places)])
    sources: Ints | None = np.arange(len(row))
    if out.n_columns < len(row):
        spelled = owners[((to_bits > 0) * bits).sum(axis=0)]
        sources = spelled if _are_ranges(spelled, len(row)) else _resampled(to_bumps, places)
    if sources is None or len(sources) != out.n_columns:
        return None
    return _as_filter(to_bumps, places, sources)


def _as_selection(rows: Floats, out: Floats) -> Flow | None:
    """A step that only picks columns, in any order."""
    rising = np.argsort(rows[0])
    sources = rising[np.searchsorted(rows[0, rising], out[0]).clip(max=rows.shape[1] - 1)]
    distinct = len(np.unique(sources)) == len(sources)
    return Flow(sources) if distinct and np.array_equal(rows[:, sources], out) else None


def _are_ranges(sources: Ints, width: int) -> bool:
    """Whether these are runs of neighbouring columns, as a step that cuts bands out keeps them."""
    return bool(len(sources) >= _BUMPS and sources.max() < width) and bool(
        np.mean(np.diff(sources) == 1) > _IN_RUNS
    )


def _resampled(responses: Floats, places: Sequence[Ints]) -> Ints | None:
    """The column behind each output of a step that trims the ends, or bins the columns evenly."""
    n_in, columns = int(places[-1][-1]) + 1, np.arange(responses.shape[1])
    energy, middles = np.square(responses, dtype=np.float64), np.array([p.mean() for p in places])
    near = energy * (np.abs(columns - energy.argmax(axis=1)[:, None]) <= 2 * len(places[0]))
    # The outermost bumps may have been cut short.
    sharp = np.flatnonzero(near.sum(axis=1) > _SHARP * energy.sum(axis=1))[1:-1]
    if len(columns) < _BUMPS or not len(sharp):
        return None
    centres, stretch = near[sharp] @ columns / near[sharp].sum(axis=1), n_in / len(columns)
    trimmed = np.clip(np.rint(np.median(middles[sharp] - centres)), 0, n_in - len(columns))
    for slope, offset in ((1, trimmed), (stretch, (stretch - 1) / 2)):
        misses = np.abs(slope * centres + offset - middles[sharp])
        if np.quantile(misses, _SHARP) <= slope + len(places[0]) / 4:
            sources: Ints = np.rint(slope * columns + offset).astype(np.intp)
            return sources
    return None


def _as_filter(responses: Floats, places: Sequence[Ints], sources: Ints) -> Flow | None:
    """A step whose response to a bump is mostly where the bump was."""
    energy, middles = np.square(responses, dtype=np.float64), np.array([p.mean() for p in places])
    reach = max(len(places[0]), _NEARBY * np.ptp(sources))
    kept = (middles >= sources.min()) & (middles <= sources.max()) & energy.any(axis=1)
    nearby = np.abs(sources - middles[:, None]) <= reach
    in_place = (energy * nearby).sum(axis=1) > energy.sum(axis=1) / 2
    if not kept.any() or in_place[kept].mean() < 0.75:
        return None
    elsewhere = np.array([(sources < place[0]) | (sources > place[-1]) for place in places])
    return Flow(
        sources, bool((np.abs(responses) > _FAINT * np.abs(responses).max())[elsewhere].any())
    )

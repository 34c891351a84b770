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
_WORTH_PROBING = kinds("sklearn", "ColumnTransformer FeatureUnion FunctionTransformer Normalizer")
#: An unknown step is given a row with a bump in each of this many places, in turn.
_BUMPS = 20
#: A bump's height, in standard deviations of the row.
_HEIGHT = 0.3
#: "In its place" is within this share of the columns.
_NEARBY = 1 / 8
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
    rows = rows.astype(row.dtype)
    form = source.form.widened(list(source.form.casts))
    given = Table(rows, form, source.labels).take(np.zeros(len(rows), np.intp))
    try:
        with np.errstate(all="ignore"):
            out = transformed(steps[-1:], Table(rows, given.form, source.labels))
    except Exception:  # It wants real spectra, or a whole batch; the model's own call will tell.
        return None
    if out.sparse or len(out.row_shape) > 1 or not np.isfinite(out.values).all():
        return None
    return _as_selection(rows, out.values) or _as_filter(out.values[1:] - out.values[0], places)


def _as_selection(rows: Floats, out: Floats) -> Flow | None:
    """A step that only picks columns, in any order."""
    rising = np.argsort(rows[0])
    sources = rising[np.searchsorted(rows[0, rising], out[0]).clip(max=rows.shape[1] - 1)]
    distinct = len(np.unique(sources)) == len(sources)
    return Flow(sources) if distinct and np.array_equal(rows[:, sources], out) else None


def _as_filter(responses: Floats, places: Sequence[Ints]) -> Flow | None:
    """A step whose response to a bump is mostly where the bump was. It may trim the ends."""
    n_in, n_out = int(places[-1][-1]) + 1, responses.shape[1]
    if n_out > n_in or (n_out < n_in and n_out < _BUMPS) or not responses.any():
        return None
    energy, middles = np.square(responses, dtype=np.float64), np.array([p.mean() for p in places])
    reach, columns = max(len(places[0]), _NEARBY * n_out), np.arange(n_out)
    trimmed = 0
    if n_out < n_in:
        near = np.abs(columns - energy.argmax(axis=1)[:, None]) <= 2 * len(places[0])
        sharp = (energy * near).sum(axis=1) > 0.8 * energy.sum(axis=1)
        if not sharp.any():
            return None
        centres = (energy * near)[sharp] @ columns / (energy * near)[sharp].sum(axis=1)
        trimmed = int(np.clip(np.rint(np.median(middles[sharp] - centres)), 0, n_in - n_out))
    sources = columns + trimmed
    kept = (middles >= sources[0]) & (middles <= sources[-1]) & energy.any(axis=1)
    nearby = np.abs(sources - middles[:, None]) <= reach
    in_place = (energy * nearby).sum(axis=1) > energy.sum(axis=1) / 2
    if not kept.any() or in_place[kept].mean() < 0.75:
        return None
    elsewhere = np.array([(sources < place[0]) | (sources > place[-1]) for place in places])
    return Flow(
        sources, bool((np.abs(responses) > _FAINT * np.abs(responses).max())[elsewhere].any())
    )

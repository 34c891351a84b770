"""One fitted model with the rows that it is judged on, as they are where the masking happens."""

import pickle
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from maskcurve._core.data import Data
from maskcurve._core.rounding import Precision
from maskcurve._inputs.fill import Fill, Filled, Matched, copied, filled
from maskcurve._inputs.forms import ArrayForm, Form
from maskcurve._inputs.table import Table
from maskcurve._inputs.zones import Zones, followed, layout_of
from maskcurve._models.caller import Caller, ModelFailed, plain_caller, takes_arrays, transformed
from maskcurve._models.categories import read_as_categories
from maskcurve._models.folds import Fold
from maskcurve._models.kinds import is_from
from maskcurve._models.model import Model
from maskcurve._models.preprocessing import Preprocessing, find_preprocessing
from maskcurve._models.steps import Step
from maskcurve._types import Array, Bools, Ints

#: Rows that show whether two ways to give a model its data come to the same.
_TRIED_ROWS = 32
#: Past this many columns, they are not tried one by one.
_TRIED_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Part:
    """After spectral preprocessing, `model` is the rest of the pipeline and `table` is its input.

    Attributes
    ----------
    table : Table
        The judged rows, in a form that can hold the donor too.
    rows : integers
        Which rows of X those are.
    whole : Model
        As the caller passed it.
    """

    model: Model
    table: Table
    data: Data
    rows: Ints
    whole: Model
    masked_after: str | None

    def caller(self) -> Caller:
        return plain_caller(self.model, self.table)


@dataclass(frozen=True, eq=False)
class PartMaker:
    """What all the folds of a study share. With no `fill`, the donor is all the rows of X."""

    table: Table
    zones: Zones
    fill: Fill | None
    mask_after: str | None
    _preprocessed: dict[bytes, Table] = field(default_factory=dict)

    def make(self, whole: Model, fold: Fold) -> Part:
        model, table, zones, fill, name = whole, self.table, self.zones, self.fill, None
        if whole.adapter.check is not None:
            whole.adapter.check(table)
        found = find_preprocessing(whole, table, zones.axis is not None, self.mask_after)
        if found is not None:
            model, name = whole.after(len(found.steps)), found.steps[-1].name
            table, zones = self._run_once(found.steps), followed(zones, found.sources)
            if table.n_columns != len(found.sources):
                raise ValueError(
                    f"step {name!r} changes the number of columns, so zones cannot follow them; "
                    "name an earlier step as mask_after, or pass None"
                )
            fill = fill and _through(found, fill, self.table)
        if model.adapter.takes == "either":
            table = _as_a_function_takes_it(model, table, fill)
        donor = table.values
        if fill is not None:
            if fill.is_statistic and fill.reference is None and fold.train is not None:
                fill = fill._replace(reference=Matched.alike(table.take(fold.train)))
            table, donor, _ = _filled_for(model, fill, table, zones)
        rows: Ints = np.arange(table.n_rows)
        if fold.test is not None:
            rows, table = fold.test, table.take(fold.test)
            donor = donor[rows] if fill is not None and donor.shape[0] > 1 else donor
        return Part(model, table, Data(table.values, donor, layout_of(zones)), rows, whole, name)

    def _run_once(self, steps: list[Step]) -> Table:
        """Folds whose steps learned nothing from their rows share the work."""
        key = b""
        with suppress(Exception):  # A lambda, say.
            key = pickle.dumps(steps)
        if key and key in self._preprocessed:
            return self._preprocessed[key]
        _require_repeatable(steps, self.table)
        self._preprocessed.clear()
        return self._preprocessed.setdefault(key, transformed(steps, self.table))


def _require_repeatable(steps: list[Step], table: Table) -> None:
    """A random step would hide its randomness by running only once."""
    trusted = (is_from(s, ("sklearn.", "chemotools.")) and not hasattr(s, "func") for _, s in steps)
    if all(trusted) and not any(is_from(s, ("chemotools.augmentation",)) for _, s in steps):
        return
    few = table.take(np.arange(min(table.n_rows, 4)))
    one, other = (transformed(steps, few).values for _ in range(2))
    if not np.allclose(one, other, rtol=1e-5, atol=1e-5 * np.nanstd(one), equal_nan=True):
        raise ValueError(
            "the model gives other answers to the same rows each time, since its preprocessing is "
            "random; take augmentation out of the fitted pipeline"
        )


def _through(found: Preprocessing, fill: Fill, table: Table) -> Fill:
    """Given values, and the reference, are spectra like those of X, and go the same way."""

    def processed(given: Matched, name: str) -> Matched:
        for j in found.sources[given.places[found.sources] < 0][:1].tolist():
            raise ValueError(
                f"{name} lacks {table.describe(j)}, which step {found.steps[-1].name!r} reads; "
                "give it every column, or pass mask_after=None"
            )
        like_X, values, _ = copied(given, name, table, given.places >= 0)
        if name == "reference" and not np.isnan(table.values).any():
            complete = ~np.isnan(values).any(axis=1)  # A gap would spread over its row.
            values = values[complete] if complete.any() else values
        try:
            return Matched.alike(transformed(found.steps, like_X.with_rows(values)))
        except Exception as error:
            error.add_note(f"maskcurve gave {name} to the model's preprocessing, as it does X.")
            raise

    if isinstance(fill.kind, Matched):
        return Fill(processed(fill.kind, "fill"))
    return fill._replace(reference=fill.reference and processed(fill.reference, "reference"))


def _answer(model: Model, table: Table) -> Array | None:
    """On a few rows. None if the model refuses them."""
    rows = np.arange(min(table.n_rows, _TRIED_ROWS))
    try:
        return plain_caller(model, table)(model.methods[0], table.values[rows], rows)
    except ModelFailed, ValueError, TypeError:
        return None


def _same(one: Array | None, other: Array | None, table: Table) -> bool:
    if one is None or other is None:
        return False
    precision = Precision.of(one.dtype, table.values.dtype)
    return precision.agree(other.T.astype(np.float64), one.T.astype(np.float64))


def _as_a_function_takes_it(model: Model, table: Table, fill: Fill | None) -> Table:
    """X as the caller has it; or as an array of floats, if only that works or both agree."""
    form = table.form
    plain = isinstance(form, ArrayForm) and form.dtype is None and form.convert is None
    if plain or form.pools or table.sparse:
        return table
    floats = replace(table, form=Form(row_shape=form.row_shape))
    own = _answer(model, table)
    # A frame's methods skip NaN and an array's do not, which a few rows may fail to show.
    gaps = np.isnan(table.values).any() or (fill is not None and fill.has_gaps)
    if own is not None and (form.casts or isinstance(form, ArrayForm) or gaps):
        return table
    other = _answer(model, floats)
    return floats if (own is None and other is not None) or _same(own, other, table) else table


def _filled_for(model: Model, fill: Fill, table: Table, zones: Zones) -> Filled:
    """A column of whole numbers becomes floats for a fraction, unless the model would notice."""
    codes = read_as_categories(model, table)
    result = filled(fill, table, zones, codes)
    if not result.widened or not model.methods or takes_arrays(model.steps, table):
        return result
    noticed = noticed_as_floats(model, table, result.widened)
    if noticed.any():
        result = filled(fill, table, zones, codes | noticed)
        for j in np.intersect1d(np.flatnonzero(noticed), result.widened)[:1].astype(int).tolist():
            raise ValueError(
                f"the model reads {table.describe(j)} as whole numbers, and fill={fill} is none; "
                'pass a whole number for it, or "mean" for its commonest value'
            )
    return result


def noticed_as_floats(model: Model, table: Table, columns: list[int]) -> Bools:
    """Which of these columns change the model's answers by merely becoming floats."""
    own, noticed = _answer(model, table), np.zeros(table.n_columns, dtype=bool)

    def matters(some: list[int]) -> bool:
        return not _same(own, _answer(model, replace(table, form=table.form.widened(some))), table)

    if own is not None and matters(columns):
        each = [j for j in columns if matters([j])] if len(columns) <= _TRIED_COLUMNS else []
        noticed[each or columns] = True
    return noticed

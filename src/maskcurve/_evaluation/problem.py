"""Everything that a study is about, checked once and then frozen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.batch import Cells
from maskcurve._core.budget import Budget
from maskcurve._core.engine import counting
from maskcurve._core.layout import Layout
from maskcurve._engines.folded import split_cells
from maskcurve._engines.writing import written_cells
from maskcurve._evaluation.parts import Part, PartMaker
from maskcurve._evaluation.workers import count_workers
from maskcurve._inputs import options
from maskcurve._inputs.fill import read_fill
from maskcurve._inputs.table import Table, read_table
from maskcurve._inputs.zones import Zones, layout_of
from maskcurve._inputs.zoning import ZonesLike, read_zones
from maskcurve._metrics.spec import Default, Spec, read_metric
from maskcurve._metrics.target import Target, read_target
from maskcurve._models.caller import plain_caller
from maskcurve._models.folds import are_crossed, read_folds
from maskcurve._models.model import Codebook, Model, read_model
from maskcurve._types import Floats, Ints


class Masks(NamedTuple):
    """What is masked, where, and with what. With `shuffles` there is no fill."""

    zones: ZonesLike
    mask_after: str | None
    fill: Any = None
    reference: Any = None
    shuffles: bool = False


class Measure(NamedTuple):
    """`default` says what "auto" means without y."""

    metrics: list[Any]
    y: Any
    sample_weight: Any
    output: Any
    default: Default = "steps"


class Settings(NamedTuple):
    """The options that never change a result beyond rounding."""

    engine: str
    max_batch_bytes: float | None
    n_jobs: int | None
    progress: bool | str


@dataclass(frozen=True, eq=False)
class Problem:
    """The judged rows are those of the parts, end to end, so with folds a row of X may come twice.

    Attributes
    ----------
    table, zones
        As the caller has them.
    parts : list of Part
        One for each fold, or one in all.
    rows_of_X : integers
        The row of X behind each judged row.
    crossed : bool
        Whether a row that is judged has helped to fit another fold's model.
    how : str
        What is done to a zone, in words.
    calls : int
        Calls of the model that it took to find out how to give it its data.
    """

    table: Table
    zones: Zones
    parts: list[Part]
    rows_of_X: Ints
    crossed: bool
    target: Target
    specs: list[Spec]
    shuffles: bool
    how: str
    budget: Budget
    settings: Settings
    n_workers: int
    calls: int

    @property
    def layout(self) -> Layout:
        return layout_of(self.zones)

    @property
    def n_zones(self) -> int:
        return len(self.zones)

    @property
    def rows(self) -> range:
        return range(len(self.rows_of_X))

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(spec.method for spec in self.specs if spec.method))

    @property
    def by_rows(self) -> bool:
        """Whether a batch may hold only some of the rows."""
        return all(spec.by_rows for spec in self.specs)

    @property
    def masked_after(self) -> str | None:
        names = dict.fromkeys(part.masked_after for part in self.parts)
        return next(iter(names)) if len(names) == 1 else " or ".join(n or "input" for n in names)

    def for_rows_of_X(self, values: Floats, power: int = 1) -> Floats:
        """From judged rows, along the first axis, to rows of X: the mean, or NaN if there is none.

        The variance of a mean takes a `power` of 2.
        """
        if len(self.parts) == 1 and np.array_equal(self.rows_of_X, np.arange(self.table.n_rows)):
            return values
        sums = np.zeros((self.table.n_rows, *values.shape[1:]))
        np.add.at(sums, self.rows_of_X, values)
        counts = np.bincount(self.rows_of_X, minlength=len(sums)).astype(np.float64)
        means: Floats = (sums.T / np.where(counts > 0, counts, np.nan) ** power).T
        return means


@dataclass(frozen=True, eq=False)
class PartInputs:
    """The estimators and their data, for a scorer that reads X."""

    table: Table
    parts: list[Part]

    def of(self, cells: Cells) -> Iterator[tuple[Any, Any, Ints]]:
        for fold, which, own in split_cells(cells, [len(part.rows) for part in self.parts]):
            part = self.parts[fold]
            data = part.caller().form(written_cells(part.data, own), own.rows)
            yield part.model.estimator, data, which

    def as_given(self) -> Iterator[tuple[Any, Any, Ints]]:
        start = 0
        for part in self.parts:
            table = self.table if part.masked_after else part.table
            rows = part.rows if part.masked_after else np.arange(len(part.rows))
            data = plain_caller(part.whole, table).form(table.values[rows], rows)
            yield part.whole.estimator, data, start + np.arange(len(rows))
            start += len(rows)


def read_problem(model: Any, X: Any, masks: Masks, measure: Measure, settings: Settings) -> Problem:
    options.choice("engine", settings.engine, ("auto", "stacked", "loop"))
    if settings.progress not in (True, False, "auto"):
        raise ValueError(f'progress must be True, False or "auto"; got {settings.progress!r}')
    n_workers = count_workers(settings.n_jobs)
    table = read_table(X)
    zones = read_zones(masks.zones, table.labels, table.row_shape)
    fill = (
        None if masks.shuffles else read_fill(masks.fill, masks.reference, table, layout_of(zones))
    )
    row_bytes = 8 if table.sparse else table.values[0].nbytes
    budget = Budget(options.budget(settings.max_batch_bytes, row_bytes))
    folds, codebook = read_folds(model, table.n_rows), Codebook()
    models = [read_model(fold.estimator, codebook) for fold in folds]
    _check_alike(models)
    maker = PartMaker(table, zones, fill, masks.mask_after)
    with counting() as tally:
        parts = list(map(maker.make, models, folds, strict=True))
        rows = np.concatenate([part.rows for part in parts])
        given = measure.y, measure.sample_weight, measure.output
        target = read_target(parts[0].model, PartInputs(table, parts), table, rows, *given)
        specs = [read_metric(metric, target, measure.default) for metric in measure.metrics]
    how = "shuffled" if fill is None else f"masked with fill={fill}"
    shared = target, specs, masks.shuffles, how, budget, settings, n_workers, tally.calls
    return Problem(table, zones, parts, rows, are_crossed(folds, table.n_rows), *shared)


def _check_alike(models: list[Model]) -> None:
    first = models[0]
    for fold, model in enumerate(models[1:], 1):
        if not np.array_equal(model.classes, first.classes):  # type: ignore[arg-type]
            raise ValueError(
                f"the models of folds 0 and {fold} know different classes, so they cannot be "
                "pooled; use splits whose training rows hold every class, such as StratifiedKFold"
            )
        if model.methods != first.methods:
            raise ValueError(f"the models of folds 0 and {fold} have different methods")

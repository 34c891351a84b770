"""Trying an engine on a first batch, beside the model's own answers for a few of its cells."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maskcurve._core.batch import UNMASKED, Batch, Cells
from maskcurve._core.engine import Engine, Outputs, Traits
from maskcurve._core.rounding import Precision
from maskcurve._core.spans import cut, even_spans, how_many
from maskcurve._engines import probes
from maskcurve._engines.checked import Checked, ask_the_model, unanswered
from maskcurve._engines.request import Request
from maskcurve._engines.sizing import Appetite, allocated_by, sized
from maskcurve._engines.stacked import Loop, Stacked
from maskcurve._engines.writing import written_cells
from maskcurve._inputs.forms import FrameForm
from maskcurve._models.adapter import UNSQUASHED
from maskcurve._models.caller import Caller, ModelFailed, plain_caller, quick_caller
from maskcurve._types import Floats, Ints

#: The study's first batch for an engine with these traits.
type FirstBatch = Callable[[Traits], Batch]

#: A study is not measured first if it would fit the budget with this much for each row.
_HUNGRIEST_ROW = 2**19
#: Probabilities this close to 0 or 1 say next to nothing about the scores behind them.
_SATURATED = 1e-6
#: What a model that a shortcut can read is taken to allocate for a row.
_CELL_BYTES = 2**14
#: Variants in a batch of the loop engine.
_LOOPED = 16
#: Rows on which an unknown model's labels are checked.
_LABELS_CHECKED = 1024


class Opened(NamedTuple):
    """An engine that passed, the unmasked outputs (C, n), their dtypes, and its first batch."""

    engine: Engine
    baseline: Outputs
    dtypes: dict[str, np.dtype[Any]]
    first: tuple[Batch, Outputs] | None = None


def _first(first: FirstBatch | None, request: Request, traits: Traits) -> Batch:
    if first is None:
        return probes.sample_batch(request.data, request.shuffles, traits.rows)
    return first(traits)


def _dtypes(caller: Caller) -> dict[str, np.dtype[Any]]:
    return {method: dtype for method, (_, dtype) in caller.answers.items()}


def _agree(ours: Outputs, theirs: Outputs, caller: Caller, request: Request) -> bool:
    dtypes, X = _dtypes(caller), request.data.X
    return all(Precision.of(dtypes[m], X.dtype).agree(ours[m], theirs[m]) for m in theirs)


def unmasked_outputs(engine: Engine, request: Request, methods: tuple[str, ...]) -> Outputs:
    n_zones, runs = request.data.layout.n_zones, even_spans(request.data.rows, engine.traits.rows)
    parts = [engine.outputs(Batch.unmasked(rows, n_zones), methods) for rows in runs]
    return {method: np.hstack([part[method][0] for part in parts]) for method in methods}


def open_shortcut(
    shortcut: Engine, request: Request, caller: Caller, first: FirstBatch | None
) -> Opened | None:
    """None unless it agrees with the model on cells that could have shown it wrong."""
    appetite = Appetite(shortcut.traits.width, _CELL_BYTES)
    engine = Checked(shortcut, sized(request.data, caller, request.budget, appetite, False))
    batch, asked = _first(first, request, engine.traits), request.methods
    finest = next(method for method in UNSQUASHED if method in request.model.adapter.methods)
    with_finest = tuple(dict.fromkeys([finest, *asked]))
    labels_only = asked == ("predict",) and request.model.is_classifier
    for methods in dict.fromkeys([with_finest if labels_only else asked, with_finest]):
        values = shortcut.outputs(batch, methods)
        if shortcut.traits.defers and (left := unanswered(values)) is not None:
            if left.mean() > 0.5:  # The model would be doing the work, and without a stack.
                return None
            ask_the_model(engine, batch, values, left)
        baseline = unmasked_outputs(engine, request, methods)
        cells = probes.for_a_shortcut(request.data, batch, values[methods[0]], baseline[methods[0]])
        ours = {m: probes.picked(cells, values[m], baseline[m]) for m in methods}
        theirs = engine.cells(cells, methods)
        if not _agree(ours, theirs, caller, request):
            return None
        if any(_could_tell(theirs[m], m, methods[0] == finest) for m in methods):
            baseline, values = ({m: each[m] for m in asked} for each in (baseline, values))
            return Opened(engine, baseline, _dtypes(caller), (batch, values))
    return None


def _could_tell(answers: Floats, method: str, finest: bool) -> bool:
    """Whether these answers vary, and not only between the ends of a flattened score."""
    flattened = method == "predict_proba" and not finest
    if flattened and (np.minimum(answers, 1 - answers) < _SATURATED).all():
        return False
    return bool(np.ptp(answers, axis=1).any())


def _alone(
    request: Request, caller: Caller, cells: Cells, measure: bool
) -> tuple[Outputs, Appetite]:
    """The model's answers on a few cells, whatever they are, and what that took."""
    # Rows keep their index labels here, and not in a stack, which shows a model that reads them.
    rows = cells.rows if len(set(cells.rows.tolist())) == len(cells.rows) else None
    runs = even_spans(
        range(len(cells.rows)), how_many(request.budget.total, request.data.row_bytes)
    )
    values: Outputs = {}

    def call() -> None:
        for method in request.methods:
            answers = []
            for run in map(cut, runs):
                written = written_cells(request.data, cells.part(run))
                with np.errstate(all="ignore"):  # A model may divide by so few rows' spread.
                    answers.append(caller(method, written, None if rows is None else rows[run]).T)
            values[method] = np.hstack(answers, dtype=np.float64)

    taken = 0
    if measure:
        taken = (caller.model.adapter.allocates or allocated_by)(call)
    else:
        call()
    # A power of two, so that a few bytes more or less do not change the batches.
    row_bytes = 1 << (taken // len(cells.rows)).bit_length()
    return values, Appetite(sum(map(len, values.values())), row_bytes * 3 // 4)


def streaming(request: Request) -> Stacked:
    """The stacked engine for the rest of a pipeline, which is checked as a shortcut is."""
    caller = quick_caller(
        plain_caller(request.model, request.table), request.table, request.data.donor
    )
    rows = probes.scattered(16, len(request.data.rows))
    batch = Batch.unmasked(request.data.rows, request.data.layout.n_zones)
    _, appetite = _alone(request, caller, Cells(batch, np.full(len(rows), UNMASKED), rows), True)
    return sized(request.data, caller, request.budget, appetite, None)


def open_stacked(
    request: Request, caller: Caller, first: FirstBatch | None, one_stack: bool | None
) -> Opened | None:
    """None if a few rows get other answers alone than in the stack, or none at all."""
    data, methods = request.data, request.methods

    def engine_for(appetite: Appetite) -> tuple[Stacked, Batch]:
        engine = sized(data, caller, request.budget, appetite, one_stack)
        return engine, _first(first, request, engine.traits)

    engine, batch = engine_for(Appetite())
    trial, hungriest = None, request.variants * len(data.rows) * _HUNGRIEST_ROW
    try:
        if hungriest > request.budget.total or caller.model.adapter.allocates:
            trial = _try_alone(request, caller, batch, np.array(batch.rows), measure=True)
            engine, batch = engine_for(trial.appetite)
            if not batch.same_as(trial.cells.batch):
                # It has less room than was hoped, unless its first call loaded or compiled things.
                again = _try_alone(request, caller, batch, np.array(batch.rows), measure=True)
                engine, trial = engine_for(min(trial.appetite, again.appetite))[0], again
        baseline, values = _with_baseline(engine, request, batch)
        if trial is None:
            width = sum(map(len, baseline.values()))
            engine = replace(engine, sized=replace(engine.traits, width=width))

        def agrees(trial: _Trial) -> bool:
            ours = {m: probes.picked(trial.cells, values[m], baseline[m]) for m in methods}
            return _agree(ours, trial.answers, caller, request)

        if trial is not None and not agrees(trial):
            return None
        unmasked, masked = baseline[methods[0]][0], values[methods[0]][:, 0]
        ends = float(min(unmasked.min(), masked.min())), float(max(unmasked.max(), masked.max()))
        # A model may scale by its batch's extreme output, so the rows that tell are middling ones.
        if trial is None or (_holds(trial, ends) and len(batch.rows) > len(trial.cells.rows)):
            rising = batch.rows.start + np.argsort(unmasked[cut(batch.rows)])
            if not agrees(_try_alone(request, caller, batch, rising, measure=False)):
                return None
        for rows in _telling_rows(request, caller):
            more = Cells(batch, np.full(len(rows), UNMASKED), rows)
            if not agrees(_Trial(more, *_alone(request, caller, more, measure=False))):
                return None
    except ModelFailed as failure:
        needs_index = getattr(caller.form, "index", None) is not None
        if failure.args[2] > _LOOPED * len(data.rows) and trial is not None and not needs_index:
            raise  # It took a few rows, so the loop would only be slow to meet the same fault.
        return None
    return Opened(engine, baseline, _dtypes(caller), (batch, values))


def _telling_rows(request: Request, caller: Caller) -> Iterator[Ints]:
    """Rows that are worth a call of their own, where a few plain ones could not have told."""
    table, model = request.table, request.model
    for j, pool in table.form.pools.items() if isinstance(table.form, FrameForm) else ():
        missing = pool.is_null().to_numpy()[table.values[:, j].astype(np.intp)]
        if missing.any():  # Alone, such a row has nothing to be imputed from.
            yield missing.argmax(keepdims=True)
            break
    only_labels = request.methods == ("predict",) and _dtypes(caller)["predict"].kind != "f"
    if only_labels and model.adapter.stream_bytes is None:  # Noise changes few of them.
        yield np.arange(min(table.n_rows, _LABELS_CHECKED))


class _Trial(NamedTuple):
    cells: Cells
    answers: Outputs
    appetite: Appetite


def _holds(trial: _Trial, ends: tuple[float, float]) -> bool:
    seen = next(iter(trial.answers.values()))[0]
    return bool(seen.min() <= ends[0] or seen.max() >= ends[1])


def _try_alone(
    request: Request, caller: Caller, batch: Batch, among: Ints, measure: bool
) -> _Trial:
    cells = probes.for_a_stack(request.data, batch, among)
    if getattr(caller.form, "index", None) is not None:  # Each row once, and every other masked.
        rows, places = np.unique(cells.rows, return_index=True)
        cells = cells.part(places + len(rows) * (places % 2) * (len(cells.rows) > len(rows)))
    return _Trial(cells, *_alone(request, caller, cells, measure))


def _with_baseline(engine: Stacked, request: Request, batch: Batch) -> tuple[Outputs, Outputs]:
    """The unmasked outputs and the batch's, from one stack if it has all the rows."""
    methods = request.methods
    if batch.rows != request.data.rows:
        return unmasked_outputs(engine, request, methods), engine.outputs(batch, methods)
    stack = engine.outputs(batch, methods, UNMASKED)
    return {m: each[0].copy() for m, each in stack.items()}, {
        m: each[1:] for m, each in stack.items()
    }


def open_loop(request: Request, caller: Caller, ask_twice: bool) -> Opened:
    """`ask_twice` makes sure that the model is not simply random."""
    n_rows = len(request.data.rows)
    engine = Loop(request.data, caller, n_rows, Traits("loop", n_rows, n_rows, 1, exact=True))
    baseline = unmasked_outputs(engine, request, request.methods)
    if ask_twice and not _agree(
        unmasked_outputs(engine, request, request.methods), baseline, caller, request
    ):
        raise ValueError(
            "the model gives other answers to the same rows each time; turn off what is random in "
            "it (dropout, sampling, augmentation), or seed it inside each call"
        )
    width = max(1, sum(map(len, baseline.values())))
    cells = min(how_many(request.budget.outputs, 8 * width), _LOOPED * n_rows)
    traits = replace(engine.traits, width=width, cells=cells)
    return Opened(replace(engine, sized=traits), baseline, _dtypes(caller))

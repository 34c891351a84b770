"""Calling a model on a batch of floats: what it is given, and what its answer must be."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from maskcurve._core.engine import count
from maskcurve._core.rounding import FLOAT32_LIMIT
from maskcurve._inputs.forms import ArrayForm, Form, FrameForm
from maskcurve._inputs.frames import is_frame
from maskcurve._inputs.table import Table, as_numpy, read_table
from maskcurve._models import estimators
from maskcurve._models.kinds import checks_names, derives_from, is_from, kind_of, kinds
from maskcurve._models.model import Model, is_text
from maskcurve._models.steps import Step, on_arrays
from maskcurve._types import Array, Floats, Ints

#: Modules whose estimators only compare column names, and so give the same numbers on an array.
_BLIND_TO_NAMES = (
    *estimators.LIGHT,
    "sklearn.ensemble._forest",
    "sklearn.ensemble._gb",
    "sklearn.gaussian_process",
    "sklearn.kernel_ridge",
    "sklearn.neighbors",
    "sklearn.svm",
    "sklearn.tree",
)
_WORK_IN_PLACE = kinds("sklearn", "CCA PLSCanonical PLSRegression StandardScaler")


class ModelFailed(Exception):
    """Carries the model's own exception, with the method, and the rows, that it was given."""


@dataclass(frozen=True, eq=False)
class Caller:
    """`answers` holds the width and dtype of each method's first answer, which later ones keep."""

    model: Model
    form: Form
    call: Callable[[str, Any], Any]
    answers: dict[str, tuple[int, np.dtype[Any]]] = field(default_factory=dict)

    def __call__(self, method: str, batch: Floats, rows: Ints | None = None) -> Array:
        """Numbers of shape (rows, outputs). The model may overwrite the batch."""
        data = self.form(batch, rows)
        count(calls=1)
        try:
            answer = self.call(method, data)
        except Exception as error:
            raise ModelFailed(error, method, batch.shape[0]) from None
        if is_frame(answer) and not self.model.output_names:
            self.model.output_names.extend(answer.columns)
        source = "the model" if self.model.adapter.takes == "either" else method
        values = _as_matrix(answer, batch.shape[0], source)
        if is_text(values):
            values, dtype = self.model.codebook.encode(values), np.dtype(str)
        else:
            values = np.array(values.tolist()) if values.dtype == object else values
            dtype = values.dtype
            if dtype.kind not in "fiub":
                raise TypeError(f"the model must return real numbers or labels; got {dtype}")
        self._check_like_the_first(method, source, values.shape[1], dtype)
        return values

    def _check_like_the_first(
        self, method: str, source: str, width: int, dtype: np.dtype[Any]
    ) -> None:
        first_width, first = self.answers.setdefault(method, (width, dtype))
        if width != first_width:
            raise ValueError(
                f"{source} returned {first_width} outputs a row in one call and {width} in "
                "another; it must always return the same outputs, whichever rows it is given"
            )
        if (dtype.kind == "U") != (first.kind == "U"):
            raise ValueError(
                f"{source} returned text in one call and numbers in another; it must always return "
                "the same type"
            )
        if dtype.kind == "f" != first.kind:  # Python's 0 beside its 0.5, say: numbers after all.
            self.answers[method] = width, dtype


def _as_matrix(answer: Any, n_rows: int, source: str) -> Array:
    if source == "predict_proba" and isinstance(answer, list) and np.ndim(answer[0]) == 2:
        answer = np.hstack(answer)  # One matrix for each target.
    if isinstance(answer, tuple) and answer and all(np.shape(a)[:1] == (n_rows,) for a in answer):
        raise ValueError(
            f"{source} returned a tuple of {len(answer)} arrays; wrap the model in a function that "
            "returns the one to study"
        )
    values = answer.toarray() if hasattr(answer, "toarray") else as_numpy(answer)
    squeezed = n_rows == 1 and values.ndim < 2
    if answer is None or not values.size or not (squeezed or values.shape[:1] == (n_rows,)):
        raise ValueError(
            f"{source} returned {'None' if answer is None else f'shape {values.shape}'} for "
            f"{n_rows} rows; it must return one row of outputs for each row of input. "
            "Wrap the model in a function that does"
        )
    if np.ma.is_masked(answer):
        values = np.where(answer.mask, np.nan, values)
    return np.reshape(values, (n_rows, -1))


def plain_caller(model: Model, table: Table) -> Caller:
    """The model's own call."""
    form = as_arrays(table) if model.adapter.takes == "array" else _form_for(model.steps, table)
    return Caller(model, form, model.adapter.call)


def quick_caller(plain: Caller, table: Table, donor: Floats) -> Caller:
    """The same numbers, where it is known that a model can be spared frames and checks."""
    model = plain.model
    if not takes_arrays(model.steps, table):
        return plain
    steps = [on_arrays(step) for _, step in model.steps]
    finite = all(-FLOAT32_LIMIT < v.min() <= v.max() < FLOAT32_LIMIT for v in (table.values, donor))
    # A step that wraps another estimator may make NaN on the way, and must see it.
    alone = not hasattr(steps[0], "estimator") or hasattr(steps[0], "estimators_")
    return replace(plain, form=Form(), call=partial(_call_steps, steps, bool(finite and alone)))


def transformed(steps: list[Step], table: Table) -> Table:
    """What some steps of a pipeline make of a table."""
    estimators = [step for _, step in steps]
    data = table.values.copy()  # A step may work in place.
    if takes_arrays(steps, table):
        estimators = list(map(on_arrays, estimators))
    else:
        data = _form_for(steps, table)(data, np.arange(table.n_rows))
    for step in estimators:
        data = step.transform(data)
    return read_table(data, f"the output of step {steps[-1].name!r}")


def as_arrays(table: Table) -> Form:
    """A frame's numbers as an array. Any other container stays as it is."""
    form = table.form
    if not isinstance(form, FrameForm) or form.pools:
        return form
    whole = [cast.dtype.kind in "iu" and cast.nullable is None for cast in form.casts.values()]
    return ArrayForm(dtype=np.dtype(np.int64)) if sum(whole) == table.n_columns else Form()


def takes_arrays(steps: list[Step], table: Table) -> bool:
    form = table.form
    halves = isinstance(form, ArrayForm) and form.dtype == np.float16
    if form.pools or table.sparse or halves or len(table.row_shape) > 1:
        return False
    return all(
        is_from(step, _BLIND_TO_NAMES) and getattr(step, "is_categorical_", None) is None
        for _, step in steps
    )


def _form_for(steps: list[Step], table: Table) -> Form:
    """The caller's own, but for column names that scikit-learn would warn about."""
    first, form, labelled = steps[0].estimator, table.form, estimators.all_text(table.labels)
    if form.pools or table.sparse or not derives_from(first, "sklearn.BaseEstimator"):
        return form
    if checks_names(first) and not labelled and len(first.feature_names_in_) == table.n_columns:
        backend = "pandas" if find_spec("pandas") else "polars"
        return FrameForm(form.casts, backend=backend, columns=list(first.feature_names_in_))
    # It records its width and its names together, so one without the other means an array.
    on_an_array = "n_features_in_" in vars(first) and not hasattr(first, "feature_names_in_")
    return Form() if labelled and on_an_array and _validates(first) else form


def _validates(step: Any) -> bool:
    """Whether scikit-learn's own code reads the step's input."""
    modules = [cls.__module__ for cls in type(step).__mro__ if "fit" in vars(cls)]
    return any(module.startswith(("sklearn.", "chemotools.")) for module in modules)


def _call_steps(steps: list[Any], finite: bool, method: str, data: Any) -> Any:
    from sklearn import config_context

    for place, step in enumerate(steps):
        name = method if place == len(steps) - 1 else "transform"
        if place or not finite:
            data = estimators.call(step, name, data)
            continue
        # The batch is ours and known to be finite, which spares the step a check and a copy.
        with config_context(assume_finite=True):
            if kind_of(step) in _WORK_IN_PLACE:
                data = getattr(step, name)(data, copy=False)
            else:
                data = estimators.call(step, name, data)
    return data

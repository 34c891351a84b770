"""Any kind of model, as the library sees it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._models import boosters, estimators, networks, regressions
from maskcurve._models.adapter import LOGITS, METHODS, Adapter
from maskcurve._models.kinds import derives_from, kind_of
from maskcurve._models.steps import Step, steps_of
from maskcurve._types import Array, Floats, Name

ADAPTERS: dict[str, Callable[[Any], Adapter]] = {
    "torch.Module": networks.adapt,
    "xgboost.Booster": boosters.adapt_xgboost,
    "lightgbm.Booster": boosters.adapt_lightgbm,
    "statsmodels.ResultsWrapper": regressions.adapt,
    "statsmodels.Results": regressions.adapt,
}


class Codebook(dict[Any, int]):
    """Numbers for labels that are text. A label that is a number stands for itself."""

    def __missing__(self, label: Any) -> int:
        return self.setdefault(label, len(self))

    def encode(self, labels: Array) -> Array:
        if not is_text(labels):
            return labels.astype(np.float64) if labels.dtype == object else labels
        codes = np.fromiter(map(self.__getitem__, labels.ravel().tolist()), np.float64, labels.size)
        return codes.reshape(labels.shape)

    def decode(self, codes: Floats) -> Array:
        labels: Array = np.array(list(self))[codes.astype(np.intp)]
        return labels


def is_text(values: Array) -> bool:
    kind = values.dtype.kind
    return kind in "UST" or (kind == "O" and isinstance(values.flat[0], str | bytes))


@dataclass(frozen=True, eq=False)
class Model:
    """`classes` is None unless it is a classifier of one target.

    `output_names` is filled by the first answer that is a frame.
    """

    estimator: Any
    adapter: Adapter
    steps: list[Step]
    classes: Array | None
    several_targets: bool
    codebook: Codebook
    output_names: list[Name] = field(default_factory=list)

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that users know, finest first."""
        return tuple(method for method in self.adapter.methods if method != LOGITS)

    @property
    def final(self) -> Any:
        return self.steps[-1].estimator

    @property
    def is_classifier(self) -> bool:
        return self.classes is not None or self.several_targets or self.adapter.gives == "labels"

    @property
    def finds_outliers(self) -> bool:
        return derives_from(self.final, "sklearn.OutlierMixin")

    def gives_labels(self, dtype: np.dtype[Any]) -> bool:
        """Whether a predict that returned this dtype names classes."""
        if self.is_classifier or dtype.kind in "Ub":
            return True
        return dtype.kind in "iu" and self.adapter.gives == "unknown"

    def after(self, n_steps: int) -> Model:
        """The rest of a pipeline, which takes what its first steps give."""
        from sklearn.pipeline import Pipeline

        steps = self.steps[n_steps:]
        rest = self.final
        if len(steps) > 1:
            rest = Pipeline([(f"step{j}", step) for j, (_, step) in enumerate(steps)])
        adapter = replace(estimators.adapt(rest), methods=self.adapter.methods)
        return replace(self, estimator=rest, adapter=adapter, steps=steps)


def read_model(model: Any, codebook: Codebook | None = None) -> Model:
    """Models that share a `codebook` number their labels alike."""
    owner, name = getattr(model, "__self__", None), getattr(model, "__name__", "")
    if isinstance(model, type):
        raise TypeError(f"model is the class {name}; pass a fitted instance of it")
    if derives_from(model, "statsmodels.Model"):
        raise TypeError("model is not fitted; pass the results that its fit method returns")
    bound = name in METHODS and hasattr(owner, "fit") and getattr(owner, name) == model
    estimator = owner if bound else model
    adapter = _adapter_of(estimator)
    if bound:
        adapter = replace(adapter, methods=(name,))
    found: Any = getattr(estimator, "classes_", None)
    if found is not None and not len(found):  # As CatBoost's regressor has it.
        found = None
    several = isinstance(found, list) and np.ndim(found[0]) == 1
    classes = None if found is None or several else np.asarray(found)
    codebook = Codebook() if codebook is None else codebook
    if classes is not None:
        codebook.encode(classes)
    return Model(estimator, adapter, steps_of(estimator), classes, several, codebook)


def _adapter_of(model: Any) -> Adapter:
    # A network's layer may be named predict, and is no method.
    own = [getattr(model, method) for method in METHODS if hasattr(model, method)]
    has_methods = any(not derives_from(each, "torch.Module") for each in own)
    if has_methods and derives_from(model, "torch.Module"):
        return replace(estimators.adapt(model), call=partial(networks.call_own_method, model))
    if kind_of(model) == "catboost.CatBoost":
        return boosters.adapt_catboost(model)
    for kind, adapt in ADAPTERS.items():
        if derives_from(model, kind):
            return adapt(model)
    if has_methods or (hasattr(model, "score") and not callable(model)):
        return estimators.adapt(model)
    if not callable(model):
        raise TypeError(
            f"model must have a predict method or be a function; got {type(model).__name__}. "
            "Wrap it as a function that takes rows of X and returns their outputs"
        )
    return Adapter(("predict",), partial(_call_function, model), takes="either")


def _call_function(function: Callable[[Any], Any], method: str, data: Any) -> Any:
    return function(data)

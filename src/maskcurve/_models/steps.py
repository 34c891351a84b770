"""A pipeline as a flat list of steps, and where each step puts each column."""

import copy
import re
from typing import Any, NamedTuple

import numpy as np

from maskcurve._models.kinds import checks_names, derives_from, kind_of, kinds
from maskcurve._types import Ints, Name

_SEARCHES = kinds(
    "sklearn", "GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV"
)
_SELECTORS = {
    *kinds(
        "sklearn",
        """GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe
        SelectKBest SelectPercentile SequentialFeatureSelector VarianceThreshold""",
    ),
    *kinds("chemotools", "IndexSelector RangeCut SRSelector VIPSelector"),
}
#: These turn each cell into one other.
_CELLWISE = {
    *kinds(
        "sklearn",
        """Binarizer MaxAbsScaler MinMaxScaler OrdinalEncoder PowerTransformer QuantileTransformer
        RobustScaler StandardScaler""",
    ),
    *kinds("chemotools", "IntensityConversion NonNegative ParetoScaler"),
}
#: These make any number of columns of each, and name them after it.
_EXPANDING = kinds(
    "sklearn",
    "KBinsDiscretizer MissingIndicator OneHotEncoder SimpleImputer SplineTransformer TargetEncoder",
)
_SPECTRAL_MODULES = tuple(
    f"chemotools.{name}."
    for name in [
        "adaptation",
        "augmentation",
        "baseline",
        "derivative",
        "projection",
        "scale",
        "scatter",
        "smooth",
    ]
)
#: The one takes a function of the user's, and the other changes the axis.
_NOT_SPECTRAL = kinds("chemotools", "MetadataFunctionTransformer XAxisInterpolator")
_CALIBRATED = "calibrated_classifiers_"


class Step(NamedTuple):
    """`name` is as ``get_params`` spells it: "outer__inner" within a nested pipeline."""

    name: str
    estimator: Any


def steps_of(estimator: Any, name: str = "") -> list[Step]:
    """The steps that a call goes through, with wrappers and nested pipelines opened up."""
    kind = kind_of(estimator)
    if kind == "sklearn.Pipeline":
        prefix = f"{name}__" if name else ""
        active = [(key, step) for key, step in estimator.steps if not _is_absent(step)]
        inner = [step for key, each in active for step in steps_of(each, prefix + key)]
        return inner or [Step(name, estimator)]
    if kind in _SEARCHES and hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_, name)
    if kind == "sklearn.FrozenEstimator":
        return steps_of(estimator.estimator, name)
    return _moved_out(estimator, name) or [Step(name, estimator)]


def _moved_out(wrapper: Any, name: str) -> list[Step]:
    """A wrapper that only changes a pipeline's answer is the same around its last step alone."""
    kind, fitted = kind_of(wrapper), getattr(wrapper, "__dict__", {})
    if kind == "sklearn.TransformedTargetRegressor" and "regressor_" in fitted:
        wrapper = copy.copy(wrapper)
        *leading, (_, wrapper.regressor_) = steps_of(wrapper.regressor_, name)
    elif kind == "sklearn.CalibratedClassifierCV" and len(fitted.get(_CALIBRATED, ())) == 1:
        wrapper, inner = copy.copy(wrapper), copy.copy(fitted[_CALIBRATED][0])
        *leading, (_, inner.estimator) = steps_of(inner.estimator, name)
        setattr(wrapper, _CALIBRATED, [inner])
    else:
        return []
    for of_input in ("n_features_in_", "feature_names_in_"):
        vars(wrapper).pop(of_input, None)
    return leading and [*leading, Step(name, wrapper)]


def _is_absent(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def on_arrays(step: Any) -> Any:
    """A copy of a step that neither expects column names nor returns frames."""
    if not (checks_names(step) or hasattr(step, "set_output")):
        return step
    step = copy.copy(step)
    vars(step).pop("feature_names_in_", None)
    step._sklearn_output_config = {"transform": "default"}
    return step


class Flow(NamedTuple):
    """Column j of a step's output stands where column ``sources[j]`` of its input did.

    If it `mixes`, as a derivative does, the other columns have a part in it too.
    """

    sources: Ints
    mixes: bool = False

    def then(self, later: Flow) -> Flow:
        return Flow(self.sources[later.sources], self.mixes or later.mixes)


def is_selector(step: Any) -> bool:
    return kind_of(step) in _SELECTORS


def is_spectral(step: Any) -> bool:
    """Whether it is one of the steps of chemotools that mix columns, or derives from one."""
    if any(derives_from(step, kind) for kind in (*_NOT_SPECTRAL, "chemotools.ParetoScaler")):
        return False
    ours = any(cls.__module__.startswith(_SPECTRAL_MODULES) for cls in type(step).__mro__)
    return ours and kind_of(step) not in _CELLWISE and getattr(step, "scale_reference", True)


def flow_of(step: Any, width: int, labels: list[Name] | None = None) -> Flow | None:
    """None for a step that is unknown, or that does not keep each column in a place of its own."""
    kind, same = kind_of(step), np.arange(width)
    if kind == "sklearn.ColumnTransformer":
        return _side_by_side(blocks_of(step, labels), width)
    if kind == "sklearn.FeatureUnion":
        branches = [each for _, each in step.transformer_list if each != "drop"]
        return _side_by_side([(steps_of(each), same) for each in branches], width)
    if getattr(step, "n_features_in_", width) != width:
        return None
    if kind in _SELECTORS:
        return Flow(np.flatnonzero(step.get_support()))
    if kind in _EXPANDING:
        names = on_arrays(step).get_feature_names_out([f"<{j}>" for j in same])
        return Flow(np.array([int(re.findall(r"<(\d+)>", name)[0]) for name in names], np.intp))
    if kind == "sklearn.FunctionTransformer":
        cellwise = step.func is None or (isinstance(step.func, np.ufunc) and step.func.nin == 1)
        return Flow(same) if cellwise else None
    if is_spectral(step):
        return Flow(same, mixes=True)
    return Flow(same) if kind in _CELLWISE or kind == "chemotools.SubtractReference" else None


def blocks_of(step: Any, labels: list[Name] | None) -> list[tuple[list[Step], Ints]]:
    """The steps of each block of a ColumnTransformer, and the columns that the block reads."""
    places = np.arange(step.n_features_in_)
    if labels and checks_names(step):  # It picks its columns by name, wherever they are.
        position = {label: j for j, label in enumerate(labels)}
        places = np.array([position.get(name, -1) for name in step.feature_names_in_])
    return [
        (steps_of(block), places[step._transformer_to_input_indices[name]])
        for name, block, _ in step.transformers_
        if step.output_indices_[name].stop > step.output_indices_[name].start
    ]


def _side_by_side(blocks: list[tuple[list[Step], Ints]], width: int) -> Flow | None:
    flows = []
    for steps, columns in blocks:
        flow = Flow(columns)
        for _, inner in steps:
            if (later := flow_of(inner, len(flow.sources))) is None:
                return None
            flow = flow.then(later)
        flows.append(flow)
    sources = np.concatenate([np.empty(0, np.intp), *(flow.sources for flow in flows)])
    known = len(sources) and sources.min() >= 0 and sources.max() < width
    return Flow(sources, any(flow.mixes for flow in flows)) if known else None

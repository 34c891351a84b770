"""Which columns of numbers a model reads as categories."""

import re
from typing import Any

import numpy as np

from maskcurve._inputs.table import Table
from maskcurve._models import networks
from maskcurve._models.kinds import derives_from, kind_of, kinds
from maskcurve._models.model import Model
from maskcurve._models.steps import Step, blocks_of, flow_of, steps_of
from maskcurve._types import Bools, Ints, Name

_READ_ALL_AS_CATEGORIES = {
    *kinds("sklearn", "CategoricalNB OneHotEncoder OrdinalEncoder TargetEncoder")
}


def read_as_categories(model: Model, table: Table) -> Bools:
    """As far as the model declares it."""
    codes = np.zeros(table.n_columns, dtype=bool)
    if derives_from(model.final, "torch.Module"):
        whole = [j for j, cast in table.form.casts.items() if cast.dtype.kind != "f"]
        codes[whole] = networks.embeds(model.final)
        return codes
    codes[_among(model.steps, np.arange(table.n_columns), table.labels)] = True
    return codes


def _among(steps: list[Step], columns: Ints, labels: list[Name] | None) -> list[int]:
    """`columns` says which column of X each of the first step's stands for."""
    found: list[int] = []
    for place, (_, step) in enumerate(steps):
        if kind_of(step) == "sklearn.ColumnTransformer":
            for inner, read in blocks_of(step, labels):
                if read.min() >= 0 and read.max() < len(columns):
                    found += _among(inner, columns[read], None)
        else:
            found += [int(columns[j]) for j in _declared(step, len(columns), labels)]
        last = place == len(steps) - 1
        if last or (flow := flow_of(step, len(columns), labels)) is None:
            break
        columns, labels = columns[flow.sources], None
    return found


def _declared(step: Any, width: int, labels: list[Name] | None) -> list[int]:
    kind = kind_of(step)
    if kind in _READ_ALL_AS_CATEGORIES:
        return list(range(width))
    marks: Any = ()
    if getattr(step, "is_categorical_", None) is not None:
        marks = step.is_categorical_
    elif kind.startswith("xgboost."):
        booster = step.get_booster() if hasattr(step, "get_booster") else step
        marks = [each == "c" for each in booster.feature_types or ()]
    elif kind.startswith("lightgbm."):
        # A range of numbers is written in brackets, and categories are listed bare.
        text = getattr(step, "booster_", step).model_to_string(num_iteration=1)
        infos = re.findall(r"feature_infos=(.*)", text)[0].split()
        marks = [each != "none" and not each.startswith("[") for each in infos]
    elif kind.startswith("catboost."):
        names = [step.feature_names_[j] for j in step.get_cat_feature_indices()]
        own = labels if labels and set(names) <= set(labels) else step.feature_names_
        marks = [name in names for name in own]
    elif kind.startswith("statsmodels.") and labels:
        terms = " ".join(step.model.exog_names)
        # As C(name), as C(Q("name")), or as name[T.True].
        spellings = r"""\bC\((Q\(['"])?{0}['",)]|\b{0}\["""
        marks = [bool(re.search(spellings.format(re.escape(str(n))), terms)) for n in labels]
    elif inner := _wrapped_by(step):
        return [j for each in inner for j in _among(steps_of(each), np.arange(width), labels)]
    return np.flatnonzero(marks).tolist() if len(marks) == width else []


def _wrapped_by(step: Any) -> list[Any]:
    """The fitted estimators that a wrapper hands its own input to."""
    kind = kind_of(step)
    if kind == "sklearn.CalibratedClassifierCV":
        return [step.calibrated_classifiers_[0].estimator]
    if kind == "sklearn.TransformedTargetRegressor":
        return [step.regressor_]
    ensembles = "sklearn.Voting", "sklearn.Stacking", "sklearn.MultiOutput", "sklearn.OneVsRest"
    return list(step.estimators_) if kind.startswith(ensembles) else []

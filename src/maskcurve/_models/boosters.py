"""The adapters for the native boosters of XGBoost, LightGBM and CatBoost."""

import json
from functools import partial
from importlib import import_module
from typing import Any

from maskcurve._inputs.options import listed
from maskcurve._inputs.table import Table
from maskcurve._models.adapter import METHODS, Adapter, call_method
from maskcurve._models.estimators import HEAVY_STREAM


def adapt_xgboost(booster: Any) -> Adapter:
    learner = json.loads(booster.save_config())["learner"]
    labels = learner["objective"]["name"] in ("multi:softmax", "binary:hinge")
    run = _through_a_matrix if learner["gradient_booster"]["name"] == "gblinear" else _in_place
    return Adapter(
        ("predict",),
        partial(run, booster),
        "labels" if labels else "numbers",
        stream_bytes=HEAVY_STREAM,
    )


def _in_place(booster: Any, method: str, data: Any) -> Any:
    return booster.inplace_predict(data)


def _through_a_matrix(booster: Any, method: str, data: Any) -> Any:
    return booster.predict(import_module("xgboost").DMatrix(data))


def adapt_lightgbm(booster: Any) -> Adapter:
    check = partial(check_order, booster.feature_name())
    run = partial(call_method, booster)
    return Adapter(("predict",), run, stream_bytes=HEAVY_STREAM, check=check)


def adapt_catboost(model: Any) -> Adapter:
    """For its base class, whose predict gives raw scores unless it is told otherwise."""
    if not len(model.classes_):
        return Adapter(("predict",), partial(call_method, model), stream_bytes=HEAVY_STREAM)
    return Adapter(METHODS, partial(_by_type, model), "labels", stream_bytes=HEAVY_STREAM)


def _by_type(model: Any, method: str, data: Any) -> Any:
    types = dict(zip(METHODS, ("Probability", "RawFormulaVal", "Class"), strict=True))
    return model.predict(data, prediction_type=types[method])


def check_order(fitted: list[str], table: Table) -> None:
    """For a model that knows its columns' names, but reads them by position."""
    # LightGBM keeps a space as an underscore.
    given, known = (
        [str(n).replace(" ", "_") for n in each] for each in (table.labels or (), fitted)
    )
    if given != known and sorted(given) == sorted(known):
        raise ValueError(
            "X has the model's columns in another order, and the model reads them by position; "
            f"pass them as {listed(fitted)}"
        )

"""Recognise estimators by their exact type."""

from typing import Any

_METHODS = {"predict", "predict_proba", "decision_function", "transform"}


def kind_of(estimator: Any) -> str:
    """As "package.Class". A subclass of a known type, or one with a patched method, is unknown."""
    cls = type(estimator)
    patched = _METHODS & getattr(estimator, "__dict__", {}).keys()
    return "" if patched else f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def kinds(package: str, names: str) -> list[str]:
    return [f"{package}.{name}" for name in names.split()]


_SEARCHES = kinds(
    "sklearn", "GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV"
)


def steps_of(estimator: Any) -> list[Any]:
    """The steps that a call goes through, with wrappers and nested pipelines opened up."""
    kind = kind_of(estimator)
    if kind == "sklearn.Pipeline":
        inner = [step for _, step in estimator.steps if step is not None and step != "passthrough"]
        return [step for each in inner for step in steps_of(each)] or [estimator]
    if kind in _SEARCHES and hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    return steps_of(estimator.estimator) if kind == "sklearn.FrozenEstimator" else [estimator]


def gives_frames(step: Any) -> bool:
    """Whether ``set_output``, or scikit-learn's global setting, makes a step return frames."""
    from sklearn import get_config

    settings = getattr(step, "_sklearn_output_config", {})
    return bool(settings.get("transform", get_config()["transform_output"]) != "default")


def checks_names(step: Any) -> bool:
    """Whether a step keeps the column names that it was fitted with, to compare them later."""
    return "feature_names_in_" in getattr(step, "__dict__", ())

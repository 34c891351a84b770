"""Recognise models by their types, without importing their libraries."""

from functools import lru_cache
from typing import Any

_METHODS = {"predict", "predict_proba", "decision_function", "transform"}


def _name(cls: type) -> str:
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


@lru_cache
def _lineage(cls: type) -> frozenset[str]:
    return frozenset(map(_name, cls.__mro__))


def kind_of(estimator: Any) -> str:
    """As "package.Class". A subclass of a known type, or one with a patched method, is unknown."""
    patched = _METHODS & getattr(estimator, "__dict__", {}).keys()
    return "" if patched else _name(type(estimator))


def kinds(package: str, names: str) -> list[str]:
    return [f"{package}.{name}" for name in names.split()]


def derives_from(estimator: Any, kind: str) -> bool:
    cls: type = type(estimator)
    return kind in _lineage(cls)


def owner_of(estimator: Any, method: str) -> str:
    """The kind of the class that defines a method of the estimator."""
    if method in getattr(estimator, "__dict__", ()):
        return ""
    return next((_name(cls) for cls in type(estimator).__mro__ if method in vars(cls)), "")


def is_from(estimator: Any, modules: tuple[str, ...]) -> bool:
    """Whether its exact type is defined in one of these modules, or below one."""
    return bool(kind_of(estimator)) and type(estimator).__module__.startswith(modules)


def checks_names(step: Any) -> bool:
    """Whether a step keeps the column names that it was fitted with, to compare them later."""
    return "feature_names_in_" in getattr(step, "__dict__", ())

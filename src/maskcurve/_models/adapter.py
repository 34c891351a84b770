"""What the library has to know of a kind of model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from maskcurve._inputs.table import Table

METHODS = ("predict_proba", "decision_function", "predict")
#: A method that only `MLPClassifier` has, and only here.
LOGITS = "logits"
#: Finest first. Probabilities flatten out where a model is sure, and hide what moves it there.
UNSQUASHED = ("decision_function", LOGITS, "predict_proba", "predict")


@dataclass(frozen=True, eq=False)
class Adapter:
    """How to call a model.

    Attributes
    ----------
    methods : tuple of str
    call : function of a method's name and the data
    gives : str
        What ``predict`` returns. If that is "unknown", integers are taken for labels.
    takes : str
        "own" is the caller's container, and "array" an array. A function may want "either".
    stream_bytes : int, optional
        The input to one call, for a model that is known to be quickest on so little.
    allocates : function of a call, optional
        Makes the call and says how many bytes it took, where Python cannot trace them.
    check : function of X, optional
        Refuses data that the model would misread.
    """

    methods: tuple[str, ...]
    call: Callable[[str, Any], Any]
    gives: Literal["labels", "numbers", "unknown"] = "numbers"
    takes: Literal["own", "array", "either"] = "own"
    stream_bytes: int | None = None
    allocates: Callable[[Callable[[], Any]], int] | None = None
    check: Callable[[Table], None] | None = None


def call_method(model: Any, method: str, data: Any) -> Any:
    return getattr(model, method)(data)

"""The text of the parameters that several calls share, so that ``help`` is complete on each."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any

_SHARED = """
model : estimator, function, network or dict
    Anything with ``predict``, ``predict_proba`` or ``decision_function``; a function of X; a
    PyTorch module; or the result of ``cross_validate(..., return_estimator=True,
    return_indices=True)``, whose folds are pooled.
X : array, frame, sparse matrix or tensor of shape (n, p), or (n, ...)
    It is never changed.
ranking : zone names, mapping or Series of name to score, SMX's table, or a result that ranks
    Most important first. It may hold only the top zones. Scores are signed, and equal ones keep
    zone order. For per-column scores, and a ranking for each row, see `rank`.
zones : Zones, mapping of name to columns, or None
    None takes the zones that a ranking was made on, or else makes each column a zone.
mask_after : "auto", the name of a pipeline's step, or None
    "auto" masks after the spectral preprocessing, which then runs once. None masks the input.
fill : {"mean", "median", "min", "max", "zero", "linear"}, number, array or frame
    What a masked cell becomes. An array has the shape of a row of X, or of X. Under "mean" and
    "median" a column of categories gets its commonest value.
reference : array or frame, optional
    Where the mean, median, min or max comes from, skipping NaN. By default X, or for folds each
    one's training rows.
metric : str, scorer or function ``f(y, predicted)``
    Without `y`, "auto" is "step_shift", the summed changes in the model's score from each zone
    to the next, or "label_flip" for a model that gives only labels. With `y` it is the rise in
    "mse", or for a classifier in "brier".
y : shape (n,) or (n, targets), optional
    The true values, for a metric that measures the fit.
sample_weight : shape (n,), optional
output : class label, or the position or name of a target, optional
    Study this output alone.
groups : shape (n,), optional
    Rows of one group, such as replicates of a specimen, count as one observation.
max_k : int, optional
    How many zones to mask. By default, all that are ranked.
direction : {"deletion", "insertion"}
    Mask the top zones, or start with all masked and restore the top zones.
area : {"trapezoid", "mean", "width"}
    Over k at unit spacing; the mean of the points; or against the share of columns masked.
null : int, "exact" or integers (R, k)
    A count of random orders of all the zones, up to 10**8; every order; or your own orders.
rng : seed or Generator, optional
engine : {"auto", "stacked", "loop"}
    "auto" reads the model's structure where it can. "stacked" gives the model every variant in
    one call, if they fit the budget. "loop" calls it once a variant.
max_batch_bytes : int or None
    The budget for the batches, what the model allocates on them, and an engine's tables. A larger
    study streams.
n_jobs : int, optional
    Workers, as joblib counts them.
progress : bool or "auto"
    "auto" shows a bar after two seconds, in a terminal or a notebook.
"""


def _entries(text: str) -> dict[str, str]:
    found = re.findall(r"^((\w+) : .*\n(?: {4}.*\n)*)", text, re.MULTILINE)
    return {name: entry for entry, name in found}


def documented[F: Callable[..., Any]](call: F) -> F:
    """Complete a docstring's Parameters, in the order of the signature. Its own entries win."""
    if call.__doc__ is not None:  # It is None under -OO.
        heading = "Parameters\n----------\n"
        before, rest = textwrap.dedent(call.__doc__).split(heading)
        own, after = f"\n{rest}".split("\n\n", 1)
        entries = _entries(_SHARED) | _entries(f"{own}\n")
        code = (call.__init__ if inspect.isclass(call) else call).__code__
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        listed = "".join(entries[name] for name in names if name != "self")
        call.__doc__ = f"{before}{heading}{listed}\n{after}"
    return call

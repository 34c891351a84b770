"""Read scikit-learn's tree models, whose arrays are nearly in the one format already."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maskcurve._engines import heads
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._engines.trees import boosters
from maskcurve._engines.trees.forest import LEFT, Forest, Nodes, joined, with_categories
from maskcurve._inputs.forms import Form
from maskcurve._jit import kernel
from maskcurve._models.caller import plain_caller
from maskcurve._models.kinds import kind_of, kinds
from maskcurve._types import Floats, Ints

#: What it costs to read a node, as `Request.repays` counts.
_NODE_COST = 40
#: A forest is slow to call, for each of its trees, which pays for reading this many of its nodes.
_FREE_NODES = 400


def _affordable(request: Request, sizes: Ints, width: int, free: int = 0) -> bool:
    n_nodes = int(sizes.sum())
    n_bytes, reading = n_nodes * (24 + 8 * width), _NODE_COST * (n_nodes - free * len(sizes))
    return n_bytes <= request.budget.reading and request.repays(
        reading, boosters.WALK_COST * len(sizes)
    )


def _from_tree_arrays(estimators: Any, request: Request, n_outputs: int) -> Nodes | None:
    trees = [each.tree_ for each in estimators]
    sizes = np.array([tree.node_count for tree in trees])
    if request.table.form.pools or estimators[0].is_categorical_ is not None:
        return None
    if not _affordable(request, sizes, trees[0].value[0].size, _FREE_NODES):
        return None
    fields = "feature", "children_left", "children_right", "missing_go_to_left", "threshold"
    *links, thresholds = [np.concatenate([getattr(t, field) for t in trees]) for field in fields]
    values = np.concatenate([tree.value for tree in trees]).reshape(len(thresholds), -1)
    return joined(links, thresholds, values, sizes, np.arange(len(trees)) % n_outputs)


def averaged(estimator: Any, request: Request) -> Forest | None:
    """A tree or a forest."""
    classifies = hasattr(estimator, "classes_")
    if classifies and estimator.n_outputs_ > 1:
        return None
    nodes = _from_tree_arrays(getattr(estimator, "estimators_", [estimator]), request, 1)
    if nodes is None:
        return None
    leaves = nodes.values[nodes.links[:, LEFT] < 0]
    whole_numbers = bool((leaves == np.rint(leaves)).all() and np.abs(leaves).max() < 2**31)
    body: Head = partial(_mean, n_trees=len(nodes.roots))
    finish: dict[str, Head] = {"predict": heads.identity}
    if classifies:
        # Whole votes add up exactly, so no call is close: a tie goes to the first class.
        labels = heads.labels(estimator, request, -1.0 if whole_numbers else None)
        finish = {"predict_proba": heads.identity, "predict": labels}
        if len(estimator.classes_) == 2:
            nodes = nodes._replace(values=nodes.values[:, 1:].copy())
            body = partial(_both_shares, n_trees=len(nodes.roots))
    return Forest(nodes, np.zeros(nodes.values.shape[1]), finish, True, body, whole_numbers)


def _mean(sums: Floats, n_trees: int) -> Floats:
    sums /= n_trees
    return sums


@kernel
def _both_shares(votes: Floats, n_trees: int) -> Floats:
    """From the second class's votes. The first's are counted before dividing, as the model does."""
    shares = np.empty((len(votes), 2, votes.shape[2]))
    for v in range(len(votes)):
        for i in range(votes.shape[2]):
            shares[v, 0, i] = (n_trees - votes[v, 0, i]) / n_trees
        for i in range(votes.shape[2]):
            shares[v, 1, i] = votes[v, 0, i] / n_trees
    return shares


def _boosted_heads(estimator: Any, request: Request) -> dict[str, Head]:
    if hasattr(estimator, "classes_"):
        return heads.classifier(estimator, request, heads.softmax)
    links: dict[str, Head] = {"sklearn.IdentityLink": heads.identity, "sklearn.LogLink": np.exp}
    return {"predict": links[kind_of(estimator._loss.link)]}


def gradient_boosting(estimator: Any, request: Request) -> Forest | None:
    if estimator.init not in (None, "zero") or estimator.loss == "exponential":
        return None
    n_outputs = estimator.estimators_.shape[1]
    nodes = _from_tree_arrays(estimator.estimators_.ravel(), request, n_outputs)
    if nodes is None:
        return None
    nodes = nodes._replace(values=nodes.values * estimator.learning_rate)
    offset = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    return Forest(nodes, offset, _boosted_heads(estimator, request), float32=True)


def histogram_boosting(estimator: Any, request: Request) -> Forest | None:
    if not isinstance(estimator.loss, str):  # An object of the user's may predict in its own way.
        return None
    trees = [tree for iteration in estimator._predictors for tree in iteration]
    sizes = np.array([len(tree.nodes) for tree in trees])
    marks = estimator.is_categorical_
    if not _affordable(request, sizes, 1, _FREE_NODES) or (
        marks is None and request.table.form.pools
    ):
        return None
    dtype = trees[0].nodes.dtype  # NumPy joins records field by field, and bytes far faster.
    every = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(dtype)
    # With categories, it splits on a table that has those columns first.
    moved = (
        np.arange(estimator.n_features_in_) if marks is None else np.argsort(~marks, kind="stable")
    )
    left = np.where(every["is_leaf"], -1, every["left"].astype(np.int32))
    links = [moved[every["feature_idx"]], left, every["right"], every["missing_go_to_left"]]
    first_output = np.arange(len(trees)) % estimator.n_trees_per_iteration_
    nodes = joined(links, every["num_threshold"], every["value"][:, None], sizes, first_output)
    offset, finish = estimator._baseline_prediction.ravel(), _boosted_heads(estimator, request)
    forest = Forest(nodes, offset, finish, float32=False)
    if marks is None:
        return forest
    which = (every["is_categorical"] == 1) & (left >= 0)
    counts = [len(tree.raw_left_cat_bitsets) for tree in trees]
    rows = (every["bitset_idx"] + np.repeat(np.cumsum(counts) - counts, sizes))[which]
    bits = np.concatenate([tree.raw_left_cat_bitsets for tree in trees])[rows]
    goes_left = np.unpackbits(bits.view(np.uint8), axis=1, bitorder="little").view(bool)
    form = plain_caller(request.model, request.table).form
    prepare = partial(_encoded, estimator, form, np.argsort(moved))
    return replace(forest, nodes=with_categories(nodes, which, goes_left), prepare=prepare)


def _encoded(estimator: Any, form: Form, back: Ints, rows: Floats) -> Floats:
    encoded: Floats = estimator._preprocess_X(form(rows.copy()), reset=False)[:, back]
    return encoded


def _both(package: str, *names: str) -> list[str]:
    return kinds(package, " ".join(f"{name}Classifier {name}Regressor" for name in names))


READERS: dict[str, Callable[[Any, Request], Forest | None]] = {
    **dict.fromkeys(
        _both("sklearn", "DecisionTree", "ExtraTree", "ExtraTrees", "RandomForest"), averaged
    ),
    **dict.fromkeys(_both("sklearn", "GradientBoosting"), gradient_boosting),
    **dict.fromkeys(_both("sklearn", "HistGradientBoosting"), histogram_boosting),
    **dict.fromkeys([*_both("xgboost", "XGB", "XGBRF"), "xgboost.Booster"], boosters.xgboost),
    **dict.fromkeys([*_both("lightgbm", "LGBM"), "lightgbm.Booster"], boosters.lightgbm),
}

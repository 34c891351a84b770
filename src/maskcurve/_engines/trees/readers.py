"""Read fitted tree models into the one format.

scikit-learn's ``tree_`` arrays are that format already. Every other model comes through Treelite.
"""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from maskcurve._core.rounding import epsilon, slack
from maskcurve._engines import heads
from maskcurve._engines.heads import Head
from maskcurve._engines.shortcut import Request
from maskcurve._engines.trees.forest import LEFT, RIGHT, Forest, Nodes
from maskcurve._estimators import kinds
from maskcurve._types import Array, Floats, Ints

#: Nanoseconds that reading a tree and a node takes, from ``tree_`` and through Treelite.
_TREE_NS, _NODE_NS = 4000, 40
_TREELITE_TREE_NS, _TREELITE_NODE_NS = 100_000, 1500
#: Nanoseconds that the model's own predict takes for one row and one tree, at the least.
_WALK_NS = 4


def _stacked_ns(request: Request, n_trees: int) -> float:
    """The least that the stacked engine would take, beyond the one call that a check takes too."""
    n_rows, n_columns = request.problem.X.shape
    return float(100_000 + n_rows * request.variants * (n_columns + _WALK_NS * n_trees))


def _joined(
    links: list[Array], thresholds: Floats, values: Floats, sizes: Ints, first_output: Ints
) -> Nodes:
    """From the trees' arrays, end to end, where children are still numbered within their tree."""
    roots = (np.cumsum(sizes) - sizes).astype(np.int32)
    table = np.empty((len(thresholds), 4), dtype=np.int32)
    for field, column in enumerate(links):
        table[:, field] = column
    shift = np.repeat(roots, sizes) * (table[:, LEFT] >= 0)
    table[:, LEFT] += shift
    table[:, RIGHT] += shift
    values = np.ascontiguousarray(values, dtype=np.float64)
    return Nodes(roots, first_output.astype(np.int32), table, thresholds, values)


def _sklearn_nodes(estimators: Any, request: Request, n_outputs: int, call_ns: int) -> Nodes | None:
    """`call_ns` is what each tree adds to a call of the model, whatever its rows."""
    trees = [each.tree_ for each in estimators]
    sizes = np.array([tree.node_count for tree in trees])
    reading = (_TREE_NS - call_ns) * len(trees) + _NODE_NS * sizes.sum()
    if reading > _stacked_ns(request, len(trees)) or 32 * sizes.sum() > max(request.budget, 2**20):
        return None
    fields = "feature", "children_left", "children_right", "missing_go_to_left", "threshold"
    *links, thresholds = [np.concatenate([getattr(t, field) for t in trees]) for field in fields]
    values = np.concatenate([tree.value for tree in trees]).reshape(len(thresholds), -1)
    return _joined(links, thresholds, values, sizes, np.arange(len(trees)) % n_outputs)


def averaged(estimator: Any, request: Request) -> Forest | None:
    """A tree or a forest."""
    classifies = hasattr(estimator, "classes_")
    if classifies and estimator.n_outputs_ > 1:
        return None
    nodes = _sklearn_nodes(getattr(estimator, "estimators_", [estimator]), request, 1, 20_000)
    if nodes is None:
        return None
    leaves = nodes.values[nodes.links[:, LEFT] < 0]
    whole_numbers = bool((leaves == np.rint(leaves)).all())
    body: Head = partial(_mean, n_trees=len(nodes.roots))
    finish: dict[str, Head] = {"predict": heads.identity}
    if classifies:
        # Whole votes add up exactly, so no call is close: a tie goes to the first class.
        labels = heads.labels(estimator, request, -1.0 if whole_numbers else None)
        finish = {"predict_proba": heads.identity, "predict": labels}
        if len(estimator.classes_) == 2:
            nodes = nodes._replace(values=nodes.values[:, 1:].copy())
            body = heads.chain(body, heads.with_complement)
    return Forest(nodes, np.zeros(nodes.values.shape[1]), finish, True, body, whole_numbers)


def _mean(sums: Floats, n_trees: int) -> Floats:
    sums /= n_trees
    return sums


def gradient_boosting(estimator: Any, request: Request) -> Forest | None:
    if estimator.init not in (None, "zero") or estimator.loss == "exponential":
        return None
    n_outputs = estimator.estimators_.shape[1]
    nodes = _sklearn_nodes(estimator.estimators_.ravel(), request, n_outputs, 0)
    if nodes is None:
        return None
    nodes = nodes._replace(values=nodes.values * estimator.learning_rate)
    offset = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    finish: dict[str, Head] = {"predict": heads.identity}
    if hasattr(estimator, "classes_"):
        finish = heads.classifier(estimator, request, heads.softmax)
    return Forest(nodes, offset, finish, float32=True)


def _through_treelite(
    load: Callable[[Any], Any], estimator: Any, request: Request, n_trees: int, n_nodes: int
) -> Forest | None:
    """`n_nodes` is a guess, made without reading the trees."""
    reading = _TREELITE_TREE_NS * n_trees + _TREELITE_NODE_NS * n_nodes
    if not n_trees or reading > _stacked_ns(request, n_trees) or find_spec("treelite") is None:
        return None
    import treelite

    try:
        model = load(treelite)
    except treelite.TreeliteError:  # An objective or a version that it does not know.
        return None
    header = model.get_header_accessor().get_field
    trees = [model.get_tree_accessor(tree).get_field for tree in range(model.num_tree)]
    sizes = np.array([len(tree("cleft")) for tree in trees])
    fields = "split_index", "cleft", "cright", "default_left", "threshold", "leaf_value", "cmp"
    *links, thresholds, values, tests = [np.concatenate([t(f) for t in trees]) for f in fields]
    below, at_most = 2, 3  # Treelite's codes for < and <=. A split on categories has neither.
    plain = np.isin(tests[links[LEFT] >= 0], (below, at_most)).all()
    if not plain or header("leaf_vector_shape").prod() > 1 or header("average_tree_output")[0]:
        return None
    thresholds = np.where(tests == below, np.nextafter(thresholds, -np.inf), thresholds)
    first_output = header("target_id") + header("class_id")
    nodes = _joined(links, thresholds.astype(np.float64), values[:, None], sizes, first_output)
    finish = _treelite_heads(header, estimator, request, slack(epsilon(values.dtype)))
    offset = np.array(header("base_scores"), dtype=np.float64)
    return Forest(nodes, offset, finish, model.input_type == "float32")


def _treelite_heads(
    header: Any, estimator: Any, request: Request, within: float
) -> dict[str, Head]:
    link = header("postprocessor")
    if not hasattr(estimator, "classes_"):
        known: dict[str, Head] = {"identity": heads.identity, "exponential": np.exp}
        return {"predict": known[link]} if link in known else {}
    if link not in ("sigmoid", "softmax") or header("num_target")[0] > 1:
        return {}
    scale = partial(np.multiply, header("sigmoid_alpha")[0] if link == "sigmoid" else 1.0)
    finish = heads.classifier(estimator, request, heads.chain(scale, heads.softmax))
    return finish | {"predict": heads.labels(estimator, request, within)}


def histogram_boosting(estimator: Any, request: Request) -> Forest | None:
    if estimator.is_categorical_ is not None:
        return None
    n_trees = estimator.n_iter_ * estimator.n_trees_per_iteration_

    def load(treelite: Any) -> Any:
        return treelite.sklearn.import_model(estimator)

    return _through_treelite(load, estimator, request, n_trees, 0)


def xgboost(estimator: Any, request: Request) -> Forest | None:
    if estimator.booster not in (None, "gbtree") or not np.isnan(estimator.missing):
        return None
    booster = estimator.get_booster()
    if hasattr(estimator, "best_iteration"):  # Its predict stops there; its trees go on.
        booster = booster[: estimator.best_iteration + 1]
    n_trees = booster.num_boosted_rounds()

    def load(treelite: Any) -> Any:
        return treelite.frontend.from_xgboost(booster)

    return _through_treelite(load, estimator, request, n_trees, 30 * n_trees)


def lightgbm(estimator: Any, request: Request) -> Forest | None:
    booster = estimator.booster_
    unknown = "zero_as_missing", "linear_tree", "linear_trees", "pred_early_stop", "reg_sqrt"
    if any(booster.params.get(name) for name in unknown):
        return None
    n_trees = booster.num_trees()

    def load(treelite: Any) -> Any:
        return treelite.frontend.from_lightgbm(booster)

    return _through_treelite(load, estimator, request, n_trees, 30 * n_trees)


def _both(package: str, *names: str) -> list[str]:
    return kinds(package, " ".join(f"{name}Classifier {name}Regressor" for name in names))


READERS: dict[str, Callable[[Any, Request], Forest | None]] = {
    **dict.fromkeys(
        _both("sklearn", "DecisionTree", "ExtraTree", "ExtraTrees", "RandomForest"), averaged
    ),
    **dict.fromkeys(_both("sklearn", "GradientBoosting"), gradient_boosting),
    **dict.fromkeys(_both("sklearn", "HistGradientBoosting"), histogram_boosting),
    **dict.fromkeys(_both("xgboost", "XGB", "XGBRF"), xgboost),
    **dict.fromkeys(_both("lightgbm", "LGBM"), lightgbm),
}

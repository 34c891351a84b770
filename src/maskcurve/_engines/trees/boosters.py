"""Read the trees of XGBoost and LightGBM, through Treelite."""

import json
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from maskcurve._core.rounding import epsilon, slack
from maskcurve._engines import heads
from maskcurve._engines.columnwise import made_sparse
from maskcurve._engines.heads import Head
from maskcurve._engines.request import Request
from maskcurve._engines.trees.forest import LEFT, Forest, joined, with_categories
from maskcurve._inputs.table import Table, is_missing
from maskcurve._types import Bools, Floats

#: The cost of the model's own predict for a row and a tree, and of Treelite's reading of a tree.
WALK_COST, _TREE_COST = 10, 145_000
#: LightGBM's own predict is this many times slower than that.
_LIGHTGBM_WALKS = 4
#: Treelite's codes for the test ``<`` and for a split on categories.
_BELOW, _ON_CATEGORIES = 2, 2


def xgboost(estimator: Any, request: Request) -> Forest | None:
    booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
    if booster is not estimator and hasattr(estimator, "best_iteration"):
        booster = booster[: estimator.best_iteration + 1]  # Its predict stops there.
    if not np.isnan(getattr(estimator, "missing", np.nan)):
        return None
    if not _repays(request, booster.num_boosted_rounds()):
        return None
    from treelite import frontend

    codes: dict[int, list[Any]] = {}
    if "c" in (booster.feature_types or ()):
        saved = json.loads(booster.save_raw("json"))
        # Treelite takes no model that has kept its categories' names, so they are applied here.
        kept = saved["learner"]["gradient_booster"]["model"]["cats"]
        codes = {j: _names_in(each) for j, each in enumerate(kept["enc"]) if each["values"]}
        kept |= {key: [] for key in kept}
        model = frontend.from_xgboost_json(json.dumps(saved))
    else:
        model = frontend.from_xgboost(booster)
    forest = _from_treelite(model, estimator, request)
    lookups = _lookups(request.table, codes)
    # XGBoost refuses a category that it has not seen.
    unseen = any(np.isnan(lookup[known]).any() for lookup, known in lookups.values())
    if forest is None or unseen:
        return None
    return replace(forest, prepare=partial(_recoded, lookups, made_sparse(request.table)))


def _names_in(saved: dict[str, Any]) -> list[Any]:
    if "offsets" not in saved:
        return list(saved["values"])
    text = bytes(value % 256 for value in saved["values"])
    return [text[start:stop].decode() for start, stop in pairwise(saved["offsets"])]


def lightgbm(estimator: Any, request: Request) -> Forest | None:
    booster = getattr(estimator, "booster_", estimator)
    unknown = "zero_as_missing", "linear_tree", "linear_trees", "pred_early_stop", "reg_sqrt"
    if any(booster.params.get(name) for name in unknown):
        return None
    if not _repays(request, booster.num_trees(), _LIGHTGBM_WALKS * WALK_COST):
        return None
    from treelite import frontend

    forest = _from_treelite(frontend.from_lightgbm(booster), estimator, request)
    pooled = sorted(request.table.form.pools)
    codes = dict(zip(pooled, booster.pandas_categorical, strict=True)) if pooled else {}
    return forest and replace(
        forest, prepare=partial(_recoded, _lookups(request.table, codes), False)
    )


def _repays(request: Request, n_trees: int, walk_cost: int = WALK_COST) -> bool:
    return n_trees > 0 and request.repays(_TREE_COST * n_trees, walk_cost * n_trees)


def _lookups(table: Table, categories: dict[int, list[Any]]) -> dict[int, tuple[Floats, Bools]]:
    """For each pooled column, the model's code of each value in its pool, and which are present."""
    lookups: dict[int, tuple[Floats, Bools]] = {}
    for j in table.form.pools:
        code_of = {name: code for code, name in enumerate(categories[j])}
        values = table.form.pool_values(j)
        present = {value: not is_missing(value) for value in set(values)}
        codes = np.array([code_of.get(value, np.nan) for value in values], dtype=np.float64)
        lookups[j] = codes, np.array([present[value] for value in values])
    return lookups


def _recoded(
    lookups: dict[int, tuple[Floats, Bools]], zero_is_missing: bool, rows: Floats
) -> Floats:
    if zero_is_missing:
        return np.where(rows == 0, np.nan, rows)
    rows = rows.copy() if lookups else rows
    for j, (codes, _) in lookups.items():
        rows[:, j] = codes[rows[:, j].astype(np.intp)]
    return rows


def _from_treelite(model: Any, estimator: Any, request: Request) -> Forest | None:
    header = model.get_header_accessor().get_field
    if header("leaf_vector_shape").prod() > 1 or header("average_tree_output")[0]:
        return None
    trees = [model.get_tree_accessor(tree).get_field for tree in range(model.num_tree)]
    sizes = np.array([len(tree("cleft")) for tree in trees])
    fields = "split_index", "cleft", "cright", "default_left", "threshold", "leaf_value", "cmp"
    *links, thresholds, values, tests = [np.concatenate([t(f) for t in trees]) for f in fields]
    thresholds = np.where(tests == _BELOW, np.nextafter(thresholds, -np.inf), thresholds)
    first_output = header("target_id") + header("class_id")
    nodes = joined(links, thresholds, values[:, None], sizes, first_output)
    finish = _heads(header, estimator, request, slack(epsilon(values.dtype)))
    offset = np.array(header("base_scores"), dtype=np.float64)
    forest = Forest(nodes, offset, finish, model.input_type == "float32")
    if (tests[links[LEFT] >= 0] != 0).all():  # A split on categories has no test.
        return forest
    return replace(forest, nodes=with_categories(nodes, *_category_splits(trees)))


def _category_splits(trees: list[Any]) -> tuple[Bools, Bools]:
    fields = "node_type", "category_list_begin", "category_list_end", "category_list_right_child"
    kinds, begins, ends, go_right = [np.concatenate([t(f) for t in trees]) for f in fields]
    which = kinds == _ON_CATEGORIES
    listed = np.concatenate([tree("category_list") for tree in trees]).astype(np.intp)
    owners = np.repeat(np.arange(which.sum()), (ends - begins)[which].astype(np.intp))
    left = np.zeros((which.sum(), listed.max(initial=0) + 2), dtype=bool)
    left[owners, listed] = True
    return which, left ^ go_right[which, None].astype(bool)


def _heads(header: Any, estimator: Any, request: Request, within: float) -> dict[str, Head]:
    link = header("postprocessor")
    slope = header("sigmoid_alpha")[0] if link == "sigmoid" else 1.0
    scale: Head = heads.identity if slope == 1 else partial(np.multiply, slope)
    if not hasattr(estimator, "classes_"):
        known: dict[str, Head] = {
            "identity": heads.identity,
            "exponential": np.exp,
            "sigmoid": heads.chain(scale, heads.logistic),
            "softmax": heads.softmax,
        }
        return {"predict": known[link]} if link in known else {}
    if link not in ("sigmoid", "softmax") or header("num_target")[0] > 1:
        return {}
    finish = heads.classifier(estimator, request, heads.chain(scale, heads.softmax))
    return finish | {"predict": heads.labels(estimator, request, within)}

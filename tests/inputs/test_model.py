"""Kinds of model, and the metrics that read them."""

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from helpers import classes_of, judge_a, normal
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import maskcurve as mc

X = normal(40, 4)
Y = X @ [3, 2, 1, 0.5]
CLASSES = classes_of(Y, 3)
NAMED = dict(zip("wxyz", X.T, strict=True))
EACH = {z: [z] for z in range(4)}


def study(model, X=X, **options):
    return mc.faithfulness(model, X, range(4), zones=EACH, fill=0, **options)


def expected(score):
    return oracle.curve(lambda top: score(oracle.masked(X, 0, EACH, top)), EACH, range(4))


@pytest.mark.parametrize(
    ("model", "metric", "method"),
    [
        (LogisticRegression(), "probability_shift", "predict_proba"),
        (SVC(), "decision_function_shift", "decision_function"),
        (Ridge(), "mean_abs_diff", "predict"),
    ],
)
def test_each_shift_reads_its_method(model, metric, method):
    predict = getattr(model.fit(X, CLASSES), method)
    for each in (model, predict):
        result = study(each, metric=metric)
        assert_allclose(result.curve, expected(lambda Z: np.abs(predict(Z) - predict(X)).mean()))


@pytest.mark.parametrize(
    "coding", [[0, 1, 2], [70, -3, 5], ["b", "c", "a"], np.array(["b", "c", "a"], object)]
)
def test_labels_alone_flip_the_same_under_any_coding(coding):
    fitted = LogisticRegression().fit(X, CLASSES)

    class LabelsOnly:
        def predict(self, X):
            return np.asarray(coding)[fitted.predict(X)]

    result = study(LabelsOnly())
    assert result.metric == "label_flip"
    assert_allclose(
        result.curve, expected(lambda Z: np.mean(fitted.predict(Z) != fitted.predict(X)))
    )
    assert study(LabelsOnly(), y=np.asarray(coding)[CLASSES]).metric == "accuracy"


@pytest.mark.parametrize(
    ("metric", "loss"),
    [
        ("auto", lambda m, Z: metrics.brier_score_loss(CLASSES, m.predict_proba(Z))),
        ("log_loss", lambda m, Z: metrics.log_loss(CLASSES, m.predict_proba(Z))),
        ("accuracy", lambda m, Z: -m.score(Z, CLASSES)),
        ("f1_macro", lambda m, Z: -metrics.f1_score(CLASSES, m.predict(Z), average="macro")),
        (lambda m, Z, y: np.mean(m.predict(Z) == y), lambda m, Z: -m.score(Z, CLASSES)),
    ],
)
def test_faithfulness_against_y(metric, loss):
    model = LogisticRegression().fit(X, CLASSES)
    result = study(model, y=CLASSES, metric=metric)
    assert_allclose(result.curve, expected(lambda Z: loss(model, Z) - loss(model, X)))


def test_a_function_that_gives_probabilities():
    model = LogisticRegression().fit(X, Y > 0)
    for metric in ("brier", "log_loss", "roc_auc", "accuracy"):
        own = study(model, y=Y > 0, metric=metric).curve
        for function in (lambda Z: model.predict_proba(Z), lambda Z: model.predict_proba(Z)[:, 1]):
            assert_allclose(study(function, y=Y > 0, metric=metric).curve, own)


def test_output_picks_a_class():
    labels = np.array(["b", "c", "a"])[CLASSES]
    model = LogisticRegression().fit(X, labels)

    def chance(Z):
        return model.predict_proba(Z)[:, 1]

    def is_b(Z):
        return model.predict(Z) == "b"

    for metric, score in {
        "probability_shift": lambda Z: np.abs(chance(Z) - chance(X)).mean(),
        "target_drop": lambda Z: np.mean(chance(X) - chance(Z)),
        "label_flip": lambda Z: np.mean(is_b(Z) != is_b(X)),
    }.items():
        assert_allclose(study(model, output="b", metric=metric).curve, expected(score))
    briers = expected(
        lambda Z: np.mean((chance(Z) - (labels == "b")) ** 2 - (chance(X) - (labels == "b")) ** 2)
    )
    assert_allclose(study(model, output="b", y=labels).curve, briers)


def test_a_classifier_of_several_targets():
    y = np.column_stack([CLASSES, X[:, 1] > 0])
    model = RandomForestClassifier(5, random_state=0).fit(X, y)
    assert study(model).metric == "step_shift"
    right = expected(
        lambda Z: (
            (model.predict(X) == y).all(axis=1).mean() - (model.predict(Z) == y).all(axis=1).mean()
        )
    )
    assert_allclose(study(model, y=y).curve, right)


@pytest.mark.parametrize("engine", ["auto", "stacked"])
@pytest.mark.parametrize("fitted_on", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("given", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_frames_and_arrays_mix_without_a_warning(engine, fitted_on, given):
    class Custom(Ridge):
        pass

    def data(kind):
        return X if kind is np.asarray else kind(NAMED)

    for model in (Ridge(), Custom(), make_pipeline(StandardScaler(), KNeighborsRegressor())):
        plain = study(model.fit(X, Y)).curve
        assert_allclose(
            study(model.fit(data(fitted_on), Y), data(given), engine=engine).curve, plain
        )
        assert hasattr(model, "feature_names_in_") == (fitted_on is not np.asarray)


def test_a_pipeline_that_picks_columns_by_name():
    frame = pd.DataFrame(NAMED)
    picker = make_column_transformer(("passthrough", ["z", "x"]))
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), picker, Ridge()).fit(
        frame, Y
    )
    curve = study(model, frame).curve
    assert_array_equal(np.abs(np.diff(curve, prepend=0)) > 1e-12, [False, True, False, True])


def test_a_tensor_is_detached():
    class Tensor:
        def __init__(self, values):
            self.detach = lambda: self
            self.cpu = lambda: values.astype(np.float32)

    assert judge_a(model=lambda X: Tensor(X @ [4, 3, 2, 1])).auc == 23


CLASSIFIER = LogisticRegression().fit(X, np.array(["low", "mid", "high"])[CLASSES])


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {}, "not fitted"),
        (make_pipeline(StandardScaler(), Ridge()), {}, "not fitted"),
        (Ridge, {}, "pass a fitted instance"),
        ("ridge", {}, "must have a predict method"),
        (Ridge().fit(X[:, :3], Y), {}, "X has 4 columns, but model was fitted on 3"),
        (
            Ridge().fit(pd.DataFrame(NAMED), Y),
            {"X": pd.DataFrame(NAMED).iloc[:, ::-1]},
            "column 'z' where",
        ),
        (lambda X: X[:40, 0], {}, r"returned shape \(40,\) for 640 rows"),
        (lambda X: X.sum(), {}, "one row of outputs for each row"),
        (lambda X: None, {}, "returned None"),
        (lambda X: X[:, 0] * 1j, {}, "real numbers"),
        (CLASSIFIER, {"metric": "mean_abs_diff"}, "text labels"),
        (CLASSIFIER, {"y": ["Low"] * 40}, "label 'Low', .* did you mean 'low'"),
        (CLASSIFIER, {"output": 1}, "no class of the model"),
        (CLASSIFIER, {"y": ["low"] * 40, "metric": "roc_auc"}, "rows of every class"),
        (np.sin, {"output": 4}, "the model has 4 outputs"),
        (np.sin, {"y": X[:, :2]}, "y has 2 columns, but the model gives 4"),
        (lambda X: X[:, 0], {"y": Y > 0, "metric": "brier"}, "needs probabilities"),
        (lambda X: X[:, 0], {"y": Y, "metric": "accuracy"}, "y is continuous"),
        (lambda X: X[:, 0], {"y": Y * 0, "metric": "r2"}, "y is constant"),
        (lambda X: X[:, 0], {"y": Y, "metric": lambda y, p: y - p}, "must return one number"),
        (lambda X: X[:, 0], {"y": Y, "metric": lambda y, p: np.nan}, "gave NaN or infinity"),
    ],
)
def test_bad_models_and_metrics(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study(model, **options)


def test_the_direction_of_a_score_function_is_found():
    levels = np.repeat([1.0, 2, 3, 4, 5], 8)
    rows = np.column_stack([levels + X[:, 0] / 9, X[:, 1]])
    ridge, logistic = Ridge().fit(rows, levels), LogisticRegression().fit(rows, levels > 2)
    for model, y, metric in [
        (ridge, levels, lambda a, b: np.corrcoef(a, b)[0, 1] ** 2),
        (ridge, levels, lambda a, b: float(np.std(a)) / float(np.mean((a - b) ** 2)) ** 0.5),
        (ridge, levels, lambda a, b: 1e-12 * np.abs(a - b).sum()),
        (logistic.predict_proba, levels > 2, lambda y, p: metrics.roc_auc_score(y, p[:, 1])),
        (
            logistic.predict_proba,
            levels > 2,
            lambda y, p: -np.log(p[np.arange(len(y)), 1 * y]).sum(),
        ),
        (logistic.decision_function, levels > 2, metrics.average_precision_score),
        (logistic.decision_function, levels > 2, "auto"),
    ]:
        result = mc.permutation_importance(model, rows, y, metric=metric, rng=0)
        assert result.importances[0].min() > 0


def test_a_function_of_class_scores_gets_them():
    model = LogisticRegression().fit(X, Y > 0)
    found = study(model, y=Y > 0, metric=metrics.average_precision_score)
    assert_allclose(found.curve, study(model, y=Y > 0, metric="average_precision").curve)


def test_regression_on_classes():
    one_hot, signs = np.eye(3)[CLASSES], np.sign(Y)
    several, single = Ridge().fit(X, one_hot), Ridge().fit(X, signs)
    right = np.mean(several.predict(X).argmax(axis=1) == CLASSES)
    for y, metric in ((one_hot, "accuracy"), (CLASSES, "auto")):
        assert mc.permutation_importance(several, X, y, metric=metric).baseline == pytest.approx(
            right
        )
    flips = expected(lambda Z: np.mean((single.predict(Z) > 0) != (single.predict(X) > 0)))
    assert_allclose(study(single, y=signs, metric="label_flip").curve, flips)
    with pytest.raises(ValueError, match="continuous numbers; pass y"):
        study(single, metric="label_flip")


def test_nulls_and_object_columns_reach_the_model_as_they_are():
    class Picky:
        def predict(self, frame):
            if isinstance(frame, pd.DataFrame):
                assert list(frame.dtypes) == [object, float]
                return frame["n"].to_numpy(float)
            assert frame["nan"].null_count() == 0
            return frame["null"].fill_null(7).to_numpy()

    columns = {"null": [1.0, None], "nan": pl.Series([np.nan, 1], dtype=pl.Float32)}
    assert mc.permutation_importance(Picky(), pl.DataFrame(columns), [1, 7]).baseline == 0
    codes = pd.DataFrame({"n": pd.Series([1, 7], dtype=object), "x": [1.0, 2.0]})
    assert mc.permutation_importance(Picky(), codes, [1, 7]).baseline == 0

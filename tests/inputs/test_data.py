"""X, the fill and the reference."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import Spy, judge_a
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import maskcurve as mc


def all_masked(X, zones=None, **options):
    """What the model sees with every zone masked."""
    spy = Spy(lambda X: np.zeros(len(X)))
    masked = mc.MaskedModel(spy, X, zones=zones, **options)
    spy.batches.clear()
    masked.scores(np.ones((1, len(masked.zones)), bool))
    return np.asarray(spy.batches[0])[len(X) :]


@pytest.mark.parametrize(
    "X",
    [
        [[1, 1], [2, 2]],
        np.uint8([[1, 1], [2, 2]]),
        np.array([[1, 1], [2, 2]], dtype=object),
        pd.DataFrame({"n": [1, 2], "x": [1.0, 2.0]}),
        pd.DataFrame({"n": [1, 2], "x": [1, 2]}).astype({"n": "Int64", "x": object}),
        pl.DataFrame({"n": [1, 2], "x": [1.0, 2.0]}),
    ],
)
def test_whole_numbers_get_a_fractional_fill(X):
    assert_array_equal(all_masked(X), np.full((2, 2), 1.5))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_model_that_takes_frames_gets_the_fractional_fill_too(library):
    class Picky:
        def predict(self, frame):
            assert list(frame["id"])[:1] in (["s"], ["t"])
            return np.asarray(frame["n"])

    frame = library.DataFrame({"id": ["s", "t"], "n": [1, 2]})
    assert mc.faithfulness(Picky(), frame, ["n"], zones={"n": "n"}).auc == 0.5


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame, pl.from_numpy])
@pytest.mark.parametrize("fill", ["mean", "linear", 0.1])
def test_float32_stays_float32(wrap, fill):
    X = wrap(np.ones((3, 3), np.float32))
    assert all_masked(X, fill=fill, reference=np.zeros((2, 3))).dtype == np.float32


@pytest.mark.parametrize(
    ("fill", "value"), [("min", 1), ("median", 2), ("mean", 4), ("max", 9), ("zero", 0), (7, 7)]
)
def test_fills_skip_nan(fill, value):
    assert all_masked([[5.0]], fill=fill, reference=[[1], [np.nan], [2], [9]]) == value


def test_missing_values_of_every_kind_are_nan():
    for reference in (
        np.ma.array([[1], [50], [3]], mask=[[0], [1], [0]]),
        pd.DataFrame({"x": [1, None, 3]}, dtype="Int64"),
        pl.DataFrame({"x": [1, None, 3]}),
    ):
        assert all_masked([[5.0]], reference=reference) == 2


def test_fills_by_column_and_by_cell():
    X = pd.DataFrame(np.zeros((2, 2)), columns=["a", "b"])
    assert_array_equal(all_masked(X, fill=[1, 2]), [[1, 2], [1, 2]])
    assert_array_equal(all_masked(X, fill=[[1, 2], [3, 4]]), [[1, 2], [3, 4]])
    assert_array_equal(all_masked(X, fill=pd.Series({"b": 2, "a": 1})), [[1, 2], [1, 2]])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_reference_is_aligned_by_name(library):
    X = library.DataFrame({"a": [0.0], "b": [0.0]})
    reference = library.DataFrame({"id": ["s"], "b": [2.0], "a": [1.0]})
    assert_array_equal(all_masked(X, reference=reference), [[1, 2]])
    with pytest.raises(ValueError, match="reference lacks the column 'b'"):
        all_masked(X, reference=reference[["a"]])


def test_straight_lines():
    row = [[0, 9, 9, 3, 9, 7, 9]]
    assert_allclose(all_masked(row, {"z": [1, 2, 4, 6]}, fill="linear"), [[0, 1, 2, 3, 5, 7, 7]])
    shared = {"first": [1, 2], "second": [2, 3]}
    assert_allclose(all_masked(row, shared, fill="linear"), [[0, 1, 2, 9, 9, 7, 9]])
    uneven = mc.Zones.from_cuts([(0, 9)], ["id", 9.5, 2, -0.5])
    assert_allclose(all_masked([[99, 10, 77, 0]], uneven, fill="linear"), [[99, 10, 2.5, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": np.ones((0, 4))}, "one row and one column"),
        ({"X": np.ones(4)}, r"X must be 2-D.*reshape"),
        ({"X": sparse.eye_array(4).tocsr(), "fill": "linear"}, "X is sparse"),
        ({"X": [[1, 2, 3, 4], [1]]}, "rows of one length"),
        ({"X": np.ones((2, 4), complex)}, "real numbers"),
        ({"X": pl.LazyFrame({"a": [1]})}, "collect"),
        (
            {"X": pd.DataFrame([[1, "2", 3, 4], [1, "2,5", 3, 4]], columns=list("wxyz"))},
            "column 'x' of X is not numeric.*'2,5'",
        ),
        ({"X": [[1, 1, 1, 1], [np.nan] * 4]}, "row 1 of X itself, which is empty .* column 0"),
        ({"fill": "average"}, "fill must be one of"),
        ({"fill": None}, "got None"),
        ({"fill": [1, 2]}, r"shape \(4,\) or \(3, 4\)"),
        ({"fill": "mean", "reference": np.ones((2, 3))}, "reference has 3 columns"),
        ({"fill": "mean", "reference": [[1, np.nan, 1, 1]]}, "no finite value for column 1"),
        ({"fill": "linear", "zones": {"a": range(4)}}, "outside zone 'a'"),
    ],
)
def test_bad_data(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        judge_a(**options)


def test_default_labels_are_aligned_too():
    frame = pd.DataFrame([[1.0, 2.0, 3.0]])
    assert_array_equal(all_masked(0 * frame, reference=frame.iloc[:, ::-1]), frame)
    assert_array_equal(all_masked(0 * frame.iloc[:, ::-1], reference=frame), [[3, 2, 1]])
    assert_array_equal(all_masked(0 * frame, fill=frame.iloc[0, ::-1]), frame)

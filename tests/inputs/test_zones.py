import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import judge_a, model_a
from numpy.testing import assert_array_equal

import maskcurve as mc


def columns(cuts, axis):
    zones = mc.Zones.from_cuts(cuts, axis)
    return {name: zones.columns(name).tolist() for name in zones.names}


def test_every_form_of_cut():
    cuts = [
        (0, 1.5),
        ("b", 3, 2),
        ("c", 4, 5, "g"),
        {"name": "d", "start": 5, "end": 6, "group": "g"},
        {"start": 7, "end": np.inf, "group": np.nan},
        [10, "6", "7"],
    ]
    expected = {"0-1.5": [0, 1], "b": [2, 3], "g": [4, 5, 6], "7-inf": [7, 8], 10: [6, 7]}
    assert columns(cuts, range(9)) == expected
    assert columns({"a": (1, 2)}, range(9)) == {"a": [1, 2]}
    assert columns(np.array([[1, 2]]), range(9)) == {"1-2": [1, 2]}


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ([0.1, 0.2, 0.1 + 0.2, 0.4], [1, 2]),
        (np.float32([0.1, 0.2, 0.3, 0.4]), [1, 2]),
        (np.float32([0.1, 0.2, 0.3, 0.4]).astype(float).astype(str), [1, 2]),
        ([9, 0.3, 0.25, 0.2, 0.01], [1, 2, 3]),
        ([0.2, 5, 0.3, np.nan], [0, 2]),
        ([0.1999999, 0.25, 0.3000001], [1]),
    ],
)
def test_edge_columns_are_in_the_zone(axis, expected):
    assert columns([("z", 0.2, 0.3)], axis) == {"z": expected}


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: x,
        "{:g}".format,
        "{:.1f}".format,
        " {:g} ".format,
        "{:g} nm".format,
        "X{:g}".format,
        "W_{:g}".format,
        "band-{:g}".format,
        "{:g} cm-1".format,
        "Abs({:g} cm^-1)".format,
        "{:.4E}".format,
        "{:,.1f}".format,
        lambda x: f"{x:g}".replace(".", ","),
        lambda x: f"{x:.4E}".replace(".", ","),
        lambda x: f"{x:,.1f}".replace(",", "\N{NARROW NO-BREAK SPACE}").replace(".", ","),
        lambda x: f"{x:,.1f}".translate(str.maketrans(",.", ".,")),
        lambda x: f"{x:g} nm" if x < 1101 else f"{x:g}NM",
    ],
)
def test_labels_as_people_type_them(spell):
    spectral = [spell(x) for x in (990.0, 1100.0, 1100.5, 1200.0, 1300.0)]
    labels = [
        "Unnamed: 0",
        "id",
        *spectral,
        "Class",
        "batch2",
        *(f"Unnamed: {j}" for j in range(9, 20)),
    ]
    cuts = [("low", 0, 1100), ("high", 1100.5, 1200)]
    assert columns(cuts, pd.Index(labels)) == {"low": [2, 3], "high": [4, 5]}


def test_signs_and_bare_fractions():
    assert columns([("z", -1, 0.5)], ["-2.5 ppm", "\N{MINUS SIGN}1 ppm", ".5 ppm", "+2 ppm"]) == {
        "z": [1, 2]
    }
    assert columns([("z", 1.1, 1.2)], ["1.100", "1.200", "1.300"]) == {"z": [0, 1]}
    assert columns([("z", 1.1, 1.2)], ["0,900", "1,100", "1,300"]) == {"z": [1]}


@pytest.mark.parametrize(
    "labels",
    [
        ["1,100", "1,200"],
        ["998", "1,000"],
        ["998", "1.000", "1.002"],
        ["1100.5", "1100.5.1", "1200"],
        ["1100.5", "1200,5"],
        ["a", "b"],
        ["1 nm", "2 nm", "x3", "x4"],
        ["1-2", "3-4"],
        ["id;1100;1102;1104"],
    ],
)
def test_labels_that_cannot_be_read_one_way(labels):
    with pytest.raises(ValueError, match="pass the axis as numbers"):
        mc.Zones.from_cuts([(0, 9999)], labels)


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ([("far", 20, 30)], "'far' .* covers no column; the axis runs from 0 to 8"),
        ([("a", 0, 1), ("a", 2, 3)], "named 'a'"),
        ([("a", 0, 1), ("b", 2, 3, "a")], "named 'a'"),
        ([("b", 2, 3, "a"), ("a", 0, 1)], "named 'a'"),
        ([("a", 1)], "must be numbers"),
        ([(np.nan, 1)], "must be numbers"),
        ([{"start": 1, "stop": 2}], "each of cuts must be"),
        ((1, 2), "each of cuts must be"),
        ([], "cuts is empty"),
    ],
)
def test_bad_cuts(cuts, message):
    with pytest.raises(ValueError, match=message):
        mc.Zones.from_cuts(cuts, range(9))


def test_equal_zones():
    zones = mc.Zones.equal(["id", 50, 40, 30, 20, 10], 2)
    assert zones.names == ("10-30", "40-50")
    assert zones.columns("10-30").tolist() == [3, 4, 5]
    with pytest.raises(ValueError, match="n_zones must be from 1 to 5"):
        mc.Zones.equal(range(5), 6)


def test_integer_names_are_never_positions():
    assert judge_a([0, "x", 20, 1], zones={1: [3], 20: [2], "x": [1], 0: [0]}).auc == 23
    assert judge_a(np.array([3, 2, 1, 0]), zones={0: [3], 1: [2], 2: [1], 3: [0]}).auc == 23


@pytest.mark.parametrize("library", [pd, pl])
def test_a_mapping_of_labels_positions_slices_and_masks(library):
    frame = library.DataFrame({name: [1.0, 1.0] for name in "wxyz"})
    zones = {"a": "w", "b": [1], "c": slice(2, 3), "d": np.arange(4) == 3}
    assert judge_a(X=frame, zones=zones).auc == 23
    assert judge_a("wxyz", X=frame, zones=None).auc == 23


def test_integer_labels():
    frame = pd.DataFrame(np.ones((1, 4)), columns=[1100, 1102, 1104, 1106])
    assert judge_a("ab", X=frame, zones={"a": [1100], "b": [1106]}).curve.tolist() == [4, 5]
    assert judge_a("ab", X=frame, zones={"a": [0], "b": [3]}).curve.tolist() == [4, 5]
    with pytest.raises(ValueError, match="both a label and a position"):
        judge_a("a", X=frame.set_axis([1, 2, 3, 4], axis=1), zones={"a": [1]})


def test_zones_follow_their_labels():
    zones = mc.Zones.from_cuts([("a", 1, 1), ("b", 2, 4)], ["id", "4", "3", "2", "1"])
    frame = pd.DataFrame(np.ones((1, 4)), columns=list("1234"))
    assert judge_a("ab", X=frame, zones=zones).curve.tolist() == [4, 10]
    with pytest.raises(ValueError, match="axis of 5 columns, but the data has 4"):
        judge_a("ab", zones=zones)


def test_duplicate_labels():
    frame = pd.DataFrame(np.ones((1, 4)), columns=list("wwyz"))
    assert judge_a(X=frame).auc == 23
    for zones in (None, {"w": ["w"]}):
        with pytest.raises(ValueError, match="column 'w' twice"):
            judge_a("w", X=frame, zones=zones)


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ({"a": [4]}, "position 4, outside 0..3"),
        ({"a": [-1]}, "position -1"),
        ({"a": []}, "holds no column"),
        ({"a": ["w"]}, "unknown column 'w'"),
        ({"a": [True, False]}, "2 booleans for 4 columns"),
        ({}, "zones is empty"),
        ([("a", 0, 1)], "Zones.from_cuts"),
    ],
)
def test_bad_zones(zones, message):
    with pytest.raises((TypeError, ValueError), match=message):
        judge_a("a", model=model_a, zones=zones)


def test_rankings_from_scores():
    scores = {"d": 1, "c": 1, "b": -5, "a": 0}
    assert judge_a(scores).ranking == judge_a(pd.Series(scores)).ranking == tuple("cdab")
    assert (
        judge_a(pd.Series(list("ba"))).ranking
        == judge_a(pl.Series(list("ba"))).ranking
        == ("b", "a")
    )


def test_rank():
    zones, scores = {"a": [0, 1, 2], "b": [3], "c": [4]}, np.array([2, -2, 1, 3, -4])
    assert (
        mc.rank(scores, zones)
        == mc.rank(scores[None], zones)
        == mc.rank(scores[:, None], zones)
        == list("acb")
    )
    assert (
        mc.rank(scores, zones, reduce="mean") == mc.rank(scores, zones, reduce="max") == list("cba")
    )
    assert mc.rank(scores, zones, absolute=False) == list("bac")
    shap = np.array([scores, -scores])
    assert mc.rank(shap, zones) == mc.rank(np.dstack([shap, -shap]), zones) == list("cba")
    assert (
        mc.rank(pd.Series([1, 3, 1], list("xyz")))
        == mc.rank(pd.DataFrame([[1, 3, 1]], columns=list("xyz")))
        == list("yxz")
    )
    assert_array_equal(scores, [2, -2, 1, 3, -4])
    with pytest.raises(ValueError, match="NaN or infinite at column 1"):
        mc.rank([1, np.nan])


def test_zones_follow_their_numbers_in_another_spelling():
    zones = mc.Zones.equal(np.float32([10.1, 20.1, 30.1]), 3)
    assert (
        mc.rank(pd.Series([9, 5, 1], ["30.1 nm", "20.1 nm", "10.1 nm"]), zones)[0] == zones.names[2]
    )
    assert mc.rank(pd.Series([1, 9, 5]).sort_values(), zones)[0] == zones.names[1]
    assert mc.rank(pd.Series([1, 9, 5], ["x0", "x1", "x2"]), zones)[0] == zones.names[1]


def test_rank_brings_its_zones_or_its_positions():
    frame, scores = pd.DataFrame(np.ones((2, 4)), columns=list("wxyz")), [1, 9, 5, 0]
    assert judge_a(mc.rank(scores), X=frame, zones=None).ranking == tuple("xywz")
    assert judge_a(mc.rank(scores, {"p": [0], "q": [1, 2]}), zones=None).ranking == ("q", "p")
    assert mc.rank(pd.DataFrame({"VIP": scores}, index=frame.columns)) == list("xywz")
    importance = mc.permutation_importance(model_a, np.eye(4), [4, 3, 2, 1], rng=0)
    assert mc.rank(importance, {"p": [3], "q": [0, 1]}) == ["q", "p"]
    with pytest.raises(ValueError, match="pass zones="):
        judge_a(["q"], zones=None)
    with pytest.raises(ValueError, match="different zones"):
        mc.compare(model_a, np.eye(4), {j: mc.rank(scores, {"p": [j], "q": [3]}) for j in (0, 1)})


def test_a_series_of_whole_numbers():
    assert judge_a(pd.Series([20, 10]), zones={10: [0], 20: [1]}).ranking == (20, 10)
    assert judge_a(pd.Series([5, 9, 7, 8]), zones=None).ranking == (1, 3, 2, 0)
    with pytest.raises(ValueError, match="names or scores"):
        judge_a(pd.Series([1, 0, 3, 2]), zones=None)


def test_full_width_digits_and_superscripts():
    labels = ["\uff11\uff10\uff0e\uff15 cm\u207b\u00b9", "11.5 cm\u207b\u00b9", "12.5 cm-1"]
    assert mc.Zones.equal(labels, 1).axis.tolist() == [10.5, 11.5, 12.5]

"""Zones found in the data, and rankings as people hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import judge_a, normal, spectra

import maskcurve as mc

X = spectra(50, 300)[0]
AXIS = np.linspace(1800, 900, 300)


def owners(zones):
    starts, columns = zones.to_arrays()
    assert sorted(columns) == list(range(len(columns)))  # Every column, once.
    return np.repeat(np.arange(len(zones)), np.diff(starts))[np.argsort(columns)]


def test_each_peak_gets_its_own_zone():
    zones = mc.Zones.from_peaks(X, AXIS)
    for peak in np.rint(np.linspace(0.1, 0.9, 6) * 299).astype(int):
        assert len(set(owners(zones)[peak - 15 : peak + 15])) == 1
    assert 6 <= len(zones) <= 8
    assert zones == mc.Zones.from_peaks(X.mean(axis=0), AXIS)
    framed = mc.Zones.from_peaks(pd.DataFrame(X[:, ::-1], columns=AXIS[::-1]).assign(id="s"))
    assert framed.names == zones.names


@pytest.mark.parametrize("n_zones", [1, 2, 4, 25, 300])
@pytest.mark.parametrize("rows", [X, np.zeros((3, 300)), normal(3, 300)])
def test_a_count_of_zones_is_met(n_zones, rows):
    for zones in (
        mc.Zones.from_peaks(rows, n_zones=n_zones),
        mc.Zones.from_correlation(rows, n_zones, range(300)),
    ):
        assert (np.diff(owners(zones)) >= 0).all()
        assert len(zones) == n_zones


def test_correlated_columns_go_together():
    source = np.array([0, 0, 1, 1, 1, 0, 0, 2])
    rows = normal(60, 3)[:, source] * [1, 1, 1, 1, 1, -1, -1, 1] + 0.1 * normal(60, 8, seed=1)
    assert owners(mc.Zones.from_correlation(rows, 3)).tolist() == source.tolist()
    assert mc.Zones.from_correlation(rows, 4, range(8)).names == ("0-1", "2-4", "5-6", "7-7")


@pytest.mark.parametrize("library", [pd, pl])
def test_the_ranking_table_of_smx(library):
    rules = {
        "Zone": ["c", "a", None, "c", "b"],
        "Local_Reaching_Centrality": [0.1, 0.5, 9, 0.7, 0.2],
    }
    assert judge_a(library.DataFrame(rules)).ranking == ("c", "a", "b")


def test_scores_of_only_some_columns():
    zones = mc.Zones.equal([f"{nm} nm" for nm in range(10, 16)], 3)
    for labels in (["15 nm", "12 nm"], [15.0, 12.0], ["x5", "x2"]):
        assert mc.rank(pd.Series([-1, -3], labels), zones, absolute=False) == [
            "14-15",
            "12-13",
            "10-11",
        ]
    assert mc.rank(pd.Series({"z": 1, "x": 2}), {"p": ["w"], "q": ["y", "z"], "r": ["x"]}) == list(
        "rqp"
    )
    with pytest.raises(ValueError, match="zones lack: 'other'"):
        mc.rank(pd.Series({"other": 1, "10 nm": 2}), zones)


def test_part_of_a_ranking_keeps_its_zones():
    zones, rows = {0: [2, 3], 1: [0, 1], 2: [1]}, np.ones((2, 4))
    importance = mc.permutation_importance(
        lambda A: A @ [4, 3, 2, 1], normal(50, 4), zones=zones, rng=0
    )
    for ranking in (mc.rank([4, 3, 2, 1], zones), importance.ranking):
        assert judge_a(ranking[:1], X=rows, zones=None).curve.tolist() == [7]
        assert judge_a(reversed(ranking), X=rows, zones=None).curve[-1] == 10


def test_scores_of_some_columns_cannot_meet_zones_by_position():
    with pytest.raises(ValueError, match="give the zones by label"):
        mc.rank(pd.Series({"c": 1.0, "d": 2.0}), {"left": slice(0, 2), "right": slice(2, 4)})

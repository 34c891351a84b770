"""`mask_after`."""

import numpy as np
import pandas as pd
import pytest
from chemotools import baseline, derivative, feature_selection, projection, scale, scatter, smooth
from chemotools.augmentation import AddNoise
from helpers import spectra
from numpy.testing import assert_allclose
from scipy import fft, ndimage, signal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer as Own
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC

import maskcurve as mc

X, Y = spectra(40, 120)
ZONES = mc.Zones.equal(120, 6)
SNV = scatter.StandardNormalVariate


def pipeline(*steps, data=X):
    named = [(f"s{j}", clone(step)) for j, step in enumerate(steps)]
    return Pipeline([*named, ("pls", PLSRegression(3))]).fit(data, Y)


def study(model, data=X, zones=ZONES, **options):
    return mc.faithfulness(model, data, list(zones), zones=zones, null=9, rng=0, **options)


@pytest.mark.parametrize(
    "step",
    [
        SNV(),
        scatter.MultiplicativeScatterCorrection(),
        scatter.ExtendedMultiplicativeScatterCorrection(),
        scatter.RobustNormalVariate(),
        derivative.SavitzkyGolay(9, 2, 2),
        derivative.NorrisWilliams(),
        baseline.ArPls(nr_iterations=3),
        baseline.LinearCorrection(),
        baseline.PolynomialCorrection(2),
        smooth.MedianFilter(),
        smooth.WhittakerSmooth(10),
        scale.NormScaler(),
        scale.MinMaxScaler(),
        projection.OrthogonalSignalCorrection(1),
        Normalizer(),
        Own(lambda A: (A - A.mean(1, keepdims=True)) / A.std(1, keepdims=True)),
        Own(lambda A: signal.savgol_filter(A, 11, 2, deriv=2)),
        Own(lambda A: np.gradient(A, axis=1)),
        Own(signal.detrend),
        Own(lambda A: A / A.max(1, keepdims=True)),
        Own(lambda A: ndimage.median_filter(A, (1, 5))),
    ],
    ids=lambda step: type(step).__name__,
)
def test_masking_follows_a_step_that_mixes_columns_in_place(step):
    model = pipeline(step, StandardScaler())
    result, processed = study(model), model[0].transform(X)
    assert result.masked_after == "s0"
    assert "masked after s0" in str(result)
    assert_allclose(result.null_aucs, study(model[1:], processed, engine="loop").null_aucs)


@pytest.mark.parametrize(
    "step",
    [
        StandardScaler(),
        scale.ParetoScaler(),
        PCA(5),
        Own(fft.dct),
        Own(lambda A: A[:, ::-1]),
        Own(lambda A: np.roll(A, 1, axis=1)),
        Own(lambda A: np.log(A + 3)),
        Own(lambda A: A.cumsum(axis=1)),
        Own(lambda A: A[:, 20:90]),
    ],
)
def test_any_other_step_leaves_it_at_the_input(step):
    result = study(pipeline(step))
    assert result.masked_after is None
    assert_allclose(result.curve, study(pipeline(step), mask_after=None).curve)


@pytest.mark.parametrize("cut", [feature_selection.RangeCut(30, 100), Own(lambda A: A[:, 30:100])])
def test_zones_follow_their_columns_through_a_cut(cut):
    model = pipeline(cut, StandardScaler(), SNV())
    kept = {z: [c - 30 for c in ZONES.columns(z) if 30 <= c < 100] for z in ZONES}
    kept = {zone: columns for zone, columns in kept.items() if columns}
    ours = mc.permutation_importance(model, X, Y, zones=ZONES, rng=0)
    plain = mc.permutation_importance(model[-1], model[:-1].transform(X), Y, zones=kept, rng=0)
    assert_allclose(ours.importances[1:5], plain.importances)
    assert not ours.importances[[0, 5]].any()


def test_a_derivative_that_drops_a_column():
    assert study(pipeline(Own(lambda A: np.diff(A, axis=1)))).masked_after == "s0"


def test_nested_pipelines_frames_and_named_steps():
    frame = pd.DataFrame(X).add_prefix("w")
    inner = make_pipeline(SNV(), derivative.SavitzkyGolay(7, 2, 1))
    model = Pipeline([("prep", inner), ("scale", StandardScaler()), ("pls", PLSRegression(3))])
    expected = study(clone(model).fit(X, Y))
    model[:2].set_output(transform="pandas")
    result = study(model.fit(frame, Y), frame)
    assert (result.masked_after, result.engine) == ("prep__savitzkygolay", "additive")
    assert_allclose(result.curve, expected.curve)
    for name in ("prep", "savitzkygolay", "scale"):
        assert_allclose(study(model, frame, mask_after=name).curve, expected.curve)
    first = study(model, frame, mask_after="standardnormalvariate")
    assert first.masked_after == "prep__standardnormalvariate"


def test_spectra_beside_other_columns():
    frame = pd.DataFrame(X).add_prefix("w").assign(id=[f"s{i}" for i in range(40)]).iloc[:, ::-1]
    picked = make_column_transformer((SNV(), [f"w{j}" for j in range(120)]))
    result = study(pipeline(picked, data=frame), frame, mc.Zones.equal(frame.columns, 6))
    assert_allclose(result.curve, study(pipeline(SNV())).curve)


def test_an_own_step_counts_only_on_an_axis():
    groups = {name: ZONES.columns(name) for name in ZONES}
    assert study(pipeline(Own(signal.detrend)), zones=groups).masked_after is None
    assert study(pipeline(Own(lambda A: A + 1), SNV()), zones=groups).masked_after == "s1"


def test_given_spectra_go_through_the_steps_and_numbers_do_not():
    model = pipeline(SNV())
    done = model[0].transform
    for ours, plain in [
        ({"reference": X[:9]}, {"reference": done(X[:9])}),
        ({"fill": X[0]}, {"fill": done(X[:1])}),
        ({"fill": 0.5}, {"fill": 0.5}),
        ({"fill": "linear"}, {"fill": "linear"}),
    ]:
        assert_allclose(study(model, **ours).curve, study(model[1], done(X), **plain).curve)


def test_the_edge_of_a_mask_is_not_mistaken_for_a_band():
    rng = np.random.default_rng(1)
    amount, band = rng.normal(size=100), np.exp(-(((np.arange(120) - 50) / 3) ** 2))
    rows = (
        0.01 * np.outer(amount, band) + rng.normal(0, 3e-4, (100, 120)) + rng.normal(size=(100, 1))
    )
    model = make_pipeline(derivative.SavitzkyGolay(9, 2, 2), PLSRegression(3, scale=False))
    result = mc.permutation_importance(
        model.fit(rows[::2], amount[::2]), rows[1::2], amount[1::2], zones=ZONES, rng=0
    )
    assert result.importances_mean[2] > 0.95 * result.importances_mean.sum()


@pytest.mark.parametrize(
    ("steps", "mask_after", "message"),
    [
        ([SNV()], "s", "did you mean 's0'"),
        ([PCA(9), StandardScaler()], "s1", "step 's0' does not keep each column"),
        ([SNV()], 0, "a step's name"),
        ([AddNoise(scale=0.1), SNV()], "auto", "random"),
    ],
)
def test_what_cannot_apply_is_refused(steps, mask_after, message):
    with pytest.raises((TypeError, ValueError), match=message):
        study(pipeline(*steps), mask_after=mask_after)


def snv(rows):
    return (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "step",
    [
        Own(lambda rows: snv(np.delete(rows, np.s_[40:60], axis=1))),
        make_column_transformer((Own(snv), slice(0, 40)), (Own(snv), slice(60, 120))),
        Own(lambda rows: np.gradient(np.delete(rows, np.s_[40:60], axis=1), axis=1)[:, 1:]),
    ],
)
def test_a_band_that_an_own_step_cuts_out_has_no_effect(step):
    result = mc.permutation_importance(pipeline(step), X, Y, zones=ZONES, rng=0)
    assert (result.importances_mean != 0).tolist() == [True, True, False, True, True, True]


@pytest.mark.parametrize(
    "steps",
    [
        [KNNImputer(), SNV()],
        [Own(lambda rows: rows.reshape(len(rows), -1, 4).mean(axis=2)), SNV()],
        [StandardScaler(), make_union(SNV(), derivative.SavitzkyGolay())],
    ],
)
def test_imputers_bins_and_unions(steps):
    model = pipeline(*steps)
    rows = model[:-1].transform(X)
    owners = np.arange(rows.shape[1]) % 120 * 6 // min(120, rows.shape[1])
    zones = {name: owners == z for z, name in enumerate(ZONES)}
    assert study(model).masked_after == "s1"
    assert_allclose(study(model).curve, study(model[-1], rows, zones).curve)


def test_a_pipeline_inside_a_wrapper():
    inner = make_pipeline(SNV(), Ridge())
    model = TransformedTargetRegressor(inner, func=np.sinh, inverse_func=np.arcsinh).fit(X, Y)
    rest = model.regressor_[-1]
    expected = study(lambda rows: np.arcsinh(rest.predict(rows)), SNV().fit_transform(X))
    assert_allclose(study(model).curve, expected.curve)
    model = CalibratedClassifierCV(make_pipeline(SNV(), SVC()), ensemble=False).fit(
        X, np.median(Y) < Y
    )
    alone = CalibratedClassifierCV(SVC(), ensemble=False).fit(
        SNV().fit_transform(X), np.median(Y) < Y
    )
    assert_allclose(study(model).curve, study(alone, SNV().fit_transform(X)).curve)


def test_a_row_of_the_reference_with_a_gap_is_skipped():
    model, reference = pipeline(SNV()), X.copy()
    reference[0, 3] = np.nan
    assert_allclose(study(model, reference=reference).curve, study(model, reference=X[1:]).curve)

import dataclasses
import inspect
import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import judge_a, normal
from matplotlib.text import Text
from numpy.testing import assert_array_equal

import maskcurve as mc

ODD_NAMES = [r"$\nocommand$", "<b>a & b", "_hidden"]


def every_result(n_zones):
    X, names = normal(6, 2 * n_zones), [*ODD_NAMES, *np.arange(3, n_zones)]
    cuts = [(name, 2 * z, 2 * z + 2) for z, name in enumerate(names)]
    options = {"zones": mc.Zones.from_cuts(cuts, range(2 * n_zones))}

    def model(X):
        return X @ np.linspace(1, 0, 2 * n_zones)

    return [
        mc.faithfulness(model, X, names, null=30, **options),
        mc.permutation_importance(model, X, model(X), **options),
        mc.compare(model, X, dict.fromkeys(ODD_NAMES, names), null=30, **options),
        mc.extremes(model, X, **options),
        mc.normalized_aopc(model, X, names, **options),
        mc.shapley_values(model, X, **options),
        mc.faithfulness(model, X, mc.rank(X, per_row=True, **options), null=30),
    ]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


@pytest.mark.parametrize("result", [*every_result(3), judge_a(null=0)], ids=type)
def test_results_are_frozen_plain_and_portable(result):
    copy = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == copy.to_dict()
    assert str(copy) == str(result) == repr(result)
    assert len(result.to_frame()) in (3, 4, 6)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.metric = "other"
    arrays = [value for value in vars(copy).values() if isinstance(value, np.ndarray)]
    assert arrays
    assert not any(array.flags.writeable for array in arrays)


@pytest.mark.parametrize("n_zones", [3, 300])
def test_plots_keep_names_as_text(n_zones):
    for result in every_result(n_zones):
        given = plt.subplots()[1]
        assert result.plot(given) is given
        figure = result.plot().figure
        figure.canvas.draw()  # Raises if a name is parsed as a formula.
        texts = " ".join(text.get_text() for text in figure.findobj(Text))
        if (
            n_zones == 3
            and not isinstance(result, mc.Extremes | mc.NormalizedAOPC)
            and not getattr(result, "per_row", False)
        ):
            assert all(name in texts for name in ODD_NAMES)


@pytest.mark.parametrize("options", [{}, {"null": 0}, {"max_k": 1}, {"model": lambda X: 0 * X}])
def test_the_faithfulness_plot_shows_the_curve_and_the_area(options):
    result = judge_a(**options)
    curve, histogram = result.plot().figure.axes
    assert_array_equal(curve.lines[0].get_ydata(), result.curve)
    assert histogram.lines[0].get_xdata()[0] == result.auc
    assert sum(bar.get_height() for bar in histogram.patches) == result.n_null


def test_the_importance_plot_shows_sorted_bars():
    result = every_result(5)[1]
    bars = [bar.get_width() for bar in result.plot(top_k=4).patches]
    assert bars == sorted(result.importances_mean, reverse=True)[:4]


def test_the_spectrum_plot_follows_a_descending_axis_and_marks_the_intervals():
    X, zones = normal(20, 30), mc.Zones.equal(np.linspace(1800, 900, 30), 5)
    result = mc.permutation_importance(lambda A: A[:, 0], X, X[:, 0], zones=zones)
    ax = result.plot_spectrum()
    assert ax.get_xlim() == (1800, 900)
    assert set(zones.names) <= {text.get_text() for text in ax.figure.findobj(Text)}
    segment, *_ = ax.figure.axes[1].containers[0].lines[2][0].get_segments()
    assert segment[:, 1] == pytest.approx([result.low[-1], result.high[-1]])


def test_help_is_complete_on_the_spot():
    for call in (
        mc.faithfulness,
        mc.permutation_importance,
        mc.compare,
        mc.extremes,
        mc.normalized_aopc,
        mc.shapley_values,
        mc.MaskedModel,
        mc.rank,
    ):
        assert all(f"\n{name} : " in call.__doc__ for name in inspect.signature(call).parameters)


def test_the_report():
    assert str(judge_a()).splitlines() == [
        "Faithfulness: Very High",
        "  Beats 95.83% of all 24 orders (p = 0.0417).",
        "  Area 23, against 18.75 (sd 2.5) at random.",
        "  Ranking: a, b, c, d.",
        "  Metric step_shift, deletion, trapezoid area, masked at the input.",
        "  16 variants on the stacked engine.",
    ]
    assert "Monte Carlo interval" in str(judge_a(null=23))

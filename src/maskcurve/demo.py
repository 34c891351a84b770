"""Judge a good and a poor ranking on real spectra: ``python -m maskcurve.demo [picture.png]``.

The spectra are ATR-FTIR measurements of a fermentation, by Cabaneros Lopez and others, published
with ``chemotools`` under the MIT licence.
"""

import argparse
from pathlib import Path

import maskcurve as mc


def main(picture: Path) -> None:
    import matplotlib.pyplot as plt
    from chemotools.datasets import load_fermentation_train
    from chemotools.derivative import SavitzkyGolay
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import LeaveOneOut, cross_validate
    from sklearn.pipeline import make_pipeline

    spectra, glucose = load_fermentation_train()
    X = spectra.loc[:, 950:1550]  # The fingerprint region, in 1/cm.
    model = make_pipeline(SavitzkyGolay(15, 2, deriv=1), PLSRegression(4, scale=False))
    options = {"return_estimator": True, "return_indices": True}
    folds = cross_validate(
        model, X, glucose, cv=LeaveOneOut(), scoring="neg_mean_squared_error", **options
    )
    print(f"Glucose from {len(X)} ATR-FTIR spectra of a fermentation (data: chemotools).")
    print(f"First derivative and PLS: RMSECV {(-folds['test_score'].mean()) ** 0.5:.2f} g/L.\n")

    zones = mc.Zones.from_peaks(X)
    importance = mc.permutation_importance(folds, X, glucose, zones=zones, rng=0)
    print(importance)
    figure, panels = plt.subplot_mosaic("AA;BC", figsize=(11, 7), layout="constrained")
    importance.plot_spectrum(panels["A"]).set(xlabel="wavenumber (1/cm)", xlim=(1550, 950))

    rankings = {"By importance": importance.ranking, "Reversed": importance.ranking[::-1]}
    for (label, ranking), panel in zip(rankings.items(), "BC", strict=True):
        # "stacked" shows the core: every variant in one array, and one predict call on it.
        result = mc.faithfulness(folds, X, ranking, rng=0, engine="stacked")
        print(f"\n{label}\n{result}")
        result.plot(panels[panel]).set_title(f"{label}: {result.level}")
    figure.savefig(picture, dpi=90)
    plt.close(figure)
    print(f"\nSaved {picture}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=Path("maskcurve-demo.png"))
    main(parser.parse_args().picture)

"""Judge a good and a poor ranking on real spectra: ``python -m maskcurve.demo [picture.png]``.

The spectra are ATR-FTIR measurements of coffee from three origins, published with ``chemotools``
by Pau Cabaneros under the MIT licence.
"""

import argparse
from pathlib import Path

import maskcurve as mc


def main(picture: Path) -> None:
    import matplotlib.pyplot as plt
    from chemotools.datasets import load_coffee
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, labels = load_coffee()
    y = labels["labels"]
    # One third of the rows fits the model, one ranks the zones, and one judges the ranking.
    fit, ranks, judges = (slice(start, None, 3) for start in range(3))
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.003)).fit(X[fit], y[fit])
    zones = mc.Zones.equal(X.columns, 12)
    print(
        f"Coffee origin from {len(X)} ATR-FTIR spectra of {X.shape[1]:,} points (data: chemotools)."
    )
    print(f"Accuracy on held-out rows: {model.score(X[judges], y[judges]):.0%}\n")

    importance = mc.permutation_importance(model, X[ranks], y[ranks], zones=zones, rng=0)
    print(importance)
    figure, panels = plt.subplots(3, 2, figsize=(11, 10), layout="constrained")
    importance.plot(panels[0, 0])
    importance.plot_spectrum(panels[0, 1])

    rankings = {"By importance": importance.ranking, "Reversed": importance.ranking[::-1]}
    for (label, ranking), row in zip(rankings.items(), panels[1:], strict=True):
        # "stacked" shows the core: every variant in one array, and one predict call on it.
        result = mc.faithfulness(
            model,
            X[judges],
            ranking,
            zones=zones,
            reference=X[fit],
            null=200,
            rng=0,
            engine="stacked",
        )
        print(f"\n{label}\n{result}")
        result.plot(row).set_title(f"{label}: {result.level}")
    figure.savefig(picture, dpi=90)
    plt.close(figure)
    print(f"\nSaved {picture}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, default=Path("maskcurve-demo.png"))
    main(parser.parse_args().picture)

"""Is the default verdict right on real spectra?"""

from collections import Counter, defaultdict
from itertools import product

import numpy as np
from chemotools.datasets import load_coffee, load_fermentation_train
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import MultiplicativeScatterCorrection, StandardNormalVariate
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import maskcurve as mc
from benchmarks.measure import against, table

PREPROCESSING = {
    "raw": [],
    "SNV": [StandardNormalVariate()],
    "MSC": [MultiplicativeScatterCorrection()],
    "first derivative": [SavitzkyGolay(11, 2, 1)],
    "second derivative": [SavitzkyGolay(15, 2, 2)],
}
CLASSIFIERS = {
    "SVC": [StandardScaler(), SVC()],
    "logistic": [StandardScaler(), LogisticRegression()],
    "LDA": [LinearDiscriminantAnalysis()],
    "forest": [RandomForestClassifier(random_state=0)],
    "MLP": [StandardScaler(), MLPClassifier((32,), random_state=0)],
}
PLS, REVERSED, RANDOM = "PLS, its permutation importance", "the same, reversed", "a random ranking"


def targets():
    """Spectra with a number for each."""
    X, y = load_fermentation_train()
    yield "glucose", X.to_numpy(), y.to_numpy().ravel()
    X, y = load_coffee()
    for origin in np.unique(y):
        yield origin, X.to_numpy(), 1.0 * (y.to_numpy().ravel() == origin)


def levels(data):
    """For each kind of ranking, the level that each case got."""
    found, rng = defaultdict(dict), np.random.default_rng(0)
    for (name, X, y), (prepared, steps) in product(data, PREPROCESSING.items()):
        # Half the rows fit the model and rank the zones, and the other half judge the ranking.
        fit, judged = np.array_split(rng.permutation(len(X)), 2)
        options, case = {"zones": mc.Zones.equal(X.shape[1], 10)}, (name, prepared)

        def fitted(last, y, steps=steps, X=X, fit=fit):
            return clone(make_pipeline(*steps, *last)).fit(X[fit], y[fit])

        def level(model, ranking, rows=X[judged], options=options):
            return mc.faithfulness(model, rows, ranking, rng=rng, **options).level

        model = fitted([PLSRegression(min(8, len(fit) // 2))], y)
        ranking = mc.permutation_importance(model, X[fit], y[fit], rng=0, **options).ranking
        found[PLS][case], found[REVERSED][case] = level(model, ranking), level(model, ranking[::-1])
        for draw in range(40):
            found[RANDOM][*case, draw] = level(model, [ranking[z] for z in rng.permutation(10)])
        models = {kind: fitted(last, y > y.mean()) for kind, last in CLASSIFIERS.items()}
        models["SVR"] = fitted([StandardScaler(), SVR()], y / y.std())
        for kind, model in models.items():
            values = mc.shapley_values(model, X[judged], **options)
            found[f"{kind}, exact Shapley values"][case] = level(model, values)
    return found


def verdicts(data=None):
    rows = []
    for kind, cases in levels(data or list(targets())).items():
        counts, total = Counter(cases.values()), len(cases)
        high, low = counts["Very High"] / total, counts["Low"] / total
        shown = f"{high:.0%}", f"{low:.0%}"
        met, goal = {
            PLS: (high >= 0.9 and not low, "90% and 0%"),
            REVERSED: (low == 1, "all Low"),
            RANDOM: (abs(high - 0.05) < 0.02, "5% Very High"),
        }.get(kind, (high >= 0.8 and low <= 0.04, "80% and 4%"))
        rows.append([kind, total, against(" and ".join(shown), met, goal)])
    return table(["ranking judged", "cases", "Very High and Low"], rows)

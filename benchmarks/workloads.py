"""Synthetic spectra, the models fitted to them, and the named study sizes."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import StandardNormalVariate
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

import maskcurve as mc

TRAINING_ROWS = 300


class Size(NamedTuple):
    rows: int
    columns: int
    zones: int = 0
    orders: int = 0


SIZES = {
    "standard": Size(100, 1000, 12, 100),
    "deep": Size(100, 1000, 12, 10_000),
    "broad": Size(100, 1000, 40, 1000),
    "wide": Size(200, 500),
    "tall": Size(5000, 30),
}

MODELS = {
    "PLS": lambda: PLSRegression(5),
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": lambda: RandomForestClassifier(100, random_state=0),
    "SVC": lambda: SVC(),
    "MLP": lambda: MLPClassifier((64, 32), random_state=0),
    "neighbours": lambda: KNeighborsClassifier(),
    "SNV, filter, PLS": lambda: make_pipeline(
        StandardNormalVariate(), SavitzkyGolay(11, 2, 1), PLSRegression(5)
    ),
    "filter, SNV, PLS": lambda: make_pipeline(
        SavitzkyGolay(11, 2, 1), StandardNormalVariate(), PLSRegression(5)
    ),
    "PCA, neighbours": lambda: make_pipeline(PCA(8), KNeighborsClassifier()),
    "calibrated SVC": lambda: CalibratedClassifierCV(SVC(), ensemble=False),
    "gradient boosting": lambda: GradientBoostingClassifier(max_features="sqrt", random_state=0),
    "histogram boosting": lambda: HistGradientBoostingClassifier(random_state=0),
    "XGBoost": lambda: XGBClassifier(n_jobs=1),
    "LightGBM": lambda: LGBMClassifier(n_jobs=1, verbose=-1),
}


def spectra(n_rows, n_columns, seed):
    rng, axis = np.random.default_rng(seed), np.linspace(0, 1, n_columns)
    peaks = np.exp(-(((axis - np.linspace(0.05, 0.95, 10)[:, None]) / 0.035) ** 2))
    heights = rng.uniform(0.5, 1.5, (n_rows, 10))
    X = 0.1 + heights @ peaks + rng.normal(0, 0.05, (n_rows, n_columns))
    return X, (heights - 1) @ [0, 2, 0, 0, -1.5, 0, 1, 0, 0.5, 0] + rng.normal(0, 0.25, n_rows)


def _data(name, n_rows, n_columns, seed, frame):
    X, y = spectra(n_rows, n_columns, seed)
    X = pd.DataFrame(X, columns=[str(j) for j in range(n_columns)]) if frame else X
    return X, y if name.endswith("PLS") else (y > 0).astype(int)


@cache
def fitted(name, n_columns, frame=False):
    return MODELS[name]().fit(*_data(name, TRAINING_ROWS, n_columns, 0, frame))


class Case:
    """A model on a workload. Neighbouring zones share their edge column, as real ones do."""

    def __init__(self, name, size, frame=False):
        self.size = size = SIZES.get(size, size)
        self.model = fitted(name, size.columns, frame)
        self.X, self.y = _data(name, size.rows, size.columns, 1, frame)
        self.zones = None
        if size.zones:
            edges = np.linspace(0, size.columns - 1, size.zones + 1).round().astype(int).tolist()
            self.cuts = [(f"z{z}", edges[z], edges[z + 1]) for z in range(size.zones)]
            self.zones = mc.Zones.from_cuts(self.cuts, range(size.columns))
            scores = range(size.zones, 0, -1)
            self.ranking = pd.DataFrame(
                {"Zone": self.zones.names, "Local_Reaching_Centrality": scores}
            )

    @property
    def predict(self):
        methods = "decision_function", "predict_proba", "predict"
        return next(getattr(self.model, name) for name in methods if hasattr(self.model, name))

    @property
    def shift(self):
        """The metric of SMX's protocol."""
        if hasattr(self.model, "predict_proba"):
            return "probability_shift"
        return "decision_function_shift" if hasattr(self.model, "classes_") else "mean_abs_diff"

    def faithfulness(self, **options):
        options = {"zones": self.zones, "null": self.size.orders, "rng": 0, **options}
        return mc.faithfulness(self.model, self.X, self.zones.names, **options)

    def importance(self, **options):
        return mc.permutation_importance(
            self.model, self.X, self.y, zones=self.zones, rng=0, **options
        )

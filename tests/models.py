"""One row for each kind of model that a model-aware engine takes: (model, task, engine).

The task is "value", "values" (two targets), or a number of classes.
"""

import numpy as np
from chemotools import derivative, feature_selection, regression, scale, smooth
from chemotools.scatter import StandardNormalVariate as SNV
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, svm, tree
from sklearn import linear_model as lm
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.cross_decomposition import PLSRegression as PLS
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor as GP
from sklearn.gaussian_process.kernels import RBF, DotProduct, Matern, RationalQuadratic
from sklearn.gaussian_process.kernels import WhiteKernel as White
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline as pipe
from xgboost import XGBClassifier, XGBRegressor

Scaler, Logistic, SG = pre.StandardScaler, lm.LogisticRegression, derivative.SavitzkyGolay
FEW = {"n_estimators": 12, "random_state": 0}
LGBM = {**FEW, "verbose": -1, "min_child_samples": 5, "n_jobs": 1}
MLP = {"max_iter": 40, "random_state": 0}
HGB = {"max_iter": 12, "min_samples_leaf": 5, "random_state": 0}
FIXED = {"optimizer": None, "normalize_y": True}

ADDITIVE = {
    "linear": (lm.LinearRegression(), "value"),
    "ridge, two targets": (lm.Ridge(), "values"),
    "lasso": (lm.Lasso(0.01), "value"),
    "huber": (lm.HuberRegressor(), "value"),
    "poisson": (lm.PoissonRegressor(alpha=0.01), "value"),
    "pls": (PLS(4), "value"),
    "pls, two targets": (PLS(4), "values"),
    "chemotools pls": (regression.PLSRegression(4), "value"),
    "logistic": (pipe(Scaler(), Logistic()), 2),
    "logistic, three": (Logistic(), 3),
    "logistic, two": (Logistic(), 2),
    "sgd": (pipe(Scaler(), lm.SGDClassifier(loss="log_loss", alpha=1, random_state=0)), 3),
    "ridge classifier": (lm.RidgeClassifier(), 3),
    "linear svc": (svm.LinearSVC(), 2),
    "lda": (LDA(solver="lsqr", shrinkage=0.5), 2),
    "lda, three": (LDA(solver="lsqr", shrinkage=0.5), 3),
    "mlp": (MLPClassifier((16, 8), **MLP), 2),
    "mlp tanh, three": (MLPClassifier((8,), activation="tanh", **MLP), 3),
    "mlp logistic, two targets": (
        MLPRegressor(hidden_layer_sizes=(8, 4), activation="logistic", **MLP),
        "values",
    ),
    "svc": (svm.SVC(), 2),
    "svc, platt": (pipe(Scaler(), svm.SVC(probability=True, random_state=0)), 2),
    "svc, platt, four": (svm.SVC(probability=True, random_state=0), 4),
    "svc, pairs": (svm.SVC(decision_function_shape="ovo"), 4),
    "svc, ties broken": (svm.SVC(break_ties=True), 3),
    "svc linear": (svm.SVC(kernel="linear", probability=True, random_state=0), 3),
    "svc polynomial": (svm.SVC(kernel="poly", degree=3, coef0=1), 3),
    "svc sigmoid": (svm.NuSVC(kernel="sigmoid", gamma=0.01), 2),
    "svc, tiny gamma": (svm.SVC(gamma=1e-9), 2),
    "svc, large gamma": (svm.SVC(gamma=60), 2),
    "svc, huge gamma": (svm.SVC(gamma=1e9, probability=True, random_state=0), 3),
    "svr": (svm.SVR(), "value"),
    "kernel ridge": (KernelRidge(kernel="rbf", gamma=0.1), "values"),
    "kernel ridge, polynomial": (KernelRidge(kernel="poly", degree=2), "value"),
    "kernel ridge, linear": (KernelRidge(), "value"),
    "gaussian process": (GP(2 * RBF(np.linspace(2, 9, 70)) + 1 + White(0.1), **FIXED), "values"),
    "gaussian process, matern": (GP(Matern(3, nu=2.5), alpha=0.1, **FIXED), "value"),
    "gaussian process, rough": (GP(Matern(3) * 3, alpha=0.1, **FIXED), "value"),
    "gaussian process, rational": (GP(RationalQuadratic(3), alpha=0.1, **FIXED), "value"),
    "gaussian process, linear": (GP(DotProduct() + White(), **FIXED), "value"),
    "calibrated logistic": (Calibrated(Logistic(), cv=2), 3),
    "calibrated, temperature": (Calibrated(Logistic(), method="temperature", cv=2), 3),
    "calibrated svc, temperature": (Calibrated(svm.SVC(), method="temperature", cv=2), 2),
    "svr polynomial": (svm.NuSVR(kernel="poly", degree=2), "value"),
    "calibrated svc": (Calibrated(svm.SVC(), ensemble=False), 2),
    "calibrated folds": (Calibrated(pipe(Scaler(), svm.SVC()), cv=3), 3),
    "calibrated, isotonic": (Calibrated(svm.LinearSVC(), method="isotonic", cv=2), 3),
    "scalers": (pipe(pre.MinMaxScaler(clip=True), pre.RobustScaler(), lm.Ridge()), "value"),
    "imputer": (pipe(SimpleImputer(), "passthrough", pipe(Scaler(), lm.Ridge())), "value"),
    "selector": (pipe(SelectKBest(f_regression, k=15), svm.SVR()), "value"),
    "range cut": (pipe(feature_selection.RangeCut(5, 50), PLS(3)), "value"),
    "pca": (pipe(Scaler(), PCA(5, whiten=True), pre.MinMaxScaler(), Logistic()), 3),
    "pca, selector": (pipe(PCA(8), SelectKBest(k=3), pre.MaxAbsScaler(), LDA()), 2),
    "pca, svc": (pipe(PCA(5), pre.RobustScaler(), svm.SVC()), 3),
    "svd, neighbours": (pipe(TruncatedSVD(4), KNeighborsRegressor(weights="distance")), "value"),
    "snv": (pipe(SNV(), PLS(4)), "value"),
    "snv, filter": (pipe(SNV(), SG(7, 2, 1), scale.ParetoScaler(), Logistic()), 3),
    "snv, pca, svr": (pipe(SNV(), PCA(4), svm.SVR()), "value"),
    "filter, snv": (pipe(SG(7, 2, 1), SNV(), PLS(4)), "value"),
    "filters, snv": (pipe(smooth.MeanFilter(3), Scaler(), SG(5, 2, 0), SNV(), Logistic()), 2),
    "selector, filter, snv": (pipe(SelectKBest(k=9), SG(5, 2, 0), SNV(), Logistic()), 3),
    "snv, mlp": (pipe(SNV(), Scaler(), MLPClassifier((8,), **MLP)), 2),
    "filter, edges fitted": (pipe(SG(9, 3, 2, mode="interp"), PLS(3)), "value"),
    "filter, wrapped": (pipe(SG(5, 2, 1, mode="wrap"), lm.Ridge()), "value"),
    "filter, wide": (pipe(SG(41, 2, 0, mode="mirror"), lm.Ridge()), "value"),
    "filters": (pipe(smooth.SavitzkyGolayFilter(7, 2), smooth.MeanFilter(5), PLS(3)), "value"),
    "gap derivative": (pipe(derivative.NorrisWilliams(), PLS(3)), "value"),
    "grid search": (GridSearchCV(pipe(Scaler(), lm.Ridge()), {"ridge__alpha": [1, 9]}), "value"),
}
TREES = {
    "tree": (tree.DecisionTreeClassifier(max_depth=4, random_state=0), 3),
    "regression tree": (tree.DecisionTreeRegressor(random_state=0), "values"),
    "forest": (ensemble.RandomForestClassifier(**FEW), 2),
    "forest, impure": (ensemble.RandomForestClassifier(min_samples_leaf=4, **FEW), 3),
    "forest of two": (ensemble.RandomForestClassifier(2, random_state=0), 2),
    "scaled extra trees": (pipe(Scaler(), ensemble.ExtraTreesRegressor(**FEW)), "value"),
    "calibrated forest": (Calibrated(ensemble.RandomForestClassifier(**FEW), cv=2), 2),
    "boosting": (ensemble.GradientBoostingClassifier(**FEW), 2),
    "boosting, three": (ensemble.GradientBoostingClassifier(**FEW), 3),
    "boosting, huber": (ensemble.GradientBoostingRegressor(loss="huber", **FEW), "value"),
    "histogram": (ensemble.HistGradientBoostingClassifier(**HGB), 2),
    "histogram, three": (ensemble.HistGradientBoostingClassifier(early_stopping=True, **HGB), 3),
    "histogram, poisson": (ensemble.HistGradientBoostingRegressor(loss="poisson", **HGB), "value"),
    "xgboost": (XGBClassifier(**FEW, n_jobs=1), 2),
    "xgboost, three": (XGBClassifier(**FEW, n_jobs=1), 3),
    "xgboost, two targets": (XGBRegressor(**FEW, n_jobs=1), "values"),
    "xgboost forest": (
        XGBClassifier(n_estimators=1, num_parallel_tree=12, subsample=0.8, n_jobs=1),
        2,
    ),
    "lightgbm": (LGBMClassifier(**LGBM), 2),
    "lightgbm, three": (LGBMClassifier(**LGBM), 3),
    "lightgbm, tweedie": (LGBMRegressor(objective="tweedie", **LGBM), "value"),
}
MODELS = {
    **{name: (*row, "additive") for name, row in ADDITIVE.items()},
    **{name: (*row, "trees") for name, row in TREES.items()},
}
#: `SVC(probability=True)` is on its way out of scikit-learn, and still in use.
DEPRECATED = [name for name, row in MODELS.items() if "probability=True" in repr(row[0])]
TAKES_NAN = [
    "imputer",
    *(name for name in TREES if not name.startswith(("boosting", "calibrated"))),
]

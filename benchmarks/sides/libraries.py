"""The plain ways to run a grid and a search. Runs in an environment of its own: libraries.py JOB.json"""

import itertools
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from xgboost import XGBClassifier


def make_baseline_models():
    """The boosters have the size that dxlab gives them."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from sklearn import ensemble, linear_model, neighbors, svm, tree

    return [
        linear_model.RidgeClassifier(),
        linear_model.LogisticRegression(),
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(),
        svm.SVC(),
        neighbors.KNeighborsClassifier(),
        XGBClassifier(n_jobs=1, max_depth=3, max_bin=32),
        LGBMClassifier(n_jobs=1, verbose=-1, num_leaves=4, max_bin=32),
        CatBoostClassifier(
            thread_count=1, verbose=0, allow_writing_files=False, iterations=150, depth=4, border_count=32
        ),
    ]


def append_row_statistics(x):
    from scipy.stats import kurtosis, skew

    return np.column_stack(
        [x, *(each(x, axis=1) for each in (np.min, np.max, np.mean, np.median, np.std, skew, kurtosis))]
    )


def fold_auc(model, toggles, x, y, train, test):
    from sklearn.metrics import get_scorer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

    warnings.simplefilter("ignore")
    augment, *others = toggles
    inputs, labels, rng = [x[train]], [y[train]], np.random.default_rng(0)
    for label in (0, 1) * 3 * augment:
        inputs.append(rng.permuted(x[train][y[train] == label], axis=0))
        labels.append(np.full(len(inputs[-1]), label))
    steps = itertools.compress(
        [StandardScaler(), FunctionTransformer(append_row_statistics), PolynomialFeatures(include_bias=False)], others
    )
    pipeline = make_pipeline(*steps, model).fit(np.vstack(inputs), np.concatenate(labels))
    return get_scorer("roc_auc")(pipeline[-1], pipeline[:-1].transform(x[test]) if any(others) else x[test], y[test])


def run_grid(x, y):
    from joblib import Parallel, delayed

    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))
    cells = itertools.product(itertools.product((0, 1), repeat=4), make_baseline_models(), folds)
    return np.mean(Parallel(-1)(delayed(fold_auc)(model, toggles, x, y, *fold) for toggles, model, fold in cells))


def compute_loss(x, y, folds, space, settings):
    settings = {name: round(value) if space[name]["is_integer"] else value for name, value in settings.items()}
    model = XGBClassifier(n_estimators=settings.pop("rounds"), n_jobs=1, **settings)
    return -cross_val_score(
        model, x, y, cv=[tuple(map(np.array, fold)) for fold in folds], scoring="neg_log_loss"
    ).mean()


def search_with_hyperopt(x, y, folds, space, trials):
    from hyperopt import Trials, fmin, hp, tpe

    def make_dimension(name, low, high, log, is_integer, **_):
        ends = np.log([low, high]) if log else (low, high)
        if is_integer:
            return (hp.qloguniform if log else hp.quniform)(name, *ends, 1)
        return (hp.loguniform if log else hp.uniform)(name, *ends)

    history, dimensions = Trials(), {name: make_dimension(name, **each) for name, each in space.items()}
    options = {"trials": history, "rstate": np.random.default_rng(0), "verbose": False}
    fmin(lambda settings: compute_loss(x, y, folds, space, settings), dimensions, tpe.suggest, trials, **options)
    return min(history.losses())


def search_with_optuna(x, y, folds, space, trials):
    import optuna

    def suggest_value(trial, name, low, high, log, is_integer, **_):
        return (trial.suggest_int if is_integer else trial.suggest_float)(name, low, high, log=log)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(
        lambda t: compute_loss(x, y, folds, space, {n: suggest_value(t, n, **e) for n, e in space.items()}), trials
    )
    return study.best_value


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    work = {"grid": run_grid, "hyperopt": search_with_hyperopt, "optuna": search_with_optuna}[job.pop("work")]
    start = time.perf_counter()
    score = work(np.array(job.pop("x")), np.array(job.pop("y")), **job)
    print(json.dumps({"seconds": time.perf_counter() - start, "score": score}))

"""A peer's side of `versus_automl.py`: held-out probabilities, and the seconds of each fit. Runs in its environment."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def make_autogluon_fit():
    from autogluon.tabular import TabularPredictor

    def fit(train):
        predictor = TabularPredictor("y", eval_metric="roc_auc" if train["y"].max() == 1 else "log_loss", verbosity=0)
        options = {"num_stack_levels": 0, "dynamic_stacking": False, "excluded_model_types": ["FASTAI"]}
        return predictor.fit(train, presets="best_quality", time_limit=30, **options).predict_proba

    return fit


def make_pycaret_fit():
    from pycaret.classification import compare_models, finalize_model, setup

    def fit(train):
        options = {"train_size": 0.9, "fold_shuffle": True, "normalize": True, "system_log": False, "html": False}
        setup(train, target="y", fold=5, session_id=0, verbose=False, **options)
        models = ["lda", "lr", "dt", "rf", "rbfsvm", "knn", "xgboost", "lightgbm", "catboost"]
        return finalize_model(compare_models(include=models, sort="AUC", turbo=False, verbose=False)).predict_proba

    return fit


def make_flaml_fit():
    from flaml import AutoML

    def fit(train):
        model, metric = AutoML(), "roc_auc" if train["y"].max() == 1 else "log_loss"
        model.fit(dataframe=train, label="y", task="classification", time_budget=8, metric=metric, verbose=0)
        return model.predict_proba

    return fit


fit, table = globals()[f"make_{sys.argv[1]}_fit"](), pd.read_csv("table.csv")
folds = table.pop("fold")
probabilities, seconds = np.zeros((len(table), table["y"].nunique())), []
for fold in folds.unique():
    start = time.perf_counter()
    predict = fit(table[folds != fold].reset_index(drop=True))
    seconds.append(time.perf_counter() - start)
    probabilities[folds == fold] = predict(table[folds == fold].drop(columns="y"))
Path("result.json").write_text(json.dumps([probabilities.tolist(), float(np.mean(seconds))]))

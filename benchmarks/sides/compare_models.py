"""Nine models by five folds in PyCaret. Runs in PyCaret's environment."""

import json
import sys
import time

import pandas as pd
from pycaret.classification import compare_models, get_config, pull, setup
from sklearn.metrics import roc_auc_score

table, target = pd.read_csv(sys.argv[1]), sys.argv[2]
start = time.perf_counter()
# PyCaret always sets some rows aside; here as few as it allows, so that both tools use the same data.
options = {"train_size": 0.98, "fold_shuffle": True, "normalize": True, "system_log": False, "html": False}
setup(table, target=target, fold=5, session_id=0, verbose=False, **options)
# Its "svm" is the quick linear one; the kernel SVM that dxlab trains would cost it more.
models = ["ridge", "lr", "dt", "rf", "svm", "knn", "xgboost", "lightgbm", "catboost"]
best = compare_models(include=models, sort="AUC", errors="raise", verbose=False)
end = time.perf_counter()
result = {"seconds": end - start, "auc": pull()["AUC"].max()}
if sys.argv[3:]:
    new = pd.read_csv(sys.argv[3])
    matrix = get_config("pipeline").transform(new.drop(columns=target))
    result["new_auc"] = roc_auc_score(new[target], best.predict_proba(matrix)[:, 1])
print(json.dumps(result | {"untimed": time.perf_counter() - end}))

"""The default image study beside a frozen DINOv2-small with a logistic head, on the same folds.

    python -m benchmarks.image_probe DATA [--sets A,B] [--no-weights] [--seed N]

The probe runs in PyTorch on all cores, in an environment of its own. Its time covers its imports, loading the model,
embedding the decoded images once and one fit. dxlab's covers the whole nested study from cold workers, with its report.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# The source, its options, and the side at which the probe takes the images.
SETS = {
    "ultrasound": ("images/breast_ultrasound.zip", {"positive": "malignant"}, 224),
    "malaria": ("images/malaria_cells.zip", {"positive": "Parasitized"}, 112),
    "thermograms": ("thermal/dmr_ir_half_size.zip", {}, 224),
    "cells": ("cells.zip", {}, 112),
}
_BATCH_SIZE = 32


def run_probe(path, side):
    """Print the held-out probabilities and the seconds, as JSON."""
    start = time.perf_counter()
    import torch
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from transformers import Dinov2Model

    images, labels, folds = np.load(path).values()
    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    mean, std = (torch.tensor(each)[:, None, None] for each in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    parts = []
    with torch.inference_mode():
        for batch in torch.from_numpy(images).permute(0, 3, 1, 2).split(_BATCH_SIZE):
            batch = torch.nn.functional.interpolate(batch, (side, side), mode="bilinear", antialias=True)
            tokens = model((batch - mean) / std).last_hidden_state
            parts.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1).numpy())
    features, probabilities, seconds = np.concatenate(parts), np.zeros((len(labels), labels.max() + 1)), None
    for fold in np.unique(folds):
        head = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
        head.fit(features[folds != fold], labels[folds != fold])
        probabilities[folds == fold] = head.predict_proba(features[folds == fold])
        seconds = seconds or time.perf_counter() - start
    print(json.dumps({"probabilities": probabilities.tolist(), "seconds": seconds}))


def compute_auc(labels, probabilities):
    from sklearn.metrics import roc_auc_score

    return roc_auc_score(labels, probabilities[:, 1] if labels.max() == 1 else probabilities, multi_class="ovr")


def measure_probe(study, side, directory):
    from benchmarks.peers import ensure_peer_python

    dataset = study.dataset
    images = np.stack([values for values, _ in dataset.inputs])
    low, high = (22, 38) if dataset.schema.units == "°C" else (0, images.max())
    path = directory / "probe.npz"
    np.savez(path, ((images - low) / (high - low)).clip(0, 1), dataset.labels, study.assignments[0])
    command = [ensure_peer_python("timm"), __file__, "--probe", path, str(side)]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return compute_auc(dataset.labels, np.array(result["probabilities"])), result["seconds"]


def main():
    import dxlab
    from benchmarks.timing import time_call
    from dxlab.execution.executor import close_shared_pool
    from dxlab.models.neural.weights import ensure_weights

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--no-weights", action="store_true", help="the offline default alone, without the probe")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.sets.split(","):
        source, load_options, side = SETS[name]
        with tempfile.TemporaryDirectory() as directory:
            os.environ["DXLAB_WORKSPACE"] = directory
            if not options.no_weights:
                ensure_weights(["dinov2"], "download")
            dataset = dxlab.load(options.data / source, **load_options)
            seconds, study = time_call(dxlab.train, dataset, seed=options.seed)
            close_shared_pool()
            line = f"{name}: dxlab {study.estimate['auc']:.3f} in {seconds:.0f} s"
            if not options.no_weights:
                line += "; probe {:.3f} in {:.0f} s".format(*measure_probe(study, side, Path(directory)))
            print(f"{line}; {study.leaderboard['auc'].round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    run_probe(sys.argv[2], int(sys.argv[3])) if "--probe" in sys.argv else main()

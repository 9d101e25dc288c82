"""The default on real thermograms, with and without the mask, beside plain Keras training the thesis's CNN 4.

    python -m benchmarks.thermograms DATA.zip [--peer-epochs N]

CNN 4 gets the same folds and masked images, at 250 × 300, on all cores. It trains on each whole training part.
"""

import argparse
import tempfile

import numpy as np
from sklearn.metrics import roc_auc_score

import dxlab
from benchmarks.timing import prepare_benchmark, time_call
from dxlab.execution.executor import close_shared_pool


def build_baseline_cnn4(shape):
    import keras
    from keras import layers

    stack = [keras.Input(shape)]
    for filters in (16, 32, 64, 128, 256, 256):
        for _ in range(3):
            stack += [layers.Conv2D(filters, 3, padding="same"), layers.BatchNormalization(momentum=0.9), layers.ReLU()]
        stack.append(layers.MaxPooling2D())
    stack += [layers.Flatten(), layers.Dense(1024, "relu"), layers.BatchNormalization(momentum=0.9)]
    model = keras.Sequential([*stack, layers.Dense(1024, "relu"), layers.Dense(1)])
    model.compile("rmsprop", keras.losses.BinaryCrossentropy(from_logits=True))
    return model


def score_baseline(dataset, folds, epochs):
    import keras

    keras.utils.set_random_seed(0)
    x = (
        dxlab.ImageRecipe(size=(250, 300))
        .resolve_defaults(dataset)
        .build_steps(dataset.schema.units)
        .transform(dataset.inputs)
    )
    scores = np.zeros(len(x))
    for fold in np.unique(folds):
        model = build_baseline_cnn4(x.shape[1:])
        model.fit(x[folds != fold], dataset.labels[folds != fold], batch_size=32, epochs=epochs, verbose=0)
        scores[folds == fold] = model.predict(x[folds == fold], verbose=0)[:, 0]
    return scores


def print_scores(name, dataset, folds, scores, seconds):
    y = dataset.labels
    by_fold = [roc_auc_score(dataset.labels[folds == k], scores[folds == k]) for k in np.unique(folds)]
    line = f"{name}: AUC {roc_auc_score(y, scores):.3f} (mean by fold {np.mean(by_fold):.3f})"
    if "year" in dataset.metadata:
        mixed = np.isin(dataset.metadata["year"], ["2013", "2014", "2015"])
        line += f", {roc_auc_score(y[mixed], scores[mixed]):.3f} on the {mixed.sum()} images of 2013-2015"
    print(f"{line}, {seconds:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--peer-epochs", type=int, default=20, help="0 leaves the peer out")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    prepare_benchmark()
    dataset = dxlab.load(options.data)
    for mask in (True, False):
        with tempfile.TemporaryDirectory() as folder:
            seconds, study = time_call(
                dxlab.train, dataset, recipe=dxlab.ImageRecipe(mask=mask), seed=options.seed, out=folder
            )
            folds, predictions = study.assignments[0], study.predictions
            for model in ("auto", "cnn"):
                scores = predictions[predictions["model"] == model]["probability"].to_numpy()
                print_scores(f"{model}, {'masked' if mask else 'unmasked'}", dataset, folds, scores, seconds)
            interval = f"{study.estimate['auc_low']:.3f} to {study.estimate['auc_high']:.3f}"
            print(f"  auto's interval {interval}; by patient {study.summary['by_patient'][0]['auc']:.3f}")
        close_shared_pool()  # so that each run pays for its own start
    if options.peer_epochs:
        seconds, scores = time_call(score_baseline, dataset, folds, options.peer_epochs)
        print_scores(f"CNN 4, {options.peer_epochs} epochs", dataset, folds, scores, seconds)


if __name__ == "__main__":
    main()

"""How often the added-value test claims a gain, and how often its interval covers the true one, on simulated tables.

    python -m benchmarks.added_value [--runs N] [--models A,B] [--repeats R] [--seed S]

Two baseline features give an AUC of 0.70. Three markers raise the best possible AUC by the gain, and 40% are sick.
The true gain is that of the fitted models, on 20,000 new patients.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm
from threadpoolctl import threadpool_limits

import dxlab
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.model_selection.cross_validation import NestedCrossValidation
from dxlab.model_selection.fitting import Fitter
from dxlab.model_selection.matched_plan import plan_final_training_set
from dxlab.model_selection.settings import design_study
from dxlab.models.pipeline import Predictor
from dxlab.results.added_value import compare_with_baseline

BASELINE_AUC = 0.70
CASES = [(100, 0.0), (500, 0.0), (500, 0.05)]  # patients and gain


def simulate_table(patient_count, gain, rng):
    baseline, full = 2 * norm.ppf([BASELINE_AUC, BASELINE_AUC + gain]) ** 2  # squared Mahalanobis distances
    shifts = np.sqrt(np.r_[np.full(2, baseline / 2), np.full(3, (full - baseline) / 3)])
    labels = (rng.random(patient_count) < 0.4).astype(int)
    values = rng.normal(size=(patient_count, 5)) + np.outer(labels, shifts)
    return pd.DataFrame(values, columns=["a", "b", "marker_a", "marker_b", "marker_c"]).assign(y=labels)


def run_study(options, patient_count, gain, run):
    """Return the estimated gain, its limits and the true gain."""
    rng = np.random.default_rng([options.seed, patient_count, round(100 * gain), run])
    dataset = dxlab.load(simulate_table(patient_count, gain, rng), target="y", patient="none")
    design = design_study(dataset, models=options.models, repeats=options.repeats, baseline="a,b", seed=run)
    settings, new = design.settings, simulate_table(20_000, gain, rng)
    with threadpool_limits(1):
        held_out = NestedCrossValidation(dataset, settings, design.assignments).run()
        fitter = Fitter(dataset, plan_final_training_set(dataset, run), run)
        ensembles, aucs = held_out.fit_final_ensembles((), settings.procedures), []
        for ensemble in (ensembles["auto"], ensembles["auto@baseline"]):
            members = {name: fitter.fit_pipeline(settings.candidates[name])[0] for name in ensemble.weights}
            probabilities = Predictor(members, ensemble).predict_probabilities(new.drop(columns="y").to_numpy())
            aucs.append(compute_mean_auc(probabilities, new["y"].to_numpy()).value)
    return (*compare_with_baseline(held_out, dataset, settings).differences["auc_difference"], aucs[0] - aucs[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--models", default="logistic")
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        for patient_count, gain in CASES:
            runs = pool.map(partial(run_study, options, patient_count, gain), range(options.runs))
            value, low, high, truth = np.array(list(runs)).T
            print(
                f"{patient_count} patients, gain {gain}: claimed in {(low > 0).mean():.1%} of {options.runs} runs; "
                f"mean estimate {value.mean():+.3f}, true {truth.mean():+.3f}; "
                f"covered in {((low <= truth) & (truth <= high)).mean():.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()

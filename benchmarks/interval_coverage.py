"""How often the 95% interval of `auto` holds the truth, over simulated tables of known AUC.

    python -m benchmarks.interval_coverage [--tables N]

Two truths are counted: the AUC that the simulation allows at best, and the AUC of the saved model on
20,000 new simulated patients. The second is what the interval claims.
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import dxlab

FEATURES, INFORMATIVE = 6, 3
# Patients, samples a patient, share of positives, best possible AUC.
SCENARIOS = [
    (120, 1, 0.5, 0.50),
    (120, 1, 0.5, 0.75),
    (120, 1, 0.5, 0.90),
    (60, 1, 0.5, 0.85),
    (300, 1, 0.2, 0.80),
    (80, 3, 0.5, 0.80),
]


def simulate_cohort(patients, visits, prevalence, auc, rng):
    """Normal features with unit variance, half of it shared by a patient's visits."""
    ill = rng.permutation(np.arange(patients) < prevalence * patients).repeat(visits)
    own = rng.normal(size=(patients, FEATURES)).repeat(visits, axis=0)
    values = (own + rng.normal(size=own.shape)) / 2**0.5
    values[:, :INFORMATIVE] += ill[:, None] * norm.ppf(auc) * (2 / INFORMATIVE) ** 0.5
    table = pd.DataFrame(values).add_prefix("x")
    return table.assign(patient=np.arange(patients).repeat(visits), ill=ill.astype(int))


def run_trial(scenario, rng):
    with tempfile.TemporaryDirectory() as folder:
        study = dxlab.train(dxlab.load(simulate_cohort(*scenario, rng), target="ill", patient="patient"), out=folder)
        new = simulate_cohort(20_000, 1, *scenario[2:], rng)
        achieved = roc_auc_score(new["ill"], study.model().predict_proba(new)[:, 1])
        low, high = study.estimate["auc_low"], study.estimate["auc_high"]
        return {
            "estimate": study.estimate["auc"],
            "model on new": achieved,
            "width": high - low,
            "covers model": low <= achieved <= high,
            "covers best": low <= scenario[-1] <= high,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100, help="per scenario")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, rows = np.random.default_rng(options.seed), {}
    for scenario in SCENARIOS:
        trials = pd.DataFrame([run_trial(scenario, rng) for _ in range(options.tables)])
        rows[str(scenario)] = trials.mean()
        print(scenario, rows[str(scenario)].round(3).to_dict(), flush=True)
    print("all", pd.DataFrame(rows).mean(axis=1).round(3).to_dict())


if __name__ == "__main__":
    main()

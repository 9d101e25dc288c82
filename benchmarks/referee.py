"""A paper's statistics beside those of R's pROC, rms and glm, on the same held-out predictions.

    python -m benchmarks.referee TABLE.csv TARGET POSITIVE [--rscript PATH]

The table needs numeric columns without missing values, and R the packages pROC, rms and jsonlite. R knows nothing of
cross-validation, so the intervals are compared without dxlab's allowance for it.
"""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import dxlab
from dxlab.metrics.calibration_statistics import compute_smooth_calibration
from dxlab.reporting.exhibits.exhibit import Analysis
from dxlab.reporting.exhibits.markers import build_markers_section
from dxlab.reporting.exhibits.performance import Performance
from dxlab.results.paired_comparison import PairedComparison
from dxlab.results.printed_regression import fit_printed_regression


def compute_statistics(study, directory):
    """Return dxlab's values, and write R's inputs to `directory`."""
    analysis, dataset = Analysis(study), study.dataset
    first, second = (
        replace(analysis.held_out.get_predictions(name), is_external=True) for name in ("logistic", "points")
    )
    statistics = Performance(first, analysis.get_binary_results("logistic")[1], dataset.class_titles).statistics
    comparison = PairedComparison(first, second, ("", ""), variance_factor=1)
    curve = compute_smooth_calibration(first)
    odds = fit_printed_regression(dataset, analysis.final_rows, 1).tabulate_odds_ratios()
    markers = build_markers_section(analysis).exhibits[0].data.set_index("feature").loc[dataset.schema.names]
    is_called = (dataset.matrix >= markers["cutoff"].to_numpy()) == (markers["direction"] == ">=").to_numpy()

    columns = {"y": first.labels, "first": first.probabilities[:, 1], "second": second.probabilities[:, 1]}
    pd.DataFrame(columns).to_csv(directory / "predictions.csv", index=False)
    pd.DataFrame(dataset.matrix).add_prefix("x").assign(y=dataset.labels).to_csv(directory / "table.csv", index=False)
    (directory / "grid.json").write_text(json.dumps(curve["predicted"].tolist()))
    return {
        **{name: statistics[name].value for name in ("auc", "brier", "calibration_slope", "calibration_intercept")},
        "calibration_curve": curve["observed"],
        "sensitivity_at_specificity": [statistics[f"sensitivity_at_specificity_{n}"].value for n in (80, 90, 95)],
        "odds_ratios": odds["odds_ratio"],
        "odds_ratio_lower_limits": odds["odds_ratio_low"],
        "marker_aucs": markers["auc"],
        "marker_youden": is_called[dataset.labels == 1].mean(axis=0) - is_called[dataset.labels == 0].mean(axis=0),
        "calibration_slope_limits": statistics["calibration_slope"][1:],
        "auc_difference_limits": comparison.differences["auc_difference"][1:],
        "p_value": comparison.p_value,
        "auc_limits": statistics["auc"][1:],
        "sensitivity_limits": statistics["sensitivity_at_specificity_90"][1:],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("table", "target", "positive"):
        parser.add_argument(name)
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["DXLAB_WORKSPACE"] = directory
        dataset = dxlab.load(options.table, target=options.target, positive=options.positive, patient="none")
        ours = compute_statistics(dxlab.train(dataset, models="logistic,points", repeats=1), Path(directory))
        theirs = json.loads(subprocess.check_output([options.rscript, Path(__file__).with_suffix(".R"), directory]))
    for name, values in ours.items():
        print(f"{name}: largest difference {np.abs(np.asarray(values) - theirs[name]).max():.2g}")


if __name__ == "__main__":
    main()

"""Two models side by side: their paired differences, and their ROC and decision curves."""

import pandas as pd

from dxlab.metrics.diagnostic_accuracy import compute_roc_band
from dxlab.metrics.intervals import compute_p_value
from dxlab.metrics.scores import format_p_value
from dxlab.metrics.screening import compute_benefits
from dxlab.reporting.exhibits.exhibit import Analysis, Exhibit, Section, format_interval
from dxlab.reporting.exhibits.performance import build_decision_exhibit, build_roc_exhibit
from dxlab.results.added_value import compare_with_baseline, describe_baseline
from dxlab.results.paired_comparison import PairedComparison


def build_comparison_exhibits(comparison: PairedComparison, key: str, title: str) -> list[Exhibit]:
    pair = (comparison.first, comparison.second)
    binaries = dict(zip(comparison.titles, (each.to_one_vs_rest(comparison.positive) for each in pair), strict=True))
    own = {name: [scores[name].value for scores in comparison.scores] for name in ("auc", "brier")}
    own["net_benefit"] = [float(compute_benefits(each, 1, comparison.risk).mean()) for each in binaries.values()]
    is_binary = comparison.first.n_classes == 2
    titles = [
        comparison.auc_title[0].upper() + comparison.auc_title[1:],
        "Brier score" if is_binary else "Macro-averaged Brier score",
        f"Net benefit at {comparison.risk:.0%}",
    ]
    rows = [
        (statistic, values, difference, compute_p_value(difference))
        for statistic, (name, values) in zip(titles, own.items(), strict=True)
        for difference in [comparison.differences[f"{name}_difference"]]
    ]
    data = pd.DataFrame(
        [(statistic, *values, *difference, p) for statistic, values, difference, p in rows],
        columns=["statistic", *comparison.titles, "difference", "difference_low", "difference_high", "p_value"],
    )
    shown = pd.DataFrame(
        [
            (name, *(f"{each:.3f}" for each in values), format_interval(d, 3), format_p_value(p))
            for name, values, d, p in rows
        ],
        columns=["Statistic", *comparison.titles, "Difference (95% CI)", "P"],
    )
    caption = f"Held-out predictions for the same patients. A lower Brier score is better. {comparison.note}".strip()
    if not is_binary:
        caption += " The net benefit and the curves are for the goal's class against the rest."
    has_plain_auc = is_binary and not comparison.strata
    curves = {
        f"{label}, AUC {auc:.2f}" if has_plain_auc else label: compute_roc_band(binary)
        for (label, binary), auc in zip(binaries.items(), own["auc"], strict=True)
    }
    source = "Held-out predictions of both models"
    return [
        Exhibit(key, title, caption, data, shown),
        build_roc_exhibit(f"{key}_roc", f"{source}{', pooled over the strata' if comparison.strata else ''}.", curves),
        build_decision_exhibit(f"{key}_decision_curve", source, binaries),
    ]


def build_added_value_section(analysis: Analysis) -> Section | None:
    settings = analysis.study.settings
    if (comparison := compare_with_baseline(analysis.held_out, analysis.dataset, settings, analysis.positive)) is None:
        return None
    brier, benefit = (
        format_interval(comparison.differences[f"{name}_difference"], 3) for name in ("brier", "net_benefit")
    )
    text = (
        f"With all predictors against {describe_baseline(analysis.dataset, settings)} alone, "
        f"{comparison.describe_aucs()}. "
        f"The Brier score changed by {brier}, and the net benefit at a threshold of {comparison.risk:.0%} by {benefit}."
    )
    return Section(
        "Added value", [text], build_comparison_exhibits(comparison, "added_value", "Added value over the baseline")
    )

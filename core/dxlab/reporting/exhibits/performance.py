"""How well a set of predictions does: its table of statistics, and its ROC, calibration and decision curves."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxlab.metrics.calibration_statistics import compute_smooth_calibration
from dxlab.metrics.diagnostic_accuracy import compute_binary_statistics, compute_roc_band
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import (
    TITLES,
    compute_all_scores,
    compute_confusion_matrix,
    format_mean_count,
    read_estimate,
)
from dxlab.metrics.screening import compute_decision_curve
from dxlab.plots.chart import Chart, Line
from dxlab.plots.style import BRAND, POSITIVE
from dxlab.reporting.exhibits.exhibit import Analysis, Exhibit, Section, format_interval
from dxlab.results.headline import describe_rule, describe_strata, describe_test_estimate, get_leading_auc

_FIXED_SPECIFICITIES = (80, 90, 95)
_TITLES = {
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "observed_to_expected": "Observed-to-expected ratio",
    **{name: TITLES[name] for name in ("sensitivity", "specificity", "ppv", "npv", "accuracy")},
    "positive_likelihood_ratio": "Positive likelihood ratio",
    "negative_likelihood_ratio": "Negative likelihood ratio",
    **{f"sensitivity_at_specificity_{each}": f"Sensitivity at {each}% specificity" for each in _FIXED_SPECIFICITIES},
}
_PERCENTAGES = ("sensitivity", "specificity", "ppv", "npv", "accuracy")
_DIAGONAL = Line([0, 1], [0, 1], dash="dash", is_thin=True)
_LINE_STYLES: list[dict] = [{"colour": BRAND}, {"colour": POSITIVE, "dash": "dash"}]


def format_statistic(name: str, estimate: Estimate) -> str:
    if name.startswith(_PERCENTAGES):
        return format_interval(estimate, 1, is_percent=True)
    return format_interval(estimate, 3 if name == "brier" or (name == "auc" and estimate.high > 0.985) else 2)


@dataclass(frozen=True, eq=False)
class Performance:
    binary: Predictions
    decisions: np.ndarray
    titles: tuple[str, str]  # of the classes

    @cached_property
    def roc(self) -> pd.DataFrame:
        return compute_roc_band(self.binary)

    @cached_property
    def statistics(self) -> dict[str, Estimate]:
        scores = compute_all_scores(self.binary, self.decisions)
        scores |= compute_binary_statistics(self.binary, self.decisions)
        for percent in _FIXED_SPECIFICITIES:
            scores[f"sensitivity_at_specificity_{percent}"] = Estimate(*self.roc.iloc[100 - percent, 1:])
        return {name: scores[name] for name in _TITLES}

    def describe_statistics(self, rule: str) -> str:
        text = {name: format_statistic(name, estimate) for name, estimate in self.statistics.items()}
        return (
            "The calibration slope was {calibration_slope}, the intercept {calibration_intercept}, and the "
            "observed-to-expected ratio {observed_to_expected}. Deciding {rule}, sensitivity was {sensitivity} and "
            "specificity {specificity}. The positive likelihood ratio was {positive_likelihood_ratio}, and the "
            "negative "
            "one {negative_likelihood_ratio}. At 90% specificity, sensitivity was {sensitivity_at_specificity_90}."
        ).format(rule=rule, **text)

    def build_exhibits(self, prefix: str, source: str, rule: str, aucs: Mapping[str, Estimate]) -> list[Exhibit]:
        """`source` names the predictions. `aucs` holds AUCs by title, the pooled one last, to replace the plain one."""
        named = [("auc", title, each) for title, each in aucs.items()]
        named += [(name, _TITLES[name], each) for name, each in self.statistics.items() if name != "auc" or not aucs]
        data = pd.DataFrame([(title, *each) for _, title, each in named], columns=["statistic", "value", "low", "high"])
        shown = pd.DataFrame(
            {"Statistic": data["statistic"], "Estimate (95% CI)": [format_statistic(n, e) for n, _, e in named]}
        )
        caption = (
            f"{source}, for {self.titles[1]}. Decisions were made {rule}; sensitivities at a fixed specificity are "
            "read "
            "from the ROC curve. PPV and NPV hold at this prevalence."
        )
        exhibits = [Exhibit(f"{prefix}performance", "Diagnostic performance", caption, data, shown)]
        counts = (
            compute_confusion_matrix(self.binary, self.decisions, self.titles).iloc[::-1, ::-1].add_prefix("Called ")
        )
        caption = f"{source}{', averaged over the repeats' if self.binary.repeats > 1 else ''}."
        shown = counts.map(format_mean_count).reset_index(names="Reference standard")
        exhibits.append(
            Exhibit(
                f"{prefix}two_by_two", "Results against the reference standard", caption, counts.reset_index(), shown
            )
        )
        if not 0 < self.binary.labels.mean() < 1:
            return exhibits
        auc = format_statistic("auc", [self.statistics["auc"], *aucs.values()][-1])
        label = f"Pooled AUC {auc}" if aucs else f"AUC {auc}"
        return [
            *exhibits,
            build_roc_exhibit(f"{prefix}roc", f"{source}, with a pointwise 95% confidence band.", {label: self.roc}),
            *self._build_calibration(f"{prefix}calibration", source),
            build_decision_exhibit(f"{prefix}decision_curve", source, {"Model": self.binary}),
        ]

    def _build_calibration(self, key: str, source: str) -> list[Exhibit]:
        if (curve := compute_smooth_calibration(self.binary)).empty:
            return []
        slope, intercept = (f"{self.statistics[f'calibration_{name}'].value:z.2f}" for name in ("slope", "intercept"))
        band = (curve["low"], curve["high"])
        line = Line(curve["predicted"], curve["observed"], f"Slope {slope}, intercept {intercept}", BRAND, band=band)
        caption = (
            f"{source}: a restricted cubic spline over the central 95% of the predictions, with a pointwise 95% "
            "confidence band. The diagonal is perfect calibration."
        )
        chart = Chart([_DIAGONAL, line], "Predicted probability", "Observed proportion")
        return [Exhibit(key, "Calibration", caption, curve, chart=chart)]


def build_roc_exhibit(key: str, caption: str, curves: Mapping[str, pd.DataFrame]) -> Exhibit:
    """`curves` holds one or two results of `compute_roc_band`, by label. A single curve shows its band."""
    lines = [_DIAGONAL]
    for (label, curve), style in zip(curves.items(), _LINE_STYLES, strict=False):
        x, y, low, high = (
            np.r_[0, each] for each in (1 - curve["specificity"], curve["sensitivity"], curve["low"], curve["high"])
        )
        lines.append(Line(x, y, label, band=(low, high) if len(curves) == 1 else None, **style))
    data = pd.concat(curve.assign(curve=label) for label, curve in curves.items())
    return Exhibit(key, "ROC curve", caption, data, chart=Chart(lines, "1 − specificity", "Sensitivity"))


def build_decision_exhibit(key: str, source: str, by_label: Mapping[str, Predictions]) -> Exhibit:
    prevalence = float(next(iter(by_label.values())).labels.mean())
    curves = {label: compute_decision_curve(binary, prevalence) for label, binary in by_label.items()}
    first = next(iter(curves.values()))
    risks = first["risk"]
    lines = [
        Line(risks, each["model"], label, **style)
        for (label, each), style in zip(curves.items(), _LINE_STYLES, strict=False)
    ]
    lines.append(Line(risks, first["everyone"], "Treat all", dash="dot", is_thin=True))
    lines.append(Line([0, risks.max()], [0, 0], "Treat none", is_thin=True))
    chart = Chart(
        lines, "Threshold probability", "Net benefit", (0, risks.max()), (-0.12 * prevalence, 1.25 * prevalence)
    )
    benefits = {label: each["model"] for label, each in curves.items()}
    data = pd.DataFrame({"threshold": risks, **benefits, "treat_all": first["everyone"]})
    caption = f"{source}: net benefit at the prevalence of this data, {prevalence:.0%}."
    return Exhibit(key, "Decision curve", caption, data, chart=chart)


def build_performance_section(analysis: Analysis) -> Section:
    summary = analysis.study.summary
    performance = Performance(*analysis.get_binary_results(), analysis.binary_titles)
    rule, strata = describe_rule(summary), describe_strata(summary)
    leading, aucs = get_leading_auc(summary), {}
    pooled = read_estimate(summary.get("pooled_estimate", summary["estimate"]), "auc")
    subject = "AUC" if len(analysis.dataset.classes) == 2 else "AUC, as a mean of each class against the rest,"
    sentences = [
        f"In nested cross-validation, the {subject} {strata} was {format_statistic('auc', leading)}.".replace("  ", " ")
    ]
    if strata:
        sentences.append(
            f"Pooled over these strata, like the other statistics, it was {format_statistic('auc', pooled)}."
        )
        if len(analysis.dataset.classes) == 2:
            aucs = {f"AUC {strata}": leading, "AUC, pooled": pooled}
    if len(analysis.dataset.classes) > 2:
        sentences.append(f"The other statistics are for {analysis.outcome} against the rest.")
    sentences += [performance.describe_statistics(rule), describe_test_estimate(summary)]
    exhibits = performance.build_exhibits("", "Held-out predictions", rule, aucs)
    return Section("Diagnostic performance", [" ".join(filter(None, sentences))], exhibits)

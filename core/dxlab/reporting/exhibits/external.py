"""A saved external validation: its performance, and how its features differ from the training data."""

from dataclasses import replace

import pandas as pd

from dxlab.metrics.thresholds import decide_classes
from dxlab.plots.blocks import MIN_GROUP_SIZE
from dxlab.reporting.exhibits.exhibit import MAX_LISTED_PREDICTORS, Analysis, Exhibit, Section, format_number
from dxlab.reporting.exhibits.performance import Performance, format_statistic
from dxlab.storage.validations import SavedValidation
from dxlab.utils.errors import format_count, format_list


def build_external_sections(analysis: Analysis) -> list[Section]:
    saved = analysis.study.validations
    names = [each.name for each in saved]
    return [
        _build_section(
            analysis,
            replace(each, name=f"{each.name} ({number})") if names.count(each.name) > 1 else each,
            f"external_{number}_",
        )
        for number, each in enumerate(saved, 1)
    ]


def _build_section(analysis: Analysis, saved: SavedValidation, prefix: str) -> Section:
    study, title = analysis.study, f"External validation: {saved.name}"
    patient_count = len(set(saved.groups.tolist()))
    if patient_count < MIN_GROUP_SIZE:
        return Section(title, [f"With under {MIN_GROUP_SIZE} patients, its results could identify them."], [])
    goal = study.get_goal(saved.model)
    threshold = analysis.held_out.compute_final_threshold(study.ensembles[saved.model], goal)
    decisions = decide_classes(saved.probabilities, threshold, goal.positive) == analysis.positive
    performance = Performance(
        saved.predictions.to_one_vs_rest(analysis.positive), decisions.astype(int), analysis.binary_titles
    )
    rule = goal.describe_rule(threshold, analysis.dataset.class_titles)
    sentences = [
        f"The final model, {study.get_model_title(saved.model)}, was applied unchanged to "
        f"{format_count(len(saved.labels), 'sample')} from {format_count(patient_count, 'new patient')}, "
        f"with {format_count(int(performance.binary.labels.sum()), 'sample')} of {analysis.outcome}. The AUC for that "
        "class was "
        f"{format_statistic('auc', performance.statistics['auc'])}.",
        performance.describe_statistics(rule),
    ]
    exhibits = performance.build_exhibits(prefix, f"External data ({saved.name})", rule, {})
    if len(shift := pd.DataFrame(saved.details["shift"])):
        shifted = shift["input"][shift["shifted"]].replace(analysis.dataset.schema.display_names)
        sentences.append(
            f"Shifted from the training data: {format_list(shifted, 8)}."
            if len(shifted)
            else "No predictor had clearly shifted."
        )
        exhibits.append(_build_shift(analysis, shift.head(MAX_LISTED_PREDICTORS), f"{prefix}shift"))
    return Section(title, [" ".join(sentences), " ".join(saved.details["notes"])], exhibits)


def _build_shift(analysis: Analysis, shift: pd.DataFrame, key: str) -> Exhibit:
    numbers = shift[["shift", "training_median", "median", "training_gaps", "gaps"]].astype(float)
    for name in ("training_median", "median"):  # unrounded, each is one patient's value
        numbers[name] = numbers[name].map(lambda value: float(f"{value:.3g}"))
    remarks = shift["shifted"].map({True: "shifted", False: ""}).mask(shift["other_unit"], "check the unit")
    shown = pd.DataFrame(
        {
            "Predictor": shift["input"].map(analysis.dataset.schema.get_title),
            "Median in training": numbers["training_median"].map(format_number),
            "Median here": numbers["median"].map(format_number),
            "Missing here": numbers["gaps"].map("{:.0%}".format),
            "Distance": numbers["shift"].round(2).map(format_number),
            "Remark": remarks,
        }
    )
    data = pd.concat([shift["input"].rename("feature"), numbers, shift["shifted"]], axis=1)
    caption = "The Kolmogorov–Smirnov distance between the external and the training data, largest first."
    return Exhibit(key, "Shift in the predictors", caption, data, shown)

"""Who was analysed: the participant flow, Table 1, and the sample size that Riley's criteria ask for."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.flow import extend_flow, start_flow
from dxlab.datasets.schema import Feature
from dxlab.metrics import sample_size
from dxlab.metrics.scores import compute_probability_scores
from dxlab.plots.blocks import MIN_GROUP_SIZE, join_with_and
from dxlab.plots.chart import Chart, Line, Text
from dxlab.reporting.exhibits.exhibit import MAX_LISTED_PREDICTORS, Analysis, Exhibit, Section, format_number
from dxlab.results.headline import get_leading_auc
from dxlab.results.printed_regression import list_terms
from dxlab.utils.components import count_distinct_codes
from dxlab.utils.errors import format_count

_MAX_LISTED_CATEGORIES = 8
_BOX_CHARACTERS = 44
_USABLE_AUCS = (0.55, 0.99)  # beyond these, Riley's formulas diverge
_CRITERIA = {
    "shrinkage": "Shrinkage of at most 10%",
    "optimism": "Optimism in Nagelkerke's R² of at most 0.05",
    "overall_risk": "Overall risk within ±0.05",
}


def build_participants_section(analysis: Analysis) -> Section:
    flow = _build_flow(analysis)
    size_sentence, size_exhibits = _build_sample_size(analysis)
    first = next(flow.data.itertuples())
    lead = f"{first.step}: {first.remaining:,}. " if analysis.dataset.flow else ""
    sentences = [f"{lead}The analysis had {_describe_analysed(analysis)}.", size_sentence]
    return Section(
        "Participants", [" ".join(filter(None, sentences))], [flow, _build_table_one(analysis), *size_exhibits]
    )


def _describe_analysed(analysis: Analysis) -> str:
    dataset, terms = analysis.dataset, analysis.dataset.modality.terms
    people = (
        f" from {format_count(dataset.patient_count, terms.patient)}" if dataset.patient_count < len(dataset) else ""
    )
    counts = [f"{count:,} {title}" for title, count in dataset.get_class_counts().items()]
    return f"{format_count(len(dataset), terms.sample)}{people}: {join_with_and(counts)}"


def _build_flow(analysis: Analysis) -> Exhibit:
    dataset = analysis.dataset
    flow = extend_flow(dataset.flow or start_flow("Samples in the study", len(dataset)), "Other reasons", len(dataset))
    data = pd.DataFrame([*flow, ("Analysed", len(dataset), False)], columns=["step", "remaining", "is_exclusion"])
    data.insert(1, "excluded", (-data["remaining"].diff()).where(data.pop("is_exclusion"), 0).astype(int))
    lines, texts, top = [], [], 0.0
    for index, (step, excluded, remaining) in enumerate(data.itertuples(index=False)):
        text = f"{step} (n = {excluded or remaining:,})"
        if index == len(data) - 1:
            text = f"Analysed: {_describe_analysed(analysis)}"
        wrapped = textwrap.wrap(text, _BOX_CHARACTERS, max_lines=5)
        left, right = (0.52, 1.0) if excluded else (0.0, 0.48)
        bottom = top + 0.4 + 0.36 * len(wrapped)
        middle = (top + bottom) / 2
        lines.append(Line([left, right, right, left, left], [top, top, bottom, bottom, top], is_thin=True))
        texts.append(Text((left + right) / 2, middle, "\n".join(wrapped)))
        if index:
            lines.append(Line([0.24, 0.24], [top - 0.4, bottom if excluded else top], is_thin=True))
        if excluded:
            lines.append(Line([0.24, left], [middle, middle], is_thin=True))
        top = bottom + 0.4
    caption = "From the file to the analysis. Exclusions before the file was made are for the authors to add."
    if not dataset.flow:
        caption = "This study did not record what was left out of its file."
    return Exhibit(
        "flow", "Participant flow", caption, data, chart=Chart(lines, y_range=(top - 0.3, -0.1), texts=tuple(texts))
    )


def _build_table_one(analysis: Analysis) -> Exhibit:
    dataset, (features, matrix) = analysis.dataset, analysis.predictors
    masks = [np.ones(len(dataset), bool), *(dataset.labels == label for label in range(len(dataset.classes)))]
    patients = pd.factorize(dataset.patients)[0]
    rows: list[list[Any]] = [["Samples", *(f"{mask.sum():,}" for mask in masks), "", np.nan]]
    rows.append(["Patients", *(f"{count_distinct_codes(patients[mask]):,}" for mask in masks), "", np.nan])
    for feature, column in zip(features[:MAX_LISTED_PREDICTORS], matrix.T, strict=False):
        is_known = ~np.isnan(column)
        is_shown = [count_distinct_codes(patients[mask & is_known]) >= MIN_GROUP_SIZE for mask in masks]
        for index, (title, values) in enumerate(_iter_variables(feature, column, patients)):
            digits = _count_digits(values[is_known])
            cells = [
                _summarise_values(values[m & is_known], digits) if shown else "–"
                for m, shown in zip(masks, is_shown, strict=True)
            ]
            difference = compute_standardised_difference(
                values[is_known], dataset.labels[is_known] == analysis.positive
            )
            rows.append(
                [title, *cells, "" if index else f"{(~is_known).sum():,}", difference if all(is_shown) else np.nan]
            )
    data = pd.DataFrame(rows, columns=["Characteristic", "Overall", *dataset.class_titles, "Missing", "SMD"])
    shown = data.iloc[:, :-1].copy()
    shown.insert(shown.shape[1], "SMD", ["" if np.isnan(row[-1]) else f"{row[-1]:z.2f}" for row in rows], True)
    negative, positive = analysis.binary_titles
    caption = (
        f"Median (quartiles), or count (percentage), of the samples with a value. SMD: standardised mean difference, "
        f"{positive} minus {negative}. Groups and categories of under {MIN_GROUP_SIZE} patients are not shown."
    )
    if len(features) > MAX_LISTED_PREDICTORS:
        caption += f" The first {MAX_LISTED_PREDICTORS} of {len(features):,} predictors."
    if not features:
        shown, caption = shown.iloc[:, :-2], "The numbers in each class."
    return Exhibit("characteristics", "Characteristics by class", caption, data, shown)


def _iter_variables(feature: Feature, column: np.ndarray, patients: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a number as it is, and a mask for each common category, or for the 1 of a number that is 0 or 1."""
    if feature.categories is None and not np.isin(column[~np.isnan(column)], (0, 1)).all():
        yield feature.title, column
        return
    counts = pd.Series(patients).groupby(column).nunique()
    common = counts[counts >= MIN_GROUP_SIZE].nlargest(_MAX_LISTED_CATEGORIES).index
    if 0 < counts.drop(common).sum() < MIN_GROUP_SIZE:  # subtraction would reveal the few who remain
        common = common[:-1]
    for code in sorted(common[common == 1] if feature.categories is None else common):
        yield f"{feature.display_name} = {feature.format_value(code)}", column == code


def _count_digits(values: np.ndarray) -> int:
    """Return three significant digits, or as many as give two of the interquartile range."""
    low, high = np.quantile(values.astype(float), [0.25, 0.75]) if len(values) else (0.0, 0.0)
    if not (size := max(abs(low), abs(high))):
        return 3
    whole_digits = math.floor(math.log10(size)) + 1
    return min(10, max(3, whole_digits + (1 - math.floor(math.log10(high - low)) if high > low else 0)))


def _summarise_values(values: np.ndarray, digits: int) -> str:
    if values.dtype == bool:
        return f"{values.sum():,} ({values.mean():.0%})"
    return "{1} ({0} to {2})".format(*(format_number(each, digits) for each in np.quantile(values, [0.25, 0.5, 0.75])))


def compute_standardised_difference(values: np.ndarray, truth: np.ndarray) -> float:
    """The difference in means over the root of the classes' mean variance, which for a mask is p(1 - p)."""
    if np.bincount(truth, minlength=2).min() < 2:
        return np.nan
    first, second = values[truth], values[~truth]
    variance = np.mean([each.var(ddof=int(values.dtype != bool)) for each in (first, second)])
    return float((first.mean() - second.mean()) / variance**0.5) if variance else np.nan


def _build_sample_size(analysis: Analysis) -> tuple[str, list[Exhibit]]:
    dataset = analysis.dataset
    if not dataset.schema.features or not (count := len(list_terms(dataset, analysis.final_rows))):
        return "", []
    is_positive = pd.Series(dataset.labels == analysis.positive).groupby(dataset.patients).mean()
    prevalence = float(is_positive.mean())
    auc = get_leading_auc(analysis.study.summary).value
    if len(dataset.classes) > 2:
        auc = compute_probability_scores(analysis.get_binary_results()[0])["auc"].value
    anticipated = {
        "Nagelkerke's R² of 0.15": sample_size.DEFAULT_NAGELKERKE * sample_size.compute_max_cox_snell(prevalence)
    }
    if _USABLE_AUCS[0] <= auc <= _USABLE_AUCS[1]:
        anticipated[f"AUC of {auc:.2f}, as found"] = sample_size.convert_auc_to_cox_snell(auc, prevalence)
    data = pd.DataFrame(
        {name: sample_size.compute_required_sizes(count, prevalence, r2) for name, r2 in anticipated.items()}
    )
    data = data.rename(index=_CRITERIA)
    data.loc["Required: the largest"] = data.max()
    sizes = [f"{size:,} at an anticipated {name}" for name, size in data.max().items()]
    sentence = (
        f"For {format_count(count, 'predictor parameter')} and an outcome proportion of {prevalence:.0%}, the number "
        "of "
        f"patients that Riley's criteria ask for is {', and '.join(sizes)}. The study had {dataset.patient_count:,}."
    )
    caption = (
        "Patients needed to develop a logistic regression, by the criteria of Riley et al. Flexible models need more."
    )
    shown = data.map("{:,}".format).reset_index(names="Criterion")
    return sentence, [
        Exhibit("sample_size", "Required sample size", caption, data.reset_index(names="criterion"), shown)
    ]

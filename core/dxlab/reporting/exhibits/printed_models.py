"""The models that can be printed: a logistic regression in raw units, and the points score."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.metrics.contrasts import TRAINING_VARIANCE
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import flatten_scores, format_p_value
from dxlab.models.registry import AUTO
from dxlab.plots.blocks import MIN_GROUP_SIZE
from dxlab.reporting.exhibits.exhibit import Analysis, Exhibit, Section, format_interval, format_number
from dxlab.reporting.exhibits.nomogram import build_nomogram, tabulate_nomogram
from dxlab.reporting.exhibits.performance import format_statistic
from dxlab.results.added_value import stratify_as_headline
from dxlab.results.paired_comparison import PairedComparison
from dxlab.results.points_table import POINTS_MODEL, tabulate_points
from dxlab.results.printed_regression import (
    PrintedRegression,
    Term,
    cross_validate_regression,
    fit_printed_regression,
)
from dxlab.utils.errors import InputError, format_list

_MAX_NOMOGRAM_AXES = 16
_MAX_CROSS_VALIDATED_VALUES = 2_000_000  # the report is rewritten on every save
_REGRESSION_TITLE = "Unpenalised logistic regression"


def build_printed_models_section(analysis: Analysis) -> Section | None:
    if not analysis.dataset.schema.features:
        return None
    paragraphs, exhibits = [], []
    try:
        regression = fit_printed_regression(analysis.dataset, analysis.final_rows, analysis.positive)
        if not regression.has_converged:
            raise InputError(
                "An unpenalised logistic regression has no finite estimates here, since its predictors separate the "
                f"classes or repeat one another, most of all {format_list(regression.unstable_terms, 4)}. "
                "Train on fewer features (--features)."
            )
    except InputError as error:
        paragraphs.append(str(error))
    else:
        paragraphs.append(_describe_formula(regression, analysis.outcome))
        exhibits += _build_regression_exhibits(analysis, regression)
    price, price_exhibits = _build_price_of_simplicity(analysis, has_regression=bool(exhibits))
    return Section(
        "Models that can be printed",
        [*price, *paragraphs],
        [*price_exhibits, *exhibits, *_build_points_exhibits(analysis)],
    )


def _format_term(term: Term) -> str:
    feature = term.feature
    return feature.title if term.code is None else f"[{feature.display_name} = {feature.format_value(term.code)}]"


def _describe_formula(regression: PrintedRegression, outcome: str) -> str:
    intercept, *slopes = regression.coefficients
    terms = [
        f" {'−' if slope < 0 else '+'} {format_number(abs(slope), 5)} × {_format_term(term)}"
        for term, slope in zip(regression.terms, slopes, strict=True)
    ]
    text = (
        f"The logistic regression gives the risk of {outcome} as 1 / (1 + exp(−z)), with "
        f"z = {format_number(intercept, 5).replace('-', '−')}{''.join(terms)}."
    )
    if any(term.code is not None for term in regression.terms):
        text += " A term in square brackets is 1 if it holds, and 0 otherwise."
    return text


def _format_odds_ratio(estimate: Estimate) -> str:
    """A ratio for one small unit lies near 1, and needs more decimals."""
    if not 0.01 < estimate.value < 1_000 or estimate.high > 10_000:
        return "{} ({} to {})".format(*map(format_number, estimate))
    return format_interval(
        estimate, int(np.clip(1 - math.floor(math.log10(max(estimate.high - estimate.low, 1e-9))), 2, 8))
    )


def _build_regression_exhibits(analysis: Analysis, regression: PrintedRegression) -> list[Exhibit]:
    data, matrix = regression.tabulate_odds_ratios(), analysis.dataset.matrix[analysis.final_rows]
    titles = [
        term.feature.title
        if term.code is None
        else f"{term.feature.display_name}: "
        + " against ".join(map(term.feature.format_value, (term.code, term.reference)))
        for term in regression.terms
    ]
    shown = pd.DataFrame(
        {
            "Predictor": titles,
            "Coefficient": [format_number(each, 4) for each in data["coefficient"]],
            "Odds ratio (95% CI)": [
                _format_odds_ratio(Estimate(*row)) for row in data.filter(like="odds_ratio").to_numpy()
            ],
            "P": data["p_value"].map(format_p_value),
        }
    )
    errors = "robust standard errors by patient" if regression.is_clustered else "Wald intervals"
    caption = (
        f"Multivariable and unpenalised, for {analysis.outcome} and one unit of each predictor, on "
        f"{regression.sample_count:,} samples, with {errors}."
    )
    imputed = [term for term in regression.terms if term.code is None and np.isnan(matrix[:, term.column]).any()]
    if imputed:
        medians = ", ".join(f"{term.feature.display_name} {format_number(term.median)}" for term in imputed)
        caption += f" Missing numbers were set to the median ({medians}), which the intervals do not allow for."
    if any(term.code is not None for term in regression.terms):
        caption += (
            f" A category that is missing, or that under {MIN_GROUP_SIZE} patients have, counts as the reference."
        )
    used = {term.column for term in regression.terms}
    if unused := [
        each.display_name for index, each in enumerate(analysis.dataset.schema.features) if index not in used
    ]:
        caption += f" Left out for varying in too few patients: {format_list(unused, 10)}."
    exhibits = [Exhibit("odds_ratios", "Odds ratios", caption, data, shown)]
    if len({term.column for term in regression.terms}) <= _MAX_NOMOGRAM_AXES:
        ticks = tabulate_nomogram(regression, matrix, analysis.outcome)
        caption = "Read each predictor's points on the top scale, add them up, and read the risk below the total."
        exhibits.append(
            Exhibit(
                "nomogram",
                "Nomogram of the logistic regression",
                caption,
                ticks,
                chart=build_nomogram(ticks, analysis.outcome),
            )
        )
    return exhibits


def _build_points_exhibits(analysis: Analysis) -> list[Exhibit]:
    if (points := tabulate_points(analysis.study)) is None:
        return []
    items, risks = points
    shown = pd.DataFrame(
        {
            "Predictor": items["feature"].map(analysis.dataset.schema.get_title),
            "Condition": items["condition"] + " " + items["value"],
            "Points": items["points"].astype(str),
            "If missing": (items["points"] * items["if_missing"]).astype(str),
        }
    )
    caption = "Add the points of every condition that holds."
    # Two halves side by side keep the table short.
    cells = [
        (str(total), f"{risk:.{0 if 0.02 < risk < 0.98 else 1}%}") for total, risk in risks.itertuples(index=False)
    ]
    half = -(-len(cells) // 2)
    rows = [(*left, *right) for left, right in zip(cells[:half], [*cells[half:], ("", "")], strict=False)]
    shown_risks = pd.DataFrame(rows, columns=["Total", "Risk", "Total, continued", "Risk, continued"])
    risk_caption = f"The calibrated risk of {analysis.outcome}, at the prevalence of the training data."
    return [
        Exhibit("points_score", "Points score", caption, items, shown),
        Exhibit("points_risk", "Risk by total points", risk_caption, risks, shown_risks),
    ]


def _build_price_of_simplicity(analysis: Analysis, *, has_regression: bool) -> tuple[list[str], list[Exhibit]]:
    dataset = analysis.dataset
    held_out, strata = stratify_as_headline(analysis.held_out, dataset, analysis.study.settings)
    ensemble = held_out.get_predictions(AUTO).to_one_vs_rest(analysis.positive)
    others = {}
    if has_regression and dataset.matrix.size <= _MAX_CROSS_VALIDATED_VALUES:
        try:
            predictions = cross_validate_regression(dataset, analysis.splits, analysis.positive)
            others[_REGRESSION_TITLE] = replace(predictions, strata=ensemble.strata)
        except InputError:  # a fold without terms
            pass
    if POINTS_MODEL in held_out.models:
        others["Points score"] = held_out.get_predictions(POINTS_MODEL).to_one_vs_rest(analysis.positive)
    comparisons = [
        PairedComparison(each, ensemble, (title, ""), 1, TRAINING_VARIANCE) for title, each in others.items()
    ]
    if not comparisons:
        return [], []
    rows: list[tuple[str, dict, dict]] = [("Ensemble (auto)", comparisons[0].scores[1], {})]
    rows += [
        (each.titles[0], each.scores[0], {"auc_difference": each.differences["auc_difference"]}) for each in comparisons
    ]
    data = pd.DataFrame({"model": title, **flatten_scores(scores | difference)} for title, scores, difference in rows)
    shown = pd.DataFrame(
        {
            "Model": title,
            f"AUC {strata}".strip(): format_statistic("auc", scores["auc"]),
            "Against the ensemble": "".join(format_interval(each, 3) for each in difference.values()),
            "Brier score": format_statistic("brier", scores["brier"]),
        }
        for title, scores, difference in rows
    )
    parts = [
        f"the {title.lower()} had an AUC of {format_statistic('auc', scores['auc'])}" for title, scores, _ in rows[1:]
    ]
    ensemble_auc = format_statistic("auc", rows[0][1]["auc"])
    lead = f"On the same folds and {strata}" if strata else "On the same folds"
    text = f"{lead}, {' and '.join(parts)}, against {ensemble_auc} for the ensemble."
    caption = (
        "Each was built and scored inside the same folds. With 95% confidence intervals; the differences are paired."
    )
    return [text], [Exhibit("simple_models", "Simple models beside the ensemble", caption, data, shown)]

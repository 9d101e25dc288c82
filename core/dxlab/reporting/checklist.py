"""The items of TRIPOD+AI (Collins et al., BMJ 2024), answered where the study knows. The topics are reworded."""

from collections.abc import Mapping

import numpy as np

from dxlab.confounding.metadata import parse_dates
from dxlab.datasets.modality import get_modality
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.reporting import methods
from dxlab.results.headline import build_headline, describe_strata
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import format_list


def build_checklist(study: ScoredStudy, numbers: Mapping[str, str] | None = None) -> list[tuple[str, str, str]]:
    """Return (number, topic, answer) for each item; the answer is empty where the authors must supply it.

    `numbers` holds a manuscript's "Table 1" and so on, by the exhibit's key.
    """

    def cite_exhibits(*keys: str) -> str:
        cited = [numbers[key] for key in keys if numbers and key in numbers]
        return f" See {', '.join(cited)}." if cited else ""

    dataset, audit, settings = study.dataset, study.audit, study.settings
    adapter = ReportingAdapter.get(dataset.modality)
    years = [
        d.dt.year
        for name, values in dataset.metadata.items()
        if (d := parse_dates(name, values)) is not None and d.count()
    ]
    dates = f"The dates in the data run from {years[0].min():.0f} to {years[0].max():.0f}." if years else ""
    resampling = ReportingAdapter.get(get_modality(settings.recipe.tag)).describe_resampling(
        settings.recipe, has_networks=bool(settings.networks), has_grid=settings.grid
    )
    imbalance = resampling or "No resampling."
    if settings.adjust_for is not None:
        imbalance = (
            f"Matching kept the overall class ratio. {imbalance.replace('No resampling', 'No other resampling')}"
        )
    subgroups = f"By {format_list(audit['subgroups'])}; see the audit." if audit and audit["subgroups"] else ""
    left_out = (
        f"Left out in turn: {', '.join(row['title'] for row in audit['left_out'])}."
        if audit and audit["left_out"]
        else ""
    )
    centres = " ".join(
        filter(None, [methods.describe_stratification(study), methods.describe_matching(study), left_out])
    )
    by_centre = "See the scores by stratum." if describe_strata(study.summary) else left_out and "See the audit."
    tested = f"{len(np.unique(study.require_finished().rows)):,} of {len(dataset):,} samples were tested."
    if estimate := study.summary.get("test_estimate"):
        tested += f" The test set held another {estimate['samples']:,}."
    evaluation = f"The same source, divided as in item 12a. {methods.describe_test_set(study)}".strip()
    samples = "all samples" if settings.adjust_for is None else "the matched samples"
    external = "No external validation."
    if names := [each.name for each in study.validations]:
        external = f"External validation on {format_list(names)}."
        evaluation += f" {external}{cite_exhibits('external_1_shift')}"
    saved = study.describe_ensemble()
    return [
        ("1", "Title: a prediction model, for whom, and for what", ""),
        ("2", "Abstract", ""),
        ("3", "Background, intended use and known inequalities", ""),
        ("4", "Objectives", f"Development, with internal validation. {external}"),
        ("5a", "Where the data came from", ""),
        ("5b", "When it was collected", dates),
        ("6", "Setting, eligibility and treatments", ""),
        ("7", "Data preparation and checks", methods.describe_preprocessing(study)),
        ("8a", "The outcome", f"'{dataset.target}', with the classes {format_list(dataset.class_titles)}."),
        ("8b, c", "Who assessed the outcome, and blinding", ""),
        ("9a, b", "The predictors", adapter.describe_predictors(dataset)),
        ("9c", "Who assessed the predictors", ""),
        (
            "10",
            "Sample size",
            f"{methods.describe_data(study)} Why this many is for the authors to say." + cite_exhibits("sample_size"),
        ),
        ("11", "Missing data", adapter.describe_missing_values(dataset)),
        ("12a", "How the data was divided", f"{settings.describe_validation()}."),
        ("12b, c", "Models and how they were built", methods.describe_models(study)),
        ("12d", "Differences between centres", centres),
        (
            "12e",
            "Measures of performance",
            "AUC, Brier score, calibration, net benefit, and the scores at a threshold.",
        ),
        (
            "12f, g",
            "Updating, and how predictions were made",
            "No updating. Each prediction is from the fold that held it out.",
        ),
        ("13", "Class imbalance", imbalance),
        ("14", "Fairness", subgroups),
        ("15", "Output and threshold", methods.describe_output(study)),
        ("16", "Training against evaluation data", evaluation),
        ("17", "Ethical approval and consent", ""),
        ("18a to e", "Funding, interests, protocol, registration and data sharing", ""),
        ("18f", "Code", "The command and versions given here."),
        ("19", "Involvement of patients and the public", ""),
        (
            "20",
            "Participants",
            cite_exhibits("flow", "characteristics").strip() or "See the participants and the findings.",
        ),
        ("21", "Numbers in each analysis", tested),
        (
            "22",
            "The final model",
            f"model.zip, refitted on {samples}: {saved}.{cite_exhibits('odds_ratios', 'points_score')}",
        ),
        ("23a", "Performance", build_headline(study.summary) + cite_exhibits("performance", "external_1_performance")),
        ("23b", "Performance by centre", by_centre),
        ("24", "Results of updating", "None."),
        ("25", "Interpretation", ""),
        ("26", "Limitations", audit["verdict"] if audit else ""),
        ("27", "Use in practice, and next steps", ""),
    ]

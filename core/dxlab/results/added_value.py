"""What the other features add to a baseline, on the same folds."""

from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.metrics import contrasts
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.settings import Settings
from dxlab.models.registry import AUTO, BASELINE, INPUT_PARTS, VARIANT_SEPARATOR
from dxlab.plots.blocks import join_with_and
from dxlab.results.paired_comparison import PairedComparison
from dxlab.results.stratified_scores import choose_leading_confounder

# The larger model holds the baseline and pays for its extra features, so noise cannot favour it as it can one of two
# unrelated models. docs/accuracy.md has the measured error rates.
_TRAINING_VARIANCE = 1.0
_BASELINE_PROCEDURES = [f"{AUTO}{VARIANT_SEPARATOR}{variant}" for variant in (BASELINE, INPUT_PARTS[1])]
_MAX_NAMED = 10


def compare_with_baseline(
    held_out: CrossValidationResult, dataset: Dataset, settings: Settings, positive: int = 1
) -> PairedComparison | None:
    """The baseline is `settings.baseline` or, for images, the clinical columns. None if there is neither."""
    if not (baseline := next((name for name in _BASELINE_PROCEDURES if name in held_out.models), None)):
        return None
    titles = ("All predictors", "Baseline") if settings.baseline else ("With the images", "Clinical columns")
    return compare_models(held_out, dataset, settings, (AUTO, baseline), titles, positive)


def compare_models(
    held_out: CrossValidationResult,
    dataset: Dataset,
    settings: Settings,
    models: tuple[str, str],
    titles: tuple[str, str],
    positive: int,
) -> PairedComparison:
    held_out, strata = stratify_as_headline(held_out, dataset, settings)
    first, second = map(held_out.get_predictions, models)
    is_against_baseline = AUTO in models and bool(set(models) & set(_BASELINE_PROCEDURES))
    variance_factor = _TRAINING_VARIANCE if is_against_baseline else contrasts.TRAINING_VARIANCE
    return PairedComparison(first, second, titles, positive, variance_factor, strata)


def stratify_as_headline(
    held_out: CrossValidationResult, dataset: Dataset, settings: Settings
) -> tuple[CrossValidationResult, str]:
    """Return results whose AUCs lie within the headline's strata, so that a confounder cannot pass for a gain."""
    units = [f"held-out '{settings.split_by}'"] if settings.auc_within_folds else []
    confounder = choose_leading_confounder(held_out, dataset, settings)
    if confounder and not (held_out.strata is not None and confounder.strata.is_determined_by(held_out.strata)):
        held_out = held_out.stratify_by(confounder.strata.codes)
        units.append(confounder.strata.unit)
    return held_out, f"within each {' and '.join(units)}" if units else ""


def describe_baseline(dataset: Dataset, settings: Settings) -> str:
    names = [each.display_name for each in dataset.schema.features if each.name in settings.baseline]
    listed = names if len(names) <= _MAX_NAMED else [*names[: _MAX_NAMED - 1], f"{len(names) - _MAX_NAMED + 1:,} more"]
    return join_with_and(listed) or "the clinical columns"


def summarise_added_value(
    held_out: CrossValidationResult, dataset: Dataset, settings: Settings
) -> dict[str, Any] | None:
    if (comparison := compare_with_baseline(held_out, dataset, settings)) is None:
        return None
    scores = comparison.to_json()
    entry = {name.replace("second_", "baseline_").removeprefix("first_"): value for name, value in scores.items()}
    subject = "other features" if settings.baseline else "images"
    lead = f"The {subject} do not clearly add to"
    if comparison.differences["auc_difference"].low > 0:
        lead = f"The {subject} add to"
    verdict = f"{lead} {describe_baseline(dataset, settings)}: {comparison.describe_aucs()}."
    return {"verdict": verdict, "baseline": list(settings.baseline), **entry}

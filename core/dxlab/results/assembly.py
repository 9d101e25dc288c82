"""Assembly of an exportable `Model` from a study's final fits."""

from functools import lru_cache
from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.export.model import Model
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.metrics.scores import compute_all_scores, flatten_scores
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.export import ExportAdapter
from dxlab.modalities.adapters.inference import InferenceAdapter
from dxlab.modalities.adapters.reference import Reference
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.plan import FINAL
from dxlab.models.registry import AUTO
from dxlab.results.headline import describe_grouping, describe_strata, describe_stratified_auc, describe_test_estimate
from dxlab.results.stratified_scores import choose_leading_confounder, describe_adjustment, summarise_pooling
from dxlab.results.summary import count_mixed_patients, get_population_noun
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.files import read_json
from dxlab.utils.serialization import to_record

_MAX_MIXED_FRACTION = 0.25  # of the patients, with samples of several classes


def assemble_model(
    study: StoredStudy,
    name: str,
    held_out: CrossValidationResult,
    ensemble: EnsembleWeights,
    goal: Goal,
    *,
    is_export: bool = False,
) -> Model:
    """`is_export` also withholds the rare categories that a study of formats 1 to 3 was trained on."""
    scores = compute_all_scores(held_out.get_predictions(name), held_out.compute_decisions(name, goal))
    members = [
        study.settings.candidates[each] for each in sorted(ensemble.fractions, key=lambda n: -ensemble.fractions[n])
    ]
    about = {
        "target": study.dataset.target,
        "data": study.dataset.name,
        "samples": len(study.dataset),
        "patients": study.dataset.patient_count,
        "has_inferred_groups": study.dataset.has_inferred_groups,
        "has_patient_classes": _has_patient_classes(study.dataset),
        "class_titles": study.dataset.class_titles,
        "value_labels": study.dataset.value_labels,
        "counts": study.dataset.get_class_counts().tolist(),
        "calibration_fractions": held_out.compute_calibration_fractions(len(study.dataset.classes)),
        "validation": study.settings.describe_validation(),
        "cautions": _list_cautions(study),
        "recipe": to_record(members[0].recipe),
        "members": {each.name: each.recipe.describe_steps() for each in members},
        "tuned": {each.model: study.tuned_settings(each.model) for each in members if each.is_tuned},
        "scores": flatten_scores(scores),
        **_describe_evaluation(study, name, held_out, flatten_scores(scores)),
        "versions": study.description["versions"],
    }
    threshold, predictor = held_out.compute_final_threshold(ensemble, goal), study.load_predictor(FINAL, ensemble)
    training, predictor, privacy_entries = ExportAdapter.get(study.dataset.modality).redact_model(
        study.dataset,
        predictor,
        [each.recipe for each in members],
        is_row_free=study.settings.is_row_free,
        is_export=is_export,
    )
    about |= privacy_entries
    if "withheld" in about:
        about["headline"] = f"{about['withheld']} {about['headline']}".strip()
    if study.settings.test_set is not None:
        _remove_test_values(about, study.settings.test_set)
    reference = get_reference(training)
    rule_in = held_out.compute_final_rule_in_threshold(ensemble, goal)
    return Model(
        name, training.schema, training.classes, predictor, goal, threshold, about, reference, training, rule_in
    )


@lru_cache(maxsize=2)
def get_reference(dataset: Dataset) -> Reference | None:
    return InferenceAdapter.get(dataset.modality).build_reference(dataset)


def _remove_test_values(about: dict[str, Any], selector: str) -> None:
    """Keep only the column of COLUMN=VALUE, since the value may be a site or a name that few patients have."""
    column = selector.partition("=")[0]
    about["validation"] = about["validation"].replace(f"'{selector}'", f"by '{column}'")
    if "test_estimate" in about:
        about["test_estimate"] = about["test_estimate"] | {"test_set": column}


def _describe_evaluation(
    study: StoredStudy, name: str, held_out: CrossValidationResult, scores: dict[str, Any]
) -> dict[str, Any]:
    """Return this model's adjusted and test estimates, and the sentences that lead its card's scores."""
    own_held_out = study.read_held_out()
    assert own_held_out is not None
    parts = summarise_pooling(held_out, name, study.settings)
    if confounder := choose_leading_confounder(own_held_out, study.dataset, study.settings):
        parts["adjusted_estimate"] = describe_adjustment(held_out, name, confounder)
    # Only the study's own `auto` was tested, and not one that was refitted as another ensemble for export.
    if name == AUTO and held_out is own_held_out and study.store.test_estimate_path.exists():
        parts["test_estimate"] = read_json(study.store.test_estimate_path)
    summary = parts | {"estimate": scores, "new": get_population_noun(study.dataset)}
    sentences = [describe_stratified_auc(summary), describe_test_estimate(summary), describe_grouping(study.dataset)]
    if study.matched_mask is not None:
        parts["matched_samples"] = int(study.matched_mask.sum())
    return parts | {"headline": " ".join(filter(None, sentences)), "auc_strata": describe_strata(summary)}


def _list_cautions(study: StoredStudy) -> list[str]:
    """Return the model card's cautions, without patient identifiers."""
    open_findings = [
        f"{each.title}: {each.anonymous_message}" for each in study.dataset.findings if not each.is_handled
    ]
    return [
        *open_findings,
        f"Audit: {audit['verdict']}" if (audit := study.read_audit()) else "Its score had not been audited.",
    ]


def _has_patient_classes(dataset: Dataset) -> bool:
    """Without several samples of each patient, the data cannot show it."""
    if dataset.patient_count == len(dataset) or dataset.has_inferred_groups:
        return dataset.modality.has_patient_classes
    return count_mixed_patients(dataset) <= _MAX_MIXED_FRACTION * dataset.patient_count

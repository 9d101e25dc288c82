"""A study's summary at its saved goals and class names."""

from dataclasses import replace
from typing import Any

from dxlab.datasets.feature_labels import list_feature_labels
from dxlab.metrics.diagnostic_accuracy import compute_binary_statistics
from dxlab.metrics.scores import compute_decision_scores, flatten_scores
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.models.registry import AUTO
from dxlab.results.added_value import summarise_added_value
from dxlab.results.reserved_scores import compute_test_estimate
from dxlab.results.summary import can_pool_patients, compute_decisions, count_cells_by_donor, score_classes
from dxlab.storage.revision import Revision
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.serialization import from_record


def is_summary_current(summary: dict[str, Any], revision: Revision) -> bool:
    """A summary without `goals` is from an older dxlab, which always wrote it at the default goal."""
    has_same_titles = revision.class_titles in (None, tuple(summary.get("class_names", {}).values()))
    has_same_labels = revision.feature_labels in (None, tuple(summary.get("feature_labels", {}).items()))
    return has_same_titles and has_same_labels and _read_goals(summary) == dict(revision.goals)


def _read_goals(summary: dict[str, Any]) -> dict[str, Goal]:
    return {model: from_record(Goal, fields) for model, fields in summary.get("goals", {}).items()}


def update_summary(summary: dict[str, Any], study: StoredStudy, revision: Revision) -> dict[str, Any]:
    """Return `summary` with every part that depends on a goal or a class name computed for `revision`."""
    held_out = study.require_held_out()
    dataset = study.dataset
    if revision.class_titles is not None:
        dataset = replace(dataset, class_titles=revision.class_titles)
    default_goal = Goal.get_default(len(dataset.classes))
    goals = dict(revision.goals)
    previous_goals = _read_goals(summary)
    ensembles = study.read_ensembles()

    def update_row(row: dict[str, Any], *, by_patient: bool) -> dict[str, Any]:
        model = row["name"]
        goal = goals.get(model, default_goal)
        if goal != previous_goals.get(model, default_goal):
            row = row | flatten_scores(
                compute_decision_scores(*compute_decisions(held_out, dataset, model, goal, by_patient=by_patient))
            )
        elif "threshold" in row:
            return row
        # A model whose final fit failed has held-out scores but no ensemble weights.
        return row | {
            "threshold": held_out.compute_final_threshold(ensembles[model], goal) if model in ensembles else None
        }

    rows = [update_row(row, by_patient=False) for row in summary["models"]]
    auto_goal = goals.get(AUTO, default_goal)
    if len(dataset.classes) == 2:
        binary = held_out.get_predictions(AUTO)
        statistics = compute_binary_statistics(binary, held_out.compute_decisions(AUTO, auto_goal))
        rows[0] = rows[0] | flatten_scores(statistics)
    updated = summary | {
        "estimate": rows[0],
        "models": rows,
        "by_patient": rows,
        "baseline": summary["baseline"] | {"class": dataset.get_class_counts().idxmax()},
        "goals": revision.serialize_goals(),
        "class_names": dict(zip(dataset.classes, dataset.class_titles, strict=True)),
        "feature_labels": list_feature_labels(dataset),
        "by_class": score_classes(
            held_out.get_predictions(AUTO), held_out.compute_decisions(AUTO, auto_goal), dataset.class_titles
        ),
    }
    if added_value := summarise_added_value(held_out, dataset, study.settings):
        updated["added_value"] = added_value
    if can_pool_patients(dataset):
        updated["by_patient"] = [update_row(row, by_patient=True) for row in summary["by_patient"]]
    if ReportingAdapter.get(dataset.modality).has_donor_counts(dataset):
        updated["by_donor"] = count_cells_by_donor(held_out, dataset, AUTO, auto_goal).to_dict("records")
    if study.settings.test_set is not None:
        adjusted = summary.get("adjusted_estimate")
        updated["test_estimate"] = compute_test_estimate(study, auto_goal, rows[0]["threshold"], adjusted)
    return updated

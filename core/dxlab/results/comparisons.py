"""Held-out gains of the grid, feature selection and hyperparameter tuning: parts of `summary.json`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from dxlab.metrics.calibration import EnsembleWeights
from dxlab.metrics.contrasts import Contrasts
from dxlab.metrics.scores import flatten_scores, read_estimate
from dxlab.model_selection.candidates import build_grid_candidates
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.plan import FINAL
from dxlab.models.pipeline import FittedPipeline
from dxlab.models.registry import AUTO, BEST, TUNED, VARIANT_SEPARATOR, format_selection_variant
from dxlab.results.added_value import compare_models
from dxlab.results.label_review import summarise_corrections
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.errors import format_count

VERDICT_PARTS = (
    "grid",
    "selection",
    "clinical",
    "added_value",
    "corrections",
    "tuning",
)  # each has a `verdict` sentence
_NEGLIGIBLE_GAIN = 0.01  # of AUC
_MAX_NAMED_FEATURES = 8

Rows = Mapping[str, Mapping[str, Any]]


def summarise_comparisons(
    study: StoredStudy, held_out: CrossValidationResult, models: list[dict], ensembles: Mapping[str, EnsembleWeights]
) -> dict[str, Any]:
    """Return those of `VERDICT_PARTS` that apply, but `added_value`, which follows the features' labels."""
    settings, rows = study.settings, {row["name"]: row for row in models if row["name"] in ensembles}
    corrections = summarise_corrections(study.dataset, held_out, models[0]["auc"])
    if not (settings.grid or settings.selection_sizes or settings.spaces or settings.procedures.joins or corrections):
        return {}
    contrasts = Contrasts({name: held_out.get_predictions(name) for name in rows})
    parts = {
        "grid": settings.grid and BEST in rows and _summarise_grid(study, rows, contrasts, ensembles[BEST]),
        "selection": settings.selection_sizes and _summarise_selection(study, held_out, rows, contrasts),
        "clinical": _summarise_clinical(study, held_out, rows),
        "corrections": corrections,
        "tuning": settings.spaces and _summarise_tuning(study, rows, contrasts),
    }
    return {name: part for name, part in parts.items() if part}


def list_verdicts(summary: Mapping[str, Any]) -> list[str]:
    parts = [part for part in VERDICT_PARTS if part != "added_value" or "clinical" not in summary]  # which says it too
    return [summary[part]["verdict"] for part in parts if part in summary]


def _get_auc(row: Mapping[str, Any]) -> dict[str, float]:
    return {name: row[name] for name in ("auc", "auc_low", "auc_high")}


def _format_gain(row: Mapping[str, Any]) -> str:
    return "{gain:+.3f}, 95% confidence interval {gain_low:+.3f} to {gain_high:+.3f}".format(**row)


def _summarise_grid(study: StoredStudy, rows: Rows, contrasts: Contrasts, best: EnsembleWeights) -> dict[str, Any]:
    configurations = {
        key: candidate.name
        for key, candidate in build_grid_candidates(study.settings).items()
        if candidate.name in rows
    }
    toggles: list[dict[str, Any]] = []
    for step in study.settings.recipe.get_grid_toggles():
        without = {
            key: (key[0], tuple(each for each in key[1] if each != step)) for key in configurations if step in key[1]
        }
        if pairs := [(configurations[on], configurations[off]) for on, off in without.items() if off in configurations]:
            toggles.append({"step": step, **flatten_scores({"gain": contrasts.estimate_difference(pairs)})})
    effects = [
        f"{toggle['step']} {'helps' if toggle['gain'] > 0 else 'hurts'} ({toggle['gain']:+.3f})"
        for toggle in toggles
        if toggle["gain_low"] * toggle["gain_high"] > 0
    ]
    effect_summary = "No toggle clearly changes the AUC"
    if effects:
        remainder = "; the rest make no clear difference" if len(effects) < len(toggles) else ""
        effect_summary = f"On average, {' and '.join(effects)}{remainder}"
    top = rows[next(iter(best.weights))]
    verdict = (
        f"{effect_summary}. The best configuration, {top['title']}, shows an AUC of {top['auc']:.2f}, partly by "
        f"chance: taking the best configuration scores {rows[BEST]['auc']:.2f} on new patients."
    )
    return {"verdict": verdict, "toggles": toggles, "best_cell": top["name"], "nested": _get_auc(rows[BEST])}


def _summarise_clinical(study: StoredStudy, held_out: CrossValidationResult, rows: Rows) -> dict[str, Any] | None:
    names = study.settings.procedures.joins.get(AUTO, ())
    if not names or not rows.keys() >= set(names):
        return None
    # As in `added_value`, so that the gain over the clinical columns has one interval.
    pairs = [compare_models(held_out, study.dataset, study.settings, (AUTO, name), ("", ""), 1) for name in names]
    images, clinical = (
        flatten_scores({"auc": read_estimate(each.to_json(), "second_auc"), "gain": each.differences["auc_difference"]})
        for each in pairs
    )
    verdict = (
        f"The images and the clinical columns together score an AUC of {pairs[0].to_json()['first_auc']:.2f}, against "
        f"{images['auc']:.2f} for the images alone ({_format_gain(images)}) and {clinical['auc']:.2f} for the "
        f"clinical columns alone ({_format_gain(clinical)})."
    )
    return {"verdict": verdict, "images": images, "clinical": clinical}


def _summarise_selection(
    study: StoredStudy, held_out: CrossValidationResult, rows: Rows, contrasts: Contrasts
) -> dict[str, Any] | None:
    names, full_model = study.dataset.schema.names, f"{AUTO}{VARIANT_SEPARATOR}{format_selection_variant(0)}"
    if full_model not in rows:
        return None
    curve: list[dict[str, Any]] = []
    for size in study.settings.selection_sizes:
        if (row := f"{AUTO}{VARIANT_SEPARATOR}{format_selection_variant(size)}") in rows:
            member = next(
                name
                for name in rows
                if name.endswith(VARIANT_SEPARATOR + format_selection_variant(size)) and name != row
            )
            fold_counts = Counter(column for fold in held_out.folds for column in fold.selected[member])
            final = FittedPipeline.from_file(study.store.get_fit_path(FINAL, member)).steps.columns
            curve.append(
                {
                    "inputs": size,
                    "model": row,
                    **_get_auc(rows[row]),
                    **flatten_scores({"gain": contrasts.estimate_difference([(row, full_model)])}),
                    "chosen": [names[column] for column in sorted(final, key=lambda column: -fold_counts[column])],
                    "share_of_folds": {
                        names[column]: count / len(held_out.folds) for column, count in fold_counts.most_common()
                    },
                }
            )
    full_point = {"inputs": len(names), "model": full_model, **_get_auc(rows[full_model])}
    enough = next((point for point in curve if point["gain"] >= -_NEGLIGIBLE_GAIN), None)
    verdict = f"No smaller set scores as well as all {len(names):,} features, whose AUC is {full_point['auc']:.2f}."
    if enough:
        name_list = f": {', '.join(enough['chosen'])}" if enough["inputs"] <= _MAX_NAMED_FEATURES else ""
        verdict = (
            f"{format_count(enough['inputs'], 'feature')} may be enough{name_list}. "
            "Choosing that many scores an AUC of "
            f"{enough['auc']:.2f}, against {full_point['auc']:.2f} for all {len(names):,} ({_format_gain(enough)})."
        )
    return {"verdict": verdict, "enough": enough and enough["inputs"], "curve": [*curve, full_point]}


def _summarise_tuning(study: StoredStudy, rows: Rows, contrasts: Contrasts) -> dict[str, Any] | None:
    models = []
    for model in study.settings.spaces:
        trials, tuned = study.searches.read_trials(FINAL, model), f"{model}{VARIANT_SEPARATOR}{TUNED}"
        if trials and tuned in rows and model in rows:
            models.append(
                {
                    "model": model,
                    "trials": len(trials),
                    "settings": study.tuned_settings(model),
                    "search_loss": float(trials.losses.min()),
                    "search_auc": float(trials.aucs[trials.best]),
                    **_get_auc(rows[tuned]),
                    "untuned_auc": rows[model]["auc"],
                    **flatten_scores({"gain": contrasts.estimate_difference([(tuned, model)])}),
                }
            )
            models[-1]["verdict"] = _describe_tuning(study.get_model_title(model), models[-1])
    if len(models) < 2:
        return {"verdict": models[0]["verdict"], "models": models} if models else None
    helped = [study.get_model_title(each["model"]) for each in models if each["gain_low"] > 0]
    verdict = f"Tuning clearly helped {', '.join(helped)}, of the {len(models)} models tuned."
    return {
        "verdict": verdict if helped else f"Tuning clearly helped none of the {len(models)} models.",
        "models": models,
    }


def _describe_tuning(title: str, row: Mapping[str, Any]) -> str:
    outcome = (
        "helped"
        if row["gain_low"] > 0
        else "did not help"
        if row["gain"] < _NEGLIGIBLE_GAIN
        else "did not clearly help"
    )
    return (
        f"Tuning {outcome} {title}: on new patients it scores an AUC of {row['auc']:.2f} tuned and "
        f"{row['untuned_auc']:.2f} untuned ({_format_gain(row)}). "
        f"The search's own best, {row['search_auc']:.2f}, is no estimate."
    )

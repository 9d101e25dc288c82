"""dxlab train"""

import json
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dxlab.execution.executor import get_shared_pool
from dxlab.utils.errors import InputError, format_count, prefix_errors

if TYPE_CHECKING:
    from dxlab.datasets.dataset import Dataset
    from dxlab.model_selection.search.budget import Search
    from dxlab.model_selection.settings import Settings
    from dxlab.services.study import Study

_MIN_REPORTED_SECONDS = 5
_MAX_PRINTED_ROWS = 25  # rows of the leaderboard


def run(options: Namespace) -> None:
    # The workers load their libraries while this process loads its own and reads the data.
    if not options.scheduler:
        get_shared_pool().warm_up("sklearn.linear_model", "dxlab.services.training.runner")
    from dxlab.cli.commands.shared import print_note, read_data
    from dxlab.datasets.class_names import apply_class_names
    from dxlab.datasets.feature_labels import apply_feature_labels
    from dxlab.model_selection.settings import design_study
    from dxlab.models.neural.weights import ensure_weights
    from dxlab.services.loading import correct_dataset, parse_grouping
    from dxlab.services.study import Study
    from dxlab.storage.directories import require_unused_directory

    require_unused_directory(Path(options.out))
    labelled = read_data(options)
    names = (
        "folds",
        "repeats",
        "seed",
        "split_by",
        "holdout",
        "epochs",
        "grid",
        "select_curve",
        "adjust_for",
        "test_set",
        "baseline",
    )
    settings: dict[str, Any] = {name: getattr(options, name) for name in names} | {
        "architecture": _parse_architecture(options.architecture),
        "may_fetch_weights": options.weights is not None,
    }
    models = options.models or ("cell_study" if options.preset else None)
    with prefix_errors(options.data):
        dataset = labelled.to_dataset(parse_grouping(options.positive, options.merge, options.drop))
        dataset = apply_class_names(dataset, options.class_names)
        dataset = apply_feature_labels(dataset, options.feature_label)
    dataset = correct_dataset(dataset, options.corrections, labelled)
    with prefix_errors(options.data):
        design = design_study(
            dataset, recipe=_build_recipe(options, dataset), models=models, tune=_build_search(options), **settings
        )
    ensure_weights(design.settings.pretrained, options.weights)
    for finding in design.dataset.findings:
        print_note(f"[{finding.code}] {finding.message}")
    print_cost_estimate(design.dataset, design.settings, options.scheduler)
    run_study(Study.from_design(design, options.out), options.scheduler)


def _build_recipe(options: Namespace, dataset: "Dataset") -> Any:
    """Build the default preprocessor of `dataset`, or another of its kind that has all the steps in `options`."""
    from dxlab.modalities.adapters.reporting import ReportingAdapter
    from dxlab.modalities.cell.recipe import CellRecipe
    from dxlab.modalities.recipes import RECIPES
    from dxlab.model_selection.settings import get_default_recipe_type

    steps = {field.name: getattr(options, field.name, None) for recipe in RECIPES.values() for field in fields(recipe)}
    given = {name: value for name, value in steps.items() if value is not None}
    if options.activity:
        given.setdefault("filter", True)
    named = "cells" if options.preset else options.recipe
    recipes = [RECIPES[named]] if named else [get_default_recipe_type(dataset), *RECIPES.values()]
    unknown_steps = {}
    for recipe in (each for each in recipes if each.kind == dataset.kind):
        own = {field.name for field in fields(recipe)}
        unknown_steps[recipe] = ReportingAdapter.get(dataset.modality).list_unknown_steps(given, own)
        if not unknown_steps[recipe]:
            return (CellRecipe.cellsearch if options.preset else recipe)(**{n: given[n] for n in given.keys() & own})
    step = next(iter(unknown_steps.values()), ["preset" if options.preset else "recipe"])[0]
    raise InputError(f"--{step.replace('_', '-')} is no step for this kind of data. Leave it out.")


def _parse_architecture(text: str | None) -> Any:
    from dxlab.models.neural.architecture import Architecture
    from dxlab.utils.files import with_tuples

    try:
        return Architecture(**with_tuples(json.loads(text))) if text else None
    except (TypeError, AttributeError, json.JSONDecodeError) as error:
        raise InputError(
            f"--architecture takes the fields of dxlab.Architecture as a JSON object ({error})."
        ) from error


def _build_search(options: Namespace) -> "Search | None":
    from dxlab.model_selection.search.budget import Search

    if options.tune is None and options.tune_minutes is None and not options.range and not options.search:
        return None
    ranges: dict[str, dict[str, list[str]]] = {}
    for model, setting, values in options.range:
        ranges.setdefault(model, {})[setting] = values
    return Search(trials=options.tune, minutes=options.tune_minutes, method=options.search or "tpe", ranges=ranges)


def print_cost_estimate(dataset: "Dataset", settings: "Settings", scheduler: str | None) -> None:
    """Print a long study's estimated time and memory. Raises `InputError` if it would exceed the memory."""
    from tqdm import tqdm

    from dxlab.cli.commands.shared import print_note
    from dxlab.services.training.job import estimate_study_cost

    cost = estimate_study_cost(dataset, settings, scheduler)
    if cost.seconds > _MIN_REPORTED_SECONDS:
        where = format_count(cost.workers, "worker") + (" without a GPU" if settings.architectures else "")
        time = tqdm.format_interval(cost.seconds)
        print_note(f"Expect roughly {time} on {where}, and about {cost.describe_memory()} of memory.")


def run_study(study: "Study", scheduler: str | None, without: Sequence[str] = ()) -> None:
    """Run the study behind a progress bar, and print its results."""
    from dxlab.cli.commands.shared import print_note, show_progress_bar
    from dxlab.results.headline import build_headline
    from dxlab.services.training.job import TrainingJob
    from dxlab.utils.faults import MachineFault

    job = TrainingJob(study, scheduler=scheduler, without=without)
    try:
        with show_progress_bar("Training") as show:
            job.run(show)
    except MachineFault as fault:
        blocking_model = study.status.blocking_model if len(study.settings.models) > 1 else ""
        alternative = f", or add `--without {blocking_model}` to leave that model out" if blocking_model else ""
        raise InputError(f"{fault} Run `dxlab resume {shlex.quote(str(study.folder))}`{alternative}.") from fault
    if study.status.state != "done":
        raise InputError("The study was cancelled from the dashboard. `dxlab resume` finishes it.")
    for note in study.summary["notes"]:
        print_note(note)
    for name, reason in study.summary["failures"].items():
        print_note(f"{study.get_model_title(name)} failed and is left out. {reason}")
    print(_format_results(study))
    print(f"\n{build_headline(study.summary)}\nSaved in {study.folder}")


def _format_results(study: "Study") -> str:
    import pandas as pd

    from dxlab.results.headline import describe_leaderboard_auc

    summary, scores = study.summary, ["auc", "auc_low", "auc_high", "sensitivity", "specificity"]
    thresholds = ["threshold"] if summary["estimate"].get("threshold") is not None else []
    tables = [study.leaderboard[[*scores, "accuracy", *thresholds, "seconds"]].head(_MAX_PRINTED_ROWS)]
    if len(summary["classes"]) > 2:
        tables.append(pd.DataFrame(summary["by_class"]).set_index("class")[[*scores, "ppv"]])
    if "parameters" in study.leaderboard:
        networks = study.leaderboard[["parameters", "seconds_per_epoch"]].dropna(how="all")
        tables.append(networks.astype({"parameters": int}))
    if "by_donor" in summary:
        tables.append(pd.DataFrame(summary["by_donor"]).set_index("donor").head(_MAX_PRINTED_ROWS))
    if "grid" in summary:
        tables.append(
            pd.DataFrame(summary["grid"]["toggles"], columns=["step", "gain", "gain_low", "gain_high"]).set_index(
                "step"
            )
        )
    if "selection" in summary:
        tables.append(pd.DataFrame(summary["selection"]["curve"]).set_index("model")[["inputs", *scores[:3]]])
    verdicts = [
        summary[part]["verdict"]
        for part in ("grid", "selection", "clinical", "corrections", "added_value")
        if part in summary
    ]
    verdicts += [each["verdict"] for each in summary.get("tuning", {}).get("models", [])]
    printed_tables = [table.rename_axis(None).to_string(float_format="{:.3f}".format) for table in tables]
    parts = [describe_leaderboard_auc(summary), *printed_tables, *_format_strata(study), *verdicts]
    return "\n\n".join(filter(None, parts))


def _format_strata(study: "Study") -> list[str]:
    from dxlab.model_selection.folds import MAX_FOLDS
    from dxlab.results.headline import describe_single_class_strata
    from dxlab.results.strata_tables import build_strata_table, list_breakdowns

    parts = []
    for breakdown in list_breakdowns(study.summary):
        table = build_strata_table(breakdown.rows, study.dataset.class_titles)
        lines = [breakdown.title, table.to_string(index=False, max_rows=MAX_FOLDS)]
        parts.append("\n".join(filter(None, [*lines, describe_single_class_strata(breakdown.rows)])))
    return parts

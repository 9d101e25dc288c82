"""A study's default name, and what tells it from other studies."""

import re
from collections.abc import Sequence

from dxlab.datasets.dataset import Dataset
from dxlab.grouping.folds import DEFAULT_FOLDS
from dxlab.model_selection.design_rules import get_design_rules, get_recipe_type
from dxlab.model_selection.network_budget import find_requested_epochs
from dxlab.model_selection.settings import Settings, find_requested_repeats
from dxlab.models.registry import get_model_title
from dxlab.utils.errors import format_count
from dxlab.utils.value_text import as_names

MAX_NAME_LENGTH = 120
_MAX_LISTED = 2


def generate_study_name(dataset: Dataset, settings: Settings) -> str:
    """Return the data and its task, then each choice that is not the default."""
    task = dataset.class_titles[1] if len(dataset.classes) == 2 else f"{len(dataset.classes)} classes"
    parts = [f"{dataset.name}: {task}", *_describe_loading(dataset), *_describe_settings(dataset, settings)]
    name = " · ".join(filter(None, parts))
    return name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 1]}…"


def _list_briefly(names: Sequence[str], noun: str) -> str:
    return " and ".join(names) if len(names) <= _MAX_LISTED else format_count(len(names), noun)


def _describe_loading(dataset: Dataset) -> list[str | None]:
    origin = dataset.origin
    # Only the columns of a filter, since the name heads the report and a value may identify a patient.
    conditions = [each for option in ("include", "exclude") for each in origin.get(option) or ()]
    filtered = list(dict.fromkeys(each.partition("=")[0] for each in conditions))
    features, ignored = (list(as_names(origin.get(option))) for option in ("features", "ignore"))
    # The patient's id and what a check left out were not the user's choice.
    automatic = {each.subject for each in dataset.findings} | {
        dataset.patient_grouping and dataset.patient_grouping.source
    }
    ignored = [name for name in ignored if name not in automatic]
    return [
        f"from {_list_briefly(features, 'feature')}" if features else None,
        f"without {_list_briefly(ignored, 'column')}" if ignored else None,
        f"filtered by {_list_briefly(filtered, 'column')}" if filtered else None,
    ]


def _describe_settings(dataset: Dataset, settings: Settings) -> list[str | None]:
    recipe = settings.recipe
    default_recipe = get_recipe_type(dataset.modality)()
    defaults = get_design_rules(recipe).choose_default_models(dataset, recipe, may_fetch_weights=False)
    titles = [get_model_title(name, recipe.kind) for name in settings.models]
    is_random = settings.split_by is None and not settings.holdout
    repeats = find_requested_repeats(dataset, settings)
    epochs = find_requested_epochs(dataset, settings)
    steps, default_steps = (
        each.describe_steps().split(", ") for each in (recipe, default_recipe.resolve_defaults(dataset))
    )
    changed = [step for step in steps if step not in default_steps]
    # A step with another number, such as a size, replaces the default's and needs no "no".
    stems = {re.sub(r"\d+", "", step) for step in steps}
    changed += [f"no {step}" for step in default_steps if re.sub(r"\d+", "", step) not in stems]
    return [
        _list_briefly(titles, "model") if set(settings.models) != set(defaults) else None,
        *settings.list_extras(),
        ", ".join(changed),
        f"{settings.folds} folds" if is_random and settings.folds != DEFAULT_FOLDS else None,
        format_count(repeats, "repeat") if repeats else None,
        format_count(epochs, "epoch") if epochs else None,
        "one split" if settings.holdout else None,
        settings.split_by and f"folds by {settings.split_by}",
        settings.adjust_for and f"adjusted for {settings.adjust_for}",
        settings.test_set and "with a test set",
        f"seed {settings.seed}" if settings.seed else None,
        "corrected labels" if dataset.corrected_labels is not None else None,
    ]

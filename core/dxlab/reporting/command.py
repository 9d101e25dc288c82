"""The command that repeats a study."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict, fields
from typing import Any

from dxlab.datasets.class_names import format_class_names
from dxlab.datasets.feature_labels import list_feature_labels
from dxlab.datasets.modality import get_modality
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.model_selection.network_budget import resolve_architectures
from dxlab.model_selection.settings import Settings, get_default_recipe_type
from dxlab.models.registry import CUSTOM, DEFAULT_MODELS, get_estimator
from dxlab.results.scored_study import ScoredStudy


def build_command(study: ScoredStudy) -> str:
    """Return the `dxlab train` command. It names the data without a directory, so it runs in the data's parent."""
    dataset = study.dataset
    origin = dataset.origin or ReportingAdapter.get(dataset.modality).get_default_origin(dataset)
    origin = origin | {"class_names": format_class_names(dataset)}
    options = [
        *_iter_data_options(origin),
        *(("feature_label", f"{name}={text}") for name, text in list_feature_labels(dataset).items()),
        *_iter_recipe_options(study),
        *_iter_training_options(study, study.settings),
        ("out", "repeated"),
    ]
    words = [word for name, value in options for word in _format_option(name.replace("_", "-"), value)]
    return shlex.join(["dxlab", "train", f"./{dataset.name}" if dataset.name.startswith("-") else dataset.name, *words])


def _format_option(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    if isinstance(value, tuple):
        return [f"--{name}", *map(str, value)]
    return [f"--{name}={value}"] if str(value).startswith("-") else [f"--{name}", str(value)]


def _iter_data_options(origin: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in origin.items():
        if name in ("ignore", "keep", "include", "exclude", "drop", "missing", "as_number", "as_category"):
            yield from ((name, each) for each in value)
        elif name == "merge":
            yield from ((name, ",".join(each)) for each in value)
        elif value or value == 0:
            yield name, ",".join(value) if name == "positive" else value


def _iter_recipe_options(study: ScoredStudy) -> Iterator[tuple[str, Any]]:
    """Yield the preprocessing options that differ from the default, and those whose default depends on the data."""
    recipe = study.settings.recipe
    if type(recipe) is not get_default_recipe_type(study.dataset):
        yield "recipe", recipe.tag
    adapter = ReportingAdapter.get(get_modality(recipe.tag))
    for field in fields(recipe):
        if (value := adapter.format_recipe_option(recipe, field.name, study.dataset)) is not None:
            yield field.name, value


def _iter_training_options(study: ScoredStudy, settings: Settings) -> Iterator[tuple[str, Any]]:
    # For images, the default models depend on the weights that the workspace holds.
    if settings.grid or settings.recipe.kind == "images" or settings.models != DEFAULT_MODELS[settings.recipe.tag]:
        yield "models", ",".join(settings.models)
    defaults = resolve_architectures(study.dataset, settings.recipe, settings.models, None, None)
    if changed := [
        shape.epochs for name, shape in settings.networks.items() if name != CUSTOM and shape != defaults[name]
    ]:
        yield "epochs", changed[0]
    if (custom := settings.networks.get(CUSTOM)) and custom != defaults[CUSTOM]:
        default = asdict(type(custom)(frames=custom.frames))
        yield (
            "architecture",
            json.dumps({name: value for name, value in asdict(custom).items() if value != default[name]}),
        )
    if settings.pretrained:
        yield "weights", "download"
    if settings.holdout:
        yield "holdout", True
    elif settings.split_by is not None:
        yield "split_by", settings.split_by
    else:
        yield from {"folds": settings.folds, "repeats": settings.repeats}.items()
    for name in ("adjust_for", "test_set"):
        if (value := getattr(settings, name)) is not None:
            yield name, value
    yield from (("baseline", name) for name in settings.baseline)
    yield "seed", settings.seed
    if settings.grid:
        yield "grid", True
    if settings.selection_sizes:
        yield "select_curve", True
    if settings.search:
        yield from {"tune": max(study.searches.read_final_counts().values()), "search": settings.search.method}.items()
        for model, space in settings.spaces.items():
            for name, each in space.items():
                if each != (get_estimator(model, settings.recipe.kind).space or {}).get(name):
                    yield "range", f"{model}.{name}={':'.join(map(str, each.choices or (each.low, each.high)))}"

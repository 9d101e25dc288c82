"""Every model that dxlab can train. A new model is one module in `models.classical` or `models.networks`."""

import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from dxlab.datasets.modality import Modality, list_modalities
from dxlab.models import classical, external, networks
from dxlab.models.estimator import PALETTE, Estimator, get_palette_colour
from dxlab.models.neural.backbone_specs import DEFAULT_BACKBONE
from dxlab.utils.errors import InputError, format_count, format_list

AUTO = "auto"
CUSTOM = "blocks"  # the network whose architecture the user gives
BEST = "best"  # the procedure that selects the best configuration of the preprocessing grid
VARIANT_SEPARATOR = "@"  # precedes a grid configuration, a feature count, or `TUNED`
TUNED = "tuned"
BASELINE = "baseline"  # the variant that takes only the baseline features
INPUT_PARTS = ("images", "clinical")  # the variants of `auto` for images with clinical columns
FOURIER = "fourier"  # replaces, in `auto`, the models that store training rows
DEFAULT_FROZEN_MODEL = f"{DEFAULT_BACKBONE}_frozen"  # joins the defaults for images once its weights are available

GRID_MODELS = ("linear", "logistic", "tree", "forest", "svm", "knn", "xgboost", "lightgbm", "catboost")
_DISPLAY_ORDER = (*GRID_MODELS, "additive", "oblique", "gp", FOURIER)  # any other classical model follows
_PALETTE_OFFSETS = {"asymmetry": 5, "intensity": 0, "clinical": 8}  # by the features that a classical model receives


def _import_estimators(package: ModuleType) -> list[tuple[str, Estimator]]:
    """Import every module of `package`, which also registers the tags of its fitted models."""
    modules = [import_module(info.name) for info in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")]
    return [entry for module in modules for entry in getattr(module, "ESTIMATORS", {}).items()]


def _index_estimators(entries: Sequence[tuple[str, Estimator]]) -> dict[str, Estimator]:
    """Raises `ValueError` for a name that is duplicated, or that `choose_models` could not select."""
    estimators: dict[str, Estimator] = {}
    for name, estimator in entries:
        if name in estimators or name in (AUTO, BEST) or not name.isidentifier() or name != name.lower():
            raise ValueError(f"A key of `ESTIMATORS` must be an unused lower-case identifier; received '{name}'.")
        estimators[name] = estimator
    return estimators


def _adapt_to_view(estimator: Estimator, view: str) -> Estimator:
    colour = estimator.colour
    if colour in PALETTE:
        colour = get_palette_colour(PALETTE.index(colour) + _PALETTE_OFFSETS.get(view, 0))
    # The prior weights were chosen for tables.
    return replace(estimator, title=f"{estimator.title}, {view}", colour=colour, view=view, prior_weight=1.0)


_CLASSICAL = sorted(_import_estimators(classical), key=lambda entry: (*_DISPLAY_ORDER, entry[0]).index(entry[0]))
_FOR_IMAGES = [(name, each) for name, each in _CLASSICAL if not each.is_printable]
_NETWORKS = _import_estimators(networks)
MODELS = _index_estimators([*_CLASSICAL, *((name, each) for name, each in _NETWORKS if each.view != "image")])
IMAGE_MODELS = _index_estimators(
    [
        *((name, each) for name, each in _NETWORKS if each.view == "image"),
        *((name, _adapt_to_view(each, "pixels")) for name, each in _FOR_IMAGES),
        *((f"{name}_{view}", _adapt_to_view(each, view)) for view in _PALETTE_OFFSETS for name, each in _FOR_IMAGES),
    ]
)
# By kind of data. Any other kind gets the models of a feature matrix.
REGISTRIES = defaultdict(lambda: MODELS, table=MODELS, images=IMAGE_MODELS)


class _DefaultModels(dict[str, tuple[str, ...]]):
    """By modality name: its `default_models`, or else every classical model."""

    def __missing__(self, name: str) -> tuple[str, ...]:
        modality = list_modalities().get(name, Modality)
        return modality.default_models or tuple(dict(_CLASSICAL))


DEFAULT_MODELS = _DefaultModels()


def get_estimator(name: str, kind: str) -> Estimator:
    if name.startswith(external.PREFIX):
        return external.build_external_estimator(name)
    return REGISTRIES[kind][name.partition(VARIANT_SEPARATOR)[0]]


def find_row_free_substitute(name: str, kind: str) -> str | None:
    """Return the row-free model on the same features, if the model `name` keeps training rows."""
    if not get_estimator(name, kind).stores_training_rows:
        return None
    view = get_estimator(name, kind).view
    return f"{FOURIER}_{view}" if view in _PALETTE_OFFSETS else FOURIER


def format_selection_variant(feature_count: int) -> str:
    return f"top{feature_count}" if feature_count else "all"


def is_procedure(name: str) -> bool:
    return name.partition(VARIANT_SEPARATOR)[0] in (AUTO, BEST)


def get_model_title(name: str, kind: str) -> str:
    if name in (AUTO, BEST):
        return "auto (ensemble)" if name == AUTO else "Best configuration"
    model, _, variant = name.partition(VARIANT_SEPARATOR)
    label = {"all": "all features", "none": "no toggle"}.get(variant, variant.replace("+", ", "))
    if variant.startswith("top"):
        label = format_count(int(variant.removeprefix("top")), "feature")
    if model == AUTO and variant in INPUT_PARTS:
        label = f"{variant} only"
    title = AUTO if model == AUTO else get_estimator(name, kind).title
    return f"{title} ({label})" if variant else title


def choose_models(names: str | Sequence[str] | None, kind: str, defaults: Sequence[str] = ()) -> tuple[str, ...]:
    """Return `names` in registry order, or for None or `auto` the `defaults`, which are those of `kind` if empty.

    Raises `InputError` for an unknown name.
    """
    names = [AUTO] if names is None else names.split(",") if isinstance(names, str) else names
    requested = {name.strip().lower() for name in names} - {""}
    unknown = sorted(requested - {AUTO, *REGISTRIES[kind]})
    if unknown or not requested:
        problem = f"There is no model {format_list(unknown)} for this data" if unknown else "No model is chosen"
        raise InputError(f"{problem}. Choose among {format_list(REGISTRIES[kind], 80)}.")
    if requested == {AUTO}:
        return tuple(defaults) or DEFAULT_MODELS[kind]
    return tuple(name for name in REGISTRIES[kind] if name in requested)

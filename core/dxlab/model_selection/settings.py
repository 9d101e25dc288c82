"""The settings that, with the dataset, determine a study's result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from dxlab.datasets.corrections import FILE_NAME, apply_corrections, list_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.flow import extend_flow
from dxlab.datasets.modality import get_modality
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.grouping.folds import DEFAULT_FOLDS
from dxlab.model_selection.candidates import CandidateSettings, iter_grid_recipes, list_selection_sizes
from dxlab.model_selection.confounder_options import apply_confounder_options, has_mixed_fold, require_matchable
from dxlab.model_selection.design_rules import HOLDOUT_ERROR, DesignRules, get_design_rules, get_recipe_type
from dxlab.model_selection.folds import assign_folds_by_value, assign_random_folds, require_enough_patients
from dxlab.model_selection.network_budget import resolve_architectures
from dxlab.model_selection.reserved_set import reserve_test_set
from dxlab.model_selection.search.budget import Search
from dxlab.models.neural.architecture import Architecture
from dxlab.models.registry import CUSTOM, choose_models, get_estimator
from dxlab.models.spaces import Range, Space
from dxlab.utils.errors import InputError, format_count, format_list, require_range
from dxlab.utils.serialization import Key, from_record, to_record
from dxlab.utils.value_text import split_column_names

HOLDOUT_FOLDS = 10


@dataclass(frozen=True)
class Settings(CandidateSettings):
    recipe: Annotated[Preprocessor, Key("recipe")]
    models: Annotated[tuple[str, ...], Key("models")]
    folds: Annotated[int, Key("folds")]
    repeats: Annotated[int, Key("repeats")]
    seed: Annotated[int, Key("seed")]
    split_by: Annotated[str | None, Key("split_by")]
    # in full, so that a later release's presets cannot change this study
    networks: Annotated[dict[str, Architecture], Key("networks")]
    grid: Annotated[bool, Key("grid")]
    selection_sizes: Annotated[tuple[int, ...], Key("selection_sizes")]  # the feature counts to compare
    search: Annotated[Search | None, Key("search")]
    spaces: Annotated[dict[str, Space], Key("spaces")]  # by tuned model, and in full too
    holdout: Annotated[bool, Key("holdout", since=2)] = False  # one split of 80, 10 and 10 per cent
    # the confounder that every training set is matched on
    adjust_for: Annotated[str | None, Key("adjust_for", since=4)] = None
    test_set: Annotated[str | None, Key("test_set", since=4)] = None  # COLUMN=V1,V2
    # with `split_by`, unless every fold has one class
    auc_within_folds: Annotated[bool, Key("auc_within_folds", since=4)] = False
    # whether `auto` leaves out the models that keep training rows; not before format 4
    is_row_free: Annotated[bool, Key("is_row_free", since=4)] = False
    # the features that are also fitted alone, and their indices
    baseline: Annotated[tuple[str, ...], Key("baseline", since=5)] = ()
    baseline_columns: Annotated[tuple[int, ...], Key("baseline_columns", since=5)] = ()
    # the names of the user's scikit-learn classifiers, which have held-out scores and no saved fit
    external_models: Annotated[tuple[str, ...], Key("external_models", since=6)] = ()

    @property
    def uses_supplied_masks(self) -> bool:
        return bool(self.recipe.own_masks)

    @property
    def tested_folds(self) -> int:
        return 1 if self.holdout else self.folds * self.repeats

    @cached_property
    def architectures(self) -> dict[str, Architecture]:
        """The architecture of every model that runs in Keras: the networks and the frozen backbones."""
        frozen = {name: get_estimator(name, self.recipe.kind).backbone for name in self.models}
        return self.networks | {name: each for name, each in frozen.items() if each}

    @property
    def pretrained(self) -> list[str]:
        """The names of the backbones whose pretrained weights are required."""
        return [each.trunk for each in self.architectures.values() if each.pretrained]

    def with_baseline(self, dataset: Dataset, baseline: str | Sequence[str]) -> "Settings":
        columns = _find_baseline_columns(dataset, self.recipe, baseline)
        return replace(self, baseline=tuple(dataset.schema.names[each] for each in columns), baseline_columns=columns)

    def list_extras(self) -> list[str]:
        extras = [
            self.grid and "preprocessing grid",
            self.selection_sizes and "fewest features",
            self.baseline and "against a baseline",
            self.search and self.search.describe_budget(),
        ]
        return list(map(str, filter(None, extras)))

    def describe_recipe(self) -> str:
        return " · ".join([self.recipe.describe_steps(), *self.list_extras()])

    def describe_validation(self) -> str:
        parts = [self.describe_folds()]
        if self.adjust_for is not None:
            parts.append(f"training matched on '{self.adjust_for}'")
        if self.test_set is not None:
            parts.append(f"test set '{self.test_set}' set aside")
        return "; ".join(parts)

    def describe_folds(self) -> str:
        if self.holdout:
            return "One split by patient: 80% to train, 10% to validate and 10% to test"
        if self.split_by is not None:
            return f"{self.folds} folds, one for each value of '{self.split_by}'"
        return f"{self.folds} folds by patient, {format_count(self.repeats, 'repeat')}"

    def to_json(self) -> dict:
        return {"kind": self.recipe.tag, **to_record(self)}

    @classmethod
    def from_json(cls, saved: dict) -> "Settings":
        parts = {
            "recipe": from_record(get_recipe_type(get_modality(saved["kind"])), saved["recipe"]),
            "networks": {name: from_record(Architecture, each) for name, each in saved["networks"].items()},
            "search": saved["search"] and from_record(Search, saved["search"]),
            "spaces": {
                model: {name: from_record(Range, each) for name, each in space.items()}
                for model, space in saved["spaces"].items()
            },
        }
        return from_record(cls, saved | parts)


@dataclass(frozen=True, eq=False)
class Design:
    """A validated study that has not been created yet."""

    dataset: Dataset
    settings: Settings
    assignments: np.ndarray  # each sample's fold in each repeat
    test_dataset: Dataset | None = None  # the samples of `settings.test_set`, which `dataset` lacks


def get_default_recipe_type(dataset: Dataset) -> type[Preprocessor]:
    return get_recipe_type(dataset.modality)


def design_study(
    dataset: Dataset,
    *,
    recipe: Preprocessor | None = None,
    models: str | Sequence[str] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    split_by: str | None = None,
    epochs: int | None = None,
    architecture: Architecture | None = None,
    grid: bool = False,
    select_curve: bool = False,
    tune: int | Search | None = None,
    holdout: bool = False,
    adjust_for: str | None = None,
    test_set: str | None = None,
    baseline: str | Sequence[str] = (),
    may_fetch_weights: bool = False,
) -> Design:
    """`architecture` is that of the model `blocks`, `epochs` replaces every network's own, and a number as `tune`
    is that many TPE trials. `adjust_for` names a confounder to match every training set on, and `test_set`, as in
    "set=test", the samples that are set aside and scored once. With `may_fetch_weights`, the default models
    include a pretrained one even if the workspace lacks its weights."""
    require_range("The seed", seed, 0, 2**32 - 1)
    recipe = recipe or get_default_recipe_type(dataset)()
    if recipe.kind != dataset.kind:
        expected_type = get_recipe_type(get_modality(dataset.kind))
        raise InputError(
            f"For this data, `recipe` must be of type {expected_type.__name__}; received {type(recipe).__name__}."
        )
    recipe = DesignRules.get(dataset.modality).adapt_recipe(dataset, recipe)
    rules = get_design_rules(recipe)
    if models is None:
        models = [CUSTOM] if architecture else rules.grid_models if grid else None
    names = choose_models(
        models, dataset.kind, rules.choose_default_models(dataset, recipe, may_fetch_weights=may_fetch_weights)
    )
    names = rules.complete_models(dataset, names)
    rules.check_models(dataset, names)
    search = Search(trials=tune) if isinstance(tune, int) else tune
    test_dataset = None
    if test_set is not None:
        dataset, test_dataset, test_set = reserve_test_set(dataset, test_set)
    if len(filtered := rules.filter_samples(dataset, recipe)) < len(dataset):
        dataset = replace(filtered, flow=extend_flow(dataset.flow, "Dropped by the activity filter", len(filtered)))
    # The finding must count only the corrections whose samples remain.
    dataset = apply_corrections(dataset, list_corrections(dataset), dataset.origin.get("corrections") or FILE_NAME)
    if holdout:
        rules.check_holdout()
        if split_by is not None or (folds or HOLDOUT_FOLDS, repeats or 1) != (HOLDOUT_FOLDS, 1):
            raise InputError(HOLDOUT_ERROR)
        if require_enough_patients(dataset) < HOLDOUT_FOLDS:
            raise InputError(f"The 80/10/10 split needs {HOLDOUT_FOLDS} patients in each of two classes. Use folds.")
        folds, repeats = HOLDOUT_FOLDS, 1
    if split_by is None:
        if repeats is None:
            repeats = _choose_repeats(dataset, recipe, names, is_long=bool(grid or search), select_curve=select_curve)
        assignments = assign_random_folds(dataset, DEFAULT_FOLDS if folds is None else folds, repeats, seed)
    else:
        dataset, split_by = dataset.move_to_metadata(split_by)
        assignments = assign_folds_by_value(dataset, split_by)
        if folds not in (None, assignments.max() + 1) or repeats not in (None, 1):
            raise InputError(f"Splitting by '{split_by}' fixes the folds. Leave out the folds and repeats.")
    resolved_recipe = recipe.resolve_defaults(dataset)
    dataset, adjust_for = apply_confounder_options(
        dataset, adjust_for=adjust_for, split_by=split_by, uses_supplied_masks=bool(resolved_recipe.own_masks)
    )
    if adjust_for is not None:
        require_matchable(dataset, assignments, adjust_for, seed, holdout)
    networks = resolve_architectures(dataset, resolved_recipe, names, epochs, architecture)
    if not networks:
        rules.check_without_networks(epochs=epochs, grid=grid)
    if grid:
        *_, (_, full_recipe) = iter_grid_recipes(resolved_recipe)
        full_recipe.resolve_defaults(dataset)
    if select_curve:
        rules.check_selection_curve(dataset, resolved_recipe)
    settings = Settings(
        recipe=resolved_recipe,
        models=names,
        folds=int(assignments.max()) + 1,
        repeats=len(assignments),
        seed=seed,
        split_by=split_by,
        networks=networks,
        grid=grid,
        selection_sizes=list_selection_sizes(len(dataset.schema.names)) if select_curve else (),
        search=search and search.drop_ranges(),
        spaces=search.resolve_spaces(names, dataset.kind) if search else {},
        holdout=holdout,
        adjust_for=adjust_for,
        test_set=test_set,
        is_row_free=True,
        auc_within_folds=split_by is not None and has_mixed_fold(dataset, assignments[0]),
    )
    return Design(dataset, settings.with_baseline(dataset, baseline), assignments, test_dataset)


def _choose_repeats(
    dataset: Dataset, recipe: Preprocessor, models: Sequence[str], *, is_long: bool, select_curve: bool
) -> int:
    """Expensive studies get fewer."""
    if is_long or any(get_estimator(name, dataset.kind).architecture for name in models):
        return 1
    return -(-get_design_rules(recipe).get_default_repeats(dataset) // (1 + select_curve))


def find_requested_repeats(dataset: Dataset, settings: Settings) -> int | None:
    """Return the repeats of `settings`, or None if they are the default."""
    if settings.holdout or settings.split_by is not None:
        return None
    is_long = bool(settings.grid or settings.search)
    default = _choose_repeats(
        dataset, settings.recipe, settings.models, is_long=is_long, select_curve=bool(settings.selection_sizes)
    )
    return None if settings.repeats == default else settings.repeats


def _find_baseline_columns(dataset: Dataset, recipe: Preprocessor, baseline: str | Sequence[str]) -> tuple[int, ...]:
    if not (requested := split_column_names(baseline, dataset.find_column)):
        return ()
    recipe.select_features(())  # raises for data without named features
    names = dataset.schema.names
    if unknown := [name for name in requested if dataset.find_column(name) not in names]:
        raise InputError(
            f"The baseline must be among the features, and {format_list(unknown)} is not. "
            f"Choose among {format_list(names, 30)}."
        )
    columns = tuple(sorted({names.index(dataset.find_column(name) or "") for name in requested}))
    if len(columns) == len(names):
        raise InputError("The baseline holds every feature, so nothing is left to add to it. Name fewer.")
    return columns

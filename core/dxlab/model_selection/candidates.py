"""A study's candidates, one per model and preprocessor, and the procedures that select among them."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from dxlab.datasets.preprocessor import Preprocessor
from dxlab.metrics.calibration import Procedures
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.design_rules import get_design_rules
from dxlab.models.estimator import Estimator
from dxlab.models.neural.architecture import Architecture
from dxlab.models.registry import (
    AUTO,
    BASELINE,
    BEST,
    INPUT_PARTS,
    TUNED,
    VARIANT_SEPARATOR,
    find_row_free_substitute,
    format_selection_variant,
    get_estimator,
)
from dxlab.models.spaces import Space

_SELECTION_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128)


class CandidateSettings:
    """The fields of `Settings` that determine a study's candidates."""

    recipe: Preprocessor
    models: tuple[str, ...]
    networks: dict[str, Architecture]
    grid: bool
    selection_sizes: tuple[int, ...]
    spaces: dict[str, Space]
    is_row_free: bool
    baseline_columns: tuple[int, ...]
    external_models: tuple[str, ...]

    @cached_property
    def candidates(self) -> dict[str, Candidate]:
        return build_candidates(self)

    @cached_property
    def procedures(self) -> Procedures:
        return build_procedures(self)

    @cached_property
    def trained_models(self) -> tuple[str, ...]:
        """`models`, and the row-free substitutes in `auto` for those that store training rows."""
        substitutes = (find_row_free_substitute(name, self.recipe.kind) for name in self.models if self.is_row_free)
        return tuple(dict.fromkeys([*self.models, *filter(None, substitutes)]))

    @cached_property
    def unmasked_variants(self) -> set[str]:
        """Candidates that may exploit the background, which no procedure uses if the user chose to mask."""
        masks = self.recipe.mask
        return {name for name, candidate in self.candidates.items() if masks and not candidate.recipe.mask}

    @cached_property
    def compared_only(self) -> set[str]:
        """The candidates that are on the leaderboard and not in `auto`."""
        estimators = {name: get_estimator(name, self.recipe.kind) for name in self.candidates}
        names = self.unmasked_variants | {each.name for each in _build_baseline_candidates(self)}
        return names | {name for name, each in estimators.items() if not self.joins_ensembles(each)}

    def joins_ensembles(self, estimator: Estimator) -> bool:
        if estimator.is_printable:
            return all(get_estimator(name, self.recipe.kind).is_printable for name in self.models)
        return not (estimator.is_external or (self.is_row_free and estimator.stores_training_rows))


def list_selection_sizes(columns: int) -> tuple[int, ...]:
    return tuple(size for size in _SELECTION_SIZES if size < columns)


def iter_grid_recipes(recipe: Preprocessor) -> Iterator[tuple[tuple[str, ...], Preprocessor]]:
    """Yield the enabled steps and the preprocessor for every combination of the toggles."""
    toggles = recipe.get_grid_toggles()
    for states in itertools.product((False, True), repeat=len(toggles)):
        values = {step: pair[on] for (step, pair), on in zip(toggles.items(), states, strict=True)}
        yield tuple(itertools.compress(toggles, states)), replace(recipe, **values)


def build_grid_candidates(settings: CandidateSettings) -> dict[tuple[str, tuple[str, ...]], Candidate]:
    """Keyed by (model, enabled steps). The study's own configuration keeps the model's plain name."""
    models = get_design_rules(settings.recipe).select_grid_models(settings.models, settings.networks)
    return {
        (model, steps): _build_variant(settings, model, recipe, "+".join(steps) or "none")
        for steps, recipe in (iter_grid_recipes(settings.recipe) if settings.grid else ())
        for model in models
    }


def _build_selection_candidates(settings: CandidateSettings, size: int) -> list[Candidate]:
    recipe = replace(settings.recipe, select=size)
    return [
        _build_variant(settings, model, recipe, format_selection_variant(size)) for model in settings.trained_models
    ]


def _build_baseline_candidates(settings: CandidateSettings) -> list[Candidate]:
    if not settings.baseline_columns:
        return []
    recipe = settings.recipe.select_features(settings.baseline_columns)
    return [
        _build_variant(settings, model, recipe, BASELINE)
        for model in settings.trained_models
        if settings.joins_ensembles(get_estimator(model, recipe.kind))
    ]


def _build_variant(settings: CandidateSettings, model: str, recipe: Preprocessor, variant: str) -> Candidate:
    name = model if recipe == settings.recipe else f"{model}{VARIANT_SEPARATOR}{variant}"
    return Candidate(name, recipe, settings.networks.get(model))


def build_candidates(settings: CandidateSettings) -> dict[str, Candidate]:
    chosen = [
        *(Candidate(name, settings.recipe, settings.networks.get(name)) for name in settings.trained_models),
        *(
            Candidate(f"{name}{VARIANT_SEPARATOR}{TUNED}", settings.recipe, settings.networks.get(name))
            for name in settings.spaces
        ),
        *build_grid_candidates(settings).values(),
        *(candidate for size in settings.selection_sizes for candidate in _build_selection_candidates(settings, size)),
        *_build_baseline_candidates(settings),
        *(Candidate(name, settings.recipe.drop_transforms()) for name in settings.external_models),
    ]
    return {
        each.name: replace(each, recipe=each.recipe.drop_transforms()) if each.estimator.is_printable else each
        for each in chosen
    }


def build_procedures(settings: CandidateSettings) -> Procedures:
    """`auto` is an ensemble of each model under its best preprocessor, and of the tuned models."""
    families: dict[tuple[str, bool], list[str]] = {}
    for name, candidate in settings.candidates.items():
        if name not in settings.compared_only:
            families.setdefault((candidate.model, candidate.is_tuned), []).append(name)
    rows = {AUTO: list(families.values())}
    joins = {}
    is_clinical = [get_estimator(names[0], settings.recipe.kind).view == INPUT_PARTS[1] for names in rows[AUTO]]
    if any(is_clinical) and not all(is_clinical):
        joins[AUTO] = [f"{AUTO}{VARIANT_SEPARATOR}{part}" for part in INPUT_PARTS]
        for name, expected in zip(joins[AUTO], (False, True), strict=True):
            rows[name] = [names for names, each in zip(rows[AUTO], is_clinical, strict=True) if each == expected]
    if baseline := _build_baseline_candidates(settings):
        rows[f"{AUTO}{VARIANT_SEPARATOR}{BASELINE}"] = [[each.name] for each in baseline]
    if settings.grid:
        configurations = [variant.name for variant in build_grid_candidates(settings).values()]
        rows[BEST] = [[name for name in configurations if name not in settings.unmasked_variants]]
    selections = {
        size: [each.name for each in _build_selection_candidates(settings, size)] for size in settings.selection_sizes
    }
    if selections:
        selections[0] = list(settings.trained_models)
    for size, names in selections.items():
        rows[f"{AUTO}{VARIANT_SEPARATOR}{format_selection_variant(size)}"] = [
            [name] for name in names if name not in settings.compared_only
        ]
    return Procedures(
        rows, {name: get_estimator(name, settings.recipe.kind).prior_weight for name in settings.candidates}, joins
    )

"""The Train page for images: the preset, its recipe's toggles and previews, and the models."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema
from dxlab.model_selection.design_rules import get_design_rules
from dxlab.model_selection.settings import Design, Settings, design_study
from dxlab.models.registry import CUSTOM, DEFAULT_FROZEN_MODEL
from pages.components import networks, session
from pages.components.evaluation_setup import choose_validation
from pages.components.modality_views import TrainingForm
from pages.components.weights import ADDS_BACKBONE_KEY, offer_default_backbone


class Preset(NamedTuple):
    recipe: Preprocessor
    models: tuple[str, ...] = ()  # if empty, the defaults for the data


class RecipeEditor(Protocol):
    """The controls for one type of recipe. Any of them applies to any images with named channels."""

    def list_presets(self) -> dict[str, Preset]:
        """Return the presets by title, the default first."""

    def find_preset(self, settings: Settings) -> str:
        """Return the title of the preset nearest to `settings`."""

    def choose_recipe(self, dataset: Dataset, initial: Any, key: str) -> Preprocessor: ...

    def show_preview(self, dataset: Dataset, recipe: Any) -> None: ...


def _choose_preset(form: TrainingForm, editors: Mapping[str, RecipeEditor]) -> tuple[str, Preset]:
    """Return the preset's title, and the recipe and models that the controls start from."""
    initial = form.initial if form.initial and form.initial.recipe.tag in editors else None
    presets = {title: preset for editor in editors.values() for title, preset in editor.list_presets().items()}
    title = next(iter(editors[form.dataset.modality.name].list_presets()))
    first = editors[initial.recipe.tag].find_preset(initial) if initial else title
    if len(presets) > 1 and narrow_type(form.dataset.schema, ImageSchema).channel_names:
        help_text = (
            "Cell study is the published preprocessing and network. Its cut-offs suit CellSearch thumbnails only."
        )
        options: dict = {"required": True, "help": help_text, "key": f"preset-{form.key}", "persist_state": "session"}
        title = st.segmented_control("Start from", list(presets), default=first, width="stretch", **options)
    return title, Preset(initial.recipe, initial.models) if initial and title == first else presets[title]


def choose_design(form: TrainingForm, editors: Mapping[str, RecipeEditor]) -> Design:
    """`editors` holds an editor for each recipe's tag."""
    dataset = form.dataset
    initial = form.initial
    title, preset = _choose_preset(form, editors)
    editor = editors[preset.recipe.tag]
    models = preset.models or get_design_rules(preset.recipe).choose_default_models(
        dataset, preset.recipe, may_fetch_weights=False
    )
    if initial and preset.recipe is initial.recipe and st.session_state.get(ADDS_BACKBONE_KEY):
        models = (*models, DEFAULT_FROZEN_MODEL)
    offer = st.container()
    with st.container():  # so that the expander below keeps its element index, and stays open
        recipe = editor.choose_recipe(dataset, preset.recipe, f"{form.key}-{title}")
    with st.expander("Models and validation"):
        options = networks.choose_image_models(dataset, models, initial, title)
        options |= (validation := choose_validation(dataset, initial, form.key, offers_holdout=True))
    # Once it is chosen, the page asks for its weights.
    if DEFAULT_FROZEN_MODEL not in options["models"] and networks.is_model_offered(dataset, DEFAULT_FROZEN_MODEL):
        with offer:
            offer_default_backbone()
    recipe = recipe.resolve_defaults(dataset)
    session.store_training_choices(dataset, {"recipe": recipe, **validation})
    with form.preview:
        editor.show_preview(dataset, recipe)
        architecture = networks.choose_architecture(initial) if CUSTOM in options["models"] else None
        design = design_study(dataset, recipe=recipe, architecture=architecture, **options)
        if design.settings.networks:
            networks.show_layers(design)
    return design

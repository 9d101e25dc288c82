"""Choosing and building networks."""

from dataclasses import replace
from typing import Any

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.design_rules import DesignRules
from dxlab.model_selection.network_budget import find_requested_epochs
from dxlab.model_selection.settings import Design, Settings
from dxlab.models.estimator import Estimator
from dxlab.models.neural.architecture import OPTIMISERS, TOPS, Architecture
from dxlab.models.neural.presets import PRESETS
from dxlab.models.registry import CUSTOM, DEFAULT_FROZEN_MODEL, IMAGE_MODELS
from dxlab.utils.errors import InputError
from pages.components import cards
from pages.components.saved_state import scope_key

_GROUPS = {
    "Networks": "From random weights. Exp 1 to 4 and CNN 1 to 8 are the thesis's. Choose Your network to build one.",
    "Pretrained": "Frozen is quick: each image goes through once, and only a head is fitted. The rest train it all.",
    "Baselines": "Table models on the pixels, on intensity features, or on how left and right differ.",
}


def _get_model_group(spec: Estimator) -> str:
    shape = spec.architecture or spec.backbone
    return "Baselines" if shape is None else "Pretrained" if shape.pretrained else "Networks"


def is_model_offered(dataset: Dataset, name: str) -> bool:
    try:
        DesignRules.get(dataset.modality).check_models(dataset, [name])
    except InputError:
        return False
    return True


def choose_image_models(
    dataset: Dataset, default_models: tuple[str, ...], initial: Settings | None, key: str
) -> dict[str, Any]:
    models = []
    for label, help_text in _GROUPS.items():
        names = [
            name
            for name, spec in IMAGE_MODELS.items()
            if _get_model_group(spec) == label and is_model_offered(dataset, name)
        ]
        if not names:
            continue
        has_backbone = DEFAULT_FROZEN_MODEL in set(names) & set(default_models)
        models += st.multiselect(
            label,
            sorted(names, key=lambda name: IMAGE_MODELS[name].backbone is None),
            [name for name in default_models if name in names],
            lambda name: IMAGE_MODELS[name].title,
            # A download adds the backbone to the defaults, which only a new key applies.
            key=scope_key(f"image-{label}-{len(names)}-{key}-{has_backbone}"),
            persist_state="session",
            select_all=False,
            wrap=True,
            placeholder="None",
            help=help_text,
        )
    initial_epochs = initial and find_requested_epochs(dataset, initial)
    st.session_state.setdefault(scope_key("epochs"), initial_epochs)
    epochs = st.number_input(
        "Epochs, at most",
        1,
        1000,
        None,
        placeholder="Each network's own",
        key=scope_key("epochs"),
        persist_state="session",
    )
    grid = st.toggle(
        "Compare eight configurations",
        bool(initial and initial.grid),
        key=scope_key("grid"),
        persist_state="session",
        help="Trains each network with mask (for cells, rotate), augment and normalise on and off.",
    )
    return {"models": models, "epochs": epochs, "grid": grid}


def choose_architecture(initial: Settings | None) -> Architecture:
    start = (initial.networks.get(CUSTOM) if initial else None) or replace(PRESETS["cnn2"], epochs=20)
    grid = st.card("Your network", caption="A block is some convolutions, then a max pool.").grid(
        4, min_column_width=130
    )

    def get_widget_options(name: str) -> dict[str, Any]:
        return {"key": scope_key(f"builder-{name}"), "persist_state": "session"}

    blocks = grid.number_input("Blocks", 1, 8, min(8, len(start.filters)), **get_widget_options("blocks"))
    layers = grid.number_input("Layers per block", 1, 8, start.layers, **get_widget_options("layers"))
    first = grid.number_input(
        "First filters",
        1,
        4096,
        start.filters[0],
        8,
        help="Doubled in each block, up to 256.",
        **get_widget_options("filters"),
    )
    kernel = grid.number_input("Kernel", 1, 9, start.kernel, **get_widget_options("kernel"))
    top = grid.selectbox("Top", list(TOPS), list(TOPS).index(start.top), TOPS.__getitem__, **get_widget_options("top"))
    units = grid.number_input(
        "Dense units",
        0,
        4096,
        (*start.dense, 0)[0],
        64,
        help="Two layers of them; 0 for none.",
        **get_widget_options("dense"),
    )
    dropout = grid.number_input("Dropout", 0.0, 0.9, float(start.dropout), 0.05, **get_widget_options("dropout"))
    optimiser = grid.selectbox(
        "Optimiser", OPTIMISERS, OPTIMISERS.index(start.optimiser), **get_widget_options("optimiser")
    )
    return start.apply_hyperparameters(
        blocks=blocks,
        first_filters=first,
        units=units,
        dense_layers=2 if units else 0,
        layers=layers,
        kernel=kernel,
        top=top,
        dropout=dropout,
        optimiser=optimiser,
    )


def show_layers(design: Design) -> None:
    """Show the custom network's layers, or otherwise those of the last selected network."""
    networks, dataset = design.settings.networks, design.dataset
    name = CUSTOM if CUSTOM in networks else list(networks)[-1]
    layers = networks[name].describe_layers(design.settings.recipe.get_input_shape(dataset), len(dataset.classes))
    title = f"{IMAGE_MODELS[name].title}: {layers['parameters'].sum():,} parameters"
    with st.expander(title, expanded=name == CUSTOM):
        cards.show_table(
            "Layers", layers[["layer", "output", "parameters"]].rename(columns=str.capitalize), layers, key="layers"
        )

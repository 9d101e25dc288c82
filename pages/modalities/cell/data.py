"""The Data page for cells: the channels' names, and examples."""

import streamlit as st

from dxlab.datasets.dataset import Dataset
from pages.modalities.cell import galleries
from pages.modalities.image.data import select_class_examples
from pages.modalities.image.source import ImageSource


def choose_channel_names(source: ImageSource) -> tuple[str, ...]:
    schema = source.collection.schema
    with st.expander("Name the channels", not schema.names_in_files and 1 < schema.channels <= 6, type="compact"):
        grid = st.grid(6, min_column_width=130)
        typed = [
            grid.text_input(f"Channel {number}", name, 40, f"channel-{number}-{source.token}", persist_state="session")
            for number, name in enumerate(schema.channel_names, 1)
        ]
    return tuple(" ".join(new.split()) or old for new, old in zip(typed, schema.channel_names, strict=True))


def show_examples(dataset: Dataset) -> None:
    galleries.show_by_channel(
        dataset, select_class_examples(dataset, galleries.TILES_PER_ROW // min(4, len(dataset.classes)))
    )

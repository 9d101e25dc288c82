"""The Predict page's view of a field: its cells by predicted class, and the one that is clicked."""

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.schema import narrow_type
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.adapters.inference import Uploads
from dxlab.modalities.cell.detection import cut_thumbnails
from dxlab.modalities.image.inference import read_uploaded_image
from dxlab.plots.cells import Palette
from dxlab.plots.fields import plot_field
from dxlab.plots.images import Tile
from dxlab.services.saved_models import SavedModel
from pages.components.text import escape_markdown
from pages.modalities.cell.galleries import MAX_CHANNELS, show_tiles


def show_fields(saved: SavedModel, scored: PredictionBatch, uploads: Uploads) -> None:
    if scored.locations is None:
        return
    model = saved.open_model()
    schema = narrow_type(model.schema, ImageSchema)
    cells = scored.predictions.join(scored.locations).dropna(subset="field")
    name = st.selectbox(
        "Field", cells["field"].unique(), key=f"field-{scored.name}", persist_state="session", width=420
    )
    cells = cells[cells["field"] == name]
    if st.session_state.get("shown-field", (None,))[0] != (uploads, name):
        with st.spinner("Reading the field…"):
            st.session_state["shown-field"] = (uploads, name), saved.run(read_uploaded_image, uploads, name)
    field = st.session_state["shown-field"][1]
    palette = Palette.from_cells(schema.channel_names, [field[::2, ::2]])
    left, right = st.columns([7, 3], gap="small")
    with left.card(
        "Cells in the field", caption=f"Click a cell to see it. {escape_markdown(palette.describe_colours())}"
    ):
        figure = plot_field(palette.render_composite(field), cells, model.class_titles, schema.cell_size)
        event = st.plotly_chart(
            figure, key=f"field-chart-{name}", on_select="rerun", selection_mode="points", config={"displaylogo": False}
        )
    clicked = [point["customdata"] for point in event["selection"]["points"] if point.get("customdata") in cells.index]
    probabilities = pd.Series(scored.probabilities[cells.index, model.goal.positive], cells.index).fillna(-1)
    row = clicked[0] if clicked else probabilities.idxmax()
    cell = cells.loc[row]
    (thumbnail,) = cut_thumbnails(field, np.array([[cell["y"], cell["x"]]]), schema.cell_size)
    tiles = [Tile("all channels", palette.render_composite(thumbnail))]
    tiles += [
        Tile(channel, palette.render_channel(thumbnail, index))
        for index, channel in enumerate(schema.channel_names[:MAX_CHANNELS])
    ]
    verdict = "The activity filter drops it."
    if probabilities[row] >= 0:
        verdict = (
            f"Called {cell['predicted_class']}; {model.class_titles[model.goal.positive]} {probabilities[row]:.0%}."
        )
    with right:
        show_tiles(
            f"Cell at x {cell['x']}, y {cell['y']}",
            tiles,
            cells.loc[[row]],
            key="field-cell",
            caption=verdict,
            columns=2,
        )

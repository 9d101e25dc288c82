"""The Predict page for one image."""

from collections.abc import Callable

import numpy as np
import streamlit as st

from dxlab.datasets.schema import narrow_type
from dxlab.export.model import Model
from dxlab.inference.sample_explanation import ExplainedImage, explain_image
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.adapters.inference import ATYPICAL_IMAGE_FLAG
from dxlab.modalities.image.clinical import uses_clinical_columns
from dxlab.modalities.image.supplied_masks import needs_supplied_masks
from dxlab.plots.images import Tile, plot_gallery
from dxlab.services.saved_models import SavedModel
from pages.compat import Container
from pages.components import cards, uploads
from pages.components.text import escape_markdown, show_headline, show_notes
from pages.components.verdict import find_flagged_columns, show_verdict

_SEVERAL_SAMPLES_NOTE = "Only the first is shown here. The next tab scores them all."
# Takes the model and the image, and returns the tiles and the plane to draw the evidence on.
TileBuilder = Callable[[Model, np.ndarray], tuple[list[Tile], np.ndarray]]


def show_image(label: str, build_tiles: TileBuilder, saved: SavedModel, top: Container) -> None:
    model = saved.open_model()
    if needs_supplied_masks(model.predictor):
        label += " and its mask, such as `scan.png` and `scan_mask.png`"
    if uses_clinical_columns(model.predictor):
        label += ", with a table of the clinical columns"
    explained = uploads.upload_and_score(label, "image", saved, explain_image)
    if explained is None:
        with top:
            show_headline("Drop in an image to get its probability, the decision, and where the model looks.")
        return
    left, right = st.columns([7, 5], gap="small")
    with right:
        scored = explained.batch
        shown = show_verdict(model, scored, top)
        if len(odd := find_flagged_columns(scored, ATYPICAL_IMAGE_FLAG)):
            traits = ", ".join(scored.columns[column] for column in odd[:4])
            warning = f"This image is unlike the training images ({traits}), so its probability may mean little."
            st.warning(escape_markdown(warning), icon=":material/warning:")
        show_notes([*scored.reading_notes[:3], *[_SEVERAL_SAMPLES_NOTE] * (len(scored) > 1)])
    with left:
        _show_evidence(model, explained, shown, build_tiles)


def _show_evidence(model: Model, explained: ExplainedImage, shown: int, build_tiles: TileBuilder) -> None:
    tiles, plane = build_tiles(model, explained.image)
    caption = "This model works on summaries of several images, so it has no map."
    if explained.evidence is not None:
        evidence = explained.evidence[shown] / max(explained.evidence.max(), 1e-9)
        tiles.append(Tile(f"Evidence for {model.class_titles[shown]}", plane, evidence=evidence))
        caption = f"{explained.method}: red marks what the model relies on, not where the disease is."
    figure = plot_gallery(
        tiles, narrow_type(model.schema, ImageSchema).units, columns=min(len(tiles), 4), row_height=240
    )
    title = str(explained.batch.predictions["sample"][0])
    cards.show_chart(title, figure, explained.batch.table, key="one-image", caption=caption)

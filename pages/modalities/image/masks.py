"""The Review page's masks: every one, the most unusual first, to reject or adjust."""

from dataclasses import replace

import numpy as np
import streamlit as st

from dxlab.datasets.corrections import Correction, apply_corrections
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.mask_review import find_mask, rank_masks
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.modalities.image.steps import ImageSteps
from dxlab.plots.images import render_thumbnail
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.study import Study
from pages.components import review, session

_DIALOG_SIDE = 460


def show_masks(study: Study | None, draft: CorrectionDraft) -> None:
    dataset, corrections = draft.dataset, draft.read()
    recipe = study.settings.recipe if study else session.get_training_choices(dataset).get("recipe", ImageRecipe())
    if not isinstance(recipe, ImageRecipe) or not (recipe := recipe.resolve_defaults(dataset)).mask:
        st.info("No mask is in use. On the Train page, turn on Mask for thermograms, or Own masks for other images.")
        return
    steps = recipe.build_steps(narrow_type(dataset.schema, ImageSchema).units)
    with st.spinner("Finding the masks…"):
        ranked = rank_masks(narrow_type(apply_corrections(dataset, {}).inputs, ImageSet), steps)
    st.caption(
        "The masks least like the others come first. The classes are hidden, so that they cannot sway you. "
        "A rejected image is left out of training."
    )
    grid = st.grid(4, min_column_width=190)
    for row, reason in review.choose_page(ranked, f"masks-{draft.path.stem}")["reason"].items():
        correction, key = draft.get_correction(corrections, row), f"reject-{draft.path.stem}-{row}"
        with grid.container(border=True, gap="xsmall"):
            st.image(_render_mask(dataset, row, steps, correction.mask_box), width="stretch")
            remark = "adjusted" if correction.mask_box else reason
            st.caption(" · ".join(filter(None, [review.format_sample_name(dataset, row), remark])))
            with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
                st.session_state[key] = correction.label == EXCLUDED
                st.checkbox("Reject", key=key, on_change=_save_rejection, args=(draft, row, key))
                if st.button("Adjust", key=f"adjust-{row}", type="tertiary", icon=":material/crop:"):
                    _adjust_mask(draft, row, steps, correction)


def _save_rejection(draft: CorrectionDraft, row: int, key: str) -> None:
    review.save_label(draft, row, EXCLUDED if st.session_state[key] else int(draft.dataset.labels[row]))


def _find_mask(dataset: Dataset, row: int, steps: ImageSteps, box: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    images = narrow_type(dataset.inputs, ImageSet)
    return find_mask(replace(images, records=(replace(images.records[row], mask_box=box),)), 0, steps)


def _render_mask(dataset: Dataset, row: int, steps: ImageSteps, box: tuple[float, ...], **options: int) -> np.ndarray:
    units = narrow_type(dataset.schema, ImageSchema).units
    image, mask = _find_mask(dataset, row, steps, box)
    return render_thumbnail(image, units, mask, **options)


@st.dialog("Adjust the mask")
def _adjust_mask(draft: CorrectionDraft, row: int, steps: ImageSteps, correction: Correction) -> None:
    _, mask = _find_mask(draft.dataset, row, steps, ())
    spans = [np.flatnonzero(mask.any(axis=1 - axis))[[0, -1]] + (0, 1) for axis in (0, 1)]
    start = correction.mask_box or np.concatenate([span / side for span, side in zip(spans, mask.shape, strict=True)])
    percents = [round(100 * fraction) for fraction in start]
    preview = st.empty()
    edges = [
        edge
        for label, ends in {"Top and bottom": percents[:2], "Left and right": percents[2:]}.items()
        for edge in st.slider(label, 0, 100, (ends[0], ends[1]), format="%d%%")
    ]
    is_empty = edges[0] == edges[1] or edges[2] == edges[3]
    box = () if is_empty else tuple(edge / 100 for edge in edges)
    preview.image(_render_mask(draft.dataset, row, steps, box, max_side=_DIALOG_SIDE), width="stretch")
    with st.container(horizontal=True):
        is_saved = st.button("Save", type="primary", disabled=is_empty)
        if is_saved or st.button("Restore the original", disabled=not correction.mask_box):
            draft.update({row: correction._replace(mask_box=box if is_saved else ())})
            st.rerun()

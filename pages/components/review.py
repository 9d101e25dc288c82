"""The parts of the Review page that all kinds of data share: paging, and the list of doubtful labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.corrections import Corrections
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.results.label_review import rank_doubtful_labels
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.study import Study
from pages.components import cards, session
from pages.components.text import escape_markdown

PAGE_SIZE = 8
_MAX_FEATURES_SHOWN = 4


def choose_page(ranked: pd.DataFrame, key: str) -> pd.DataFrame:
    """Show the paging controls, and return the rows of `ranked` on the chosen page."""
    page = st.pagination(-(-len(ranked) // PAGE_SIZE), key=f"page-{key}", persist_state="session")
    return ranked.iloc[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]


def format_sample_name(dataset: Dataset, row: int) -> str:
    """A directory may name the class, so only the file's name is shown."""
    sample = dataset.samples[row]
    name = f"Row {sample}" if isinstance(sample, np.integer) else str(sample).replace("/#", " #").rpartition("/")[2]
    return escape_markdown(name)


def save_label(draft: CorrectionDraft, row: int, label: int) -> None:
    draft.update({row: draft.get_correction(draft.read(), row)._replace(label=label)})


def show_doubtful_labels(
    study: Study | None, draft: CorrectionDraft, render_thumbnail: Callable[[Dataset, int], np.ndarray | None]
) -> None:
    if study is None or study.status.state != "done":
        st.info("Labels are ranked by held-out predictions, so this needs a finished study.")
        session.show_page_link("train", "Go to Train")
        return
    dataset, corrections = draft.dataset, draft.read()
    ranked = rank_doubtful_labels(dataset, study.require_finished())
    st.caption(
        "Most doubtful first. Doubt is the held-out probability of the other classes, with the classes weighted "
        "equally. A hard case looks like a wrong label, so check the source record before you change one."
    )
    grid = st.grid(4, min_column_width=190)
    for row, entry in choose_page(ranked, f"labels-{study.id}").iterrows():
        with grid.container(border=True, gap="xsmall"):
            st.markdown(f"**{format_sample_name(dataset, row)}**")
            if (thumbnail := render_thumbnail(dataset, row)) is not None:
                st.image(thumbnail, width="stretch")
            st.caption(escape_markdown(_describe_doubt(dataset, row, entry)))
            _choose_label(draft, corrections, row)
    with st.expander("The whole list"):
        doubt = st.column_config.NumberColumn(format="%.2f")
        cards.show_table("By doubt", ranked.head(1_000), ranked, key="doubts", column_config={"doubt": doubt})


def _describe_doubt(dataset: Dataset, row: int, entry: pd.Series) -> str:
    opinion = (
        "which the model agrees with" if entry["suggested"] == entry["label"] else f"but like {entry['suggested']}"
    )
    parts = [f"Labelled {entry['label']}, {opinion} (doubt {entry['doubt']:.0%})."]
    if dataset.has_patients and entry["patient"] != entry["sample"]:
        parts.append(f"{dataset.modality.terms.patient.capitalize()} {entry['patient']}.")
    values = zip(dataset.schema.features[:_MAX_FEATURES_SHOWN], dataset.matrix[row], strict=False)
    return " ".join([*parts, ", ".join(f"{feature.name} {feature.format_value(value)}" for feature, value in values)])


def _choose_label(draft: CorrectionDraft, corrections: Corrections, row: int) -> None:
    titles, key = draft.dataset.class_titles, f"label-{draft.path.stem}-{row}"
    options = {label: f"Relabel as {title}" for label, title in enumerate(titles)} | {EXCLUDED: "Exclude"}
    options[int(draft.dataset.labels[row])] = "Keep"
    st.session_state[key] = draft.get_correction(corrections, row).label  # the draft may have changed elsewhere
    st.selectbox(
        "Action",
        list(options),
        format_func=options.__getitem__,
        key=key,
        on_change=lambda: save_label(draft, row, st.session_state[key]),
        label_visibility="collapsed",
    )

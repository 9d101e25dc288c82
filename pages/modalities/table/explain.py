"""The Explain page for tables: the SHAP values of the held-out predictions."""

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.explain.explanation import Explanation
from dxlab.plots import shap
from dxlab.results.explanations import explain_sample
from dxlab.services.study import Study
from pages.components import cards, pickers
from pages.components.text import escape_markdown, show_headline

MAX_SAMPLES_LISTED = 2_000


def show_overview(study: Study, model: str, explanation: Explanation, positive: int) -> None:
    table = explanation.to_frame(study.dataset, positive)
    importance = explanation.compute_importance(positive).rename_axis("column").reset_index(name="mean absolute SHAP")
    with st.grid(2, min_column_width=340):
        caption = "How far each feature moves the probability, on average."
        cards.show_chart("Importance", shap.plot_importance(importance), importance, key="importance", caption=caption)
        caption = "One dot a sample; to the right it raises the probability."
        cards.show_chart(
            "Beeswarm", shap.plot_beeswarm(table, list(importance["column"])), table, key="shap", caption=caption
        )


def show_single_feature(study: Study, model: str, explanation: Explanation, positive: int) -> None:
    features = {feature.display_name: feature for feature in study.dataset.schema.features}
    names = [name for name in explanation.compute_importance(positive).index if name in features]
    name = st.selectbox("Feature", names, key=f"input-{study.id}", persist_state="session", width=320)
    table = explanation.to_frame(study.dataset, positive)
    table = table[table["column"] == name]
    is_number = features[name].kind == "number"
    figure = shap.plot_dependence(table.assign(column=features[name].title), study.dataset.class_titles, is_number)
    cards.show_chart("Dependence", figure, table, key="dependence", caption=f"What {name} adds to the probability.")


def show_single_patient(study: Study, model: str, explanation: Explanation, positive: int) -> None:
    dataset = study.dataset

    def describe_sample(row: int) -> str:
        sample, patient = dataset.samples[row], dataset.patients[row]
        title = f"Row {sample}" if str(sample) == patient else f"Row {sample}, patient {patient}"
        return f"{title}: {dataset.class_titles[dataset.labels[row]]}"

    options: dict = {"key": f"sample-{study.id}", "persist_state": "session", "width": 320}
    if len(dataset) <= MAX_SAMPLES_LISTED:
        row = st.selectbox("Sample", range(len(dataset)), format_func=describe_sample, **options)
    else:
        number = st.number_input("Data row", int(dataset.samples[0]), int(dataset.samples[-1]), **options)
        row = int(np.searchsorted(dataset.samples, number))
    sample_explanation = explain_sample(study, model, row).with_labels(dataset)
    table, base = sample_explanation.to_frame(dataset, positive), sample_explanation.base[0, positive]
    caption = (
        f"From {base:.1%} for the average patient to this sample's held-out probability of "
        f"{dataset.class_titles[positive]}, {sample_explanation.probabilities[0, positive]:.1%}."
    )
    download = pd.concat([pd.DataFrame({"column": ["(average patient)"], "shap": [base]}), table])
    cards.show_chart(describe_sample(row), shap.plot_waterfall(table, base), download, key="waterfall", caption=caption)


def show_explanation(study: Study) -> None:
    top = st.container()
    with st.container(horizontal=True):
        model, positive = pickers.choose_model(study), pickers.choose_class(study)
    with st.spinner("Working out what moved each prediction…"):
        explanation = study.explain(model).with_labels(study.dataset)
    with top:
        named = set(explanation.names[explanation.columns >= 0])
        first, *others = [name for name in explanation.compute_importance(positive).index if name in named][:3]
        rest = f", followed by {' and '.join(others)}" if others else ""
        show_headline(f"The probability of {study.dataset.class_titles[positive]} depends most on {first}{rest}.")

    views = {"All features": show_overview, "One feature": show_single_feature, "One patient": show_single_patient}
    cards.show_tabs(views, study, model, explanation, positive, key="explain-view")
    count = len(explanation.rows)
    note = f"A random {count} samples are shown. " if count < len(study.dataset) else ""
    st.caption(
        escape_markdown(
            f"{note}SHAP values, in percentage points. Each sample is explained by the model that did not see it. "
            "They show what the model relies on, not what causes the disease."
        )
    )

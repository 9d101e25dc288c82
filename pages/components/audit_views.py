"""The Audit page's views. `results` is incomplete while the audit runs."""

from typing import Any

import pandas as pd
import streamlit as st

from dxlab.auditing import captions
from dxlab.datasets.finding import Finding
from dxlab.plots import audit as plots
from dxlab.results.subgroups import list_subgroup_columns, score_subgroups
from dxlab.services.study import Study
from pages.components import cards
from pages.components.text import escape_markdown, show_findings

Results = dict[str, Any]
_QUESTIONS = {
    "Is it chance?": "A permutation test: training again on shuffled labels shows how often chance scores as well.",
    "Is it a confounder?": "A date, a site, a file format or the background may predict the class by itself.",
    "What would data leakage claim?": "The figures that common mistakes would have given, beside the honest one.",
    "For whom, and how sure?": "Scores by subgroup, and how many patients a narrower confidence interval needs.",
}


def show_introduction() -> None:
    grid = st.grid(2, min_column_width=260)
    for question, text in _QUESTIONS.items():
        grid.card(question).markdown(text)


def _show_missing_result(study: Study, final_message: str) -> None:
    st.caption(final_message if study.audit else "This test has not finished yet.")


def show_chance_and_confounders(study: Study, results: Results) -> None:
    added = results["findings"][len(study.dataset.findings) :] if study.audit else []
    with st.grid(2, min_column_width=380):
        if shuffles := results["shuffles"]:
            figure = plots.plot_permutation_test(shuffles["shuffled"], shuffles["auc"])
            table = pd.DataFrame({"auc": shuffles["shuffled"]})
            cards.show_chart(
                "Permutation test", figure, table, key="shuffles", caption=captions.describe_permutation_test(results)
            )
        if results["shortcuts"]:
            table = pd.DataFrame(results["shortcuts"])
            cards.show_chart(
                "Confounders", plots.plot_confounders(table), table, key="shortcuts", caption=captions.CONFOUNDERS
            )
    if not results["shortcuts"]:
        _show_missing_result(
            study, "No date, site or missing value came with the data. Keep such columns, as ignored ones."
        )
    show_findings(map(Finding.from_json, added))
    for row in results["attention"]:
        st.markdown(escape_markdown(captions.describe_attention(study, row)))
    for number, row in enumerate(results["left_out"]):
        title = f"Each left out in turn: {row['title']}"
        cards.show_group_scores(
            title, row["groups"], captions.describe_leave_one_out(row, results), key=f"left-out-{number + 1}"
        )


def show_leakage(study: Study, results: Results) -> None:
    if not results["inflated"]:
        return _show_missing_result(study, "This test could not be run.")
    st.warning(f"**Inflated figures.** {captions.describe_leakage(results)}", icon=":material/report:")
    table = pd.DataFrame(results["inflated"]["steps"])
    with st.grid(2, min_column_width=380):
        for score, title in {"auc": "AUC", "accuracy": "Accuracy"}.items():
            cards.show_chart(
                f"Inflated {title.replace('Acc', 'acc')}",
                plots.plot_leakage(table, score, title),
                table,
                key=f"inflated-{score}",
            )
    st.caption(escape_markdown(f"From {results['procedure']}."))


def show_subgroups(study: Study, results: Results) -> None:
    dataset = study.dataset
    names = list(dict.fromkeys([*list_subgroup_columns(dataset), *dataset.metadata, *dataset.schema.names[:500]]))
    if not names:
        st.caption(
            "Nothing but the images is known about these patients. Add a table of labels with their age or site."
        )
        return
    name = st.selectbox("By", names, key=f"subgroup-{study.id}", persist_state="session", width=280)
    rows = score_subgroups(study, name)
    if len(scored := pd.DataFrame(rows).dropna(subset="auc")):
        cards.show_chart(
            "AUC by subgroup",
            plots.plot_subgroups(scored),
            scored,
            key="subgroup-auc",
            caption="In brackets, the samples.",
        )
    cards.show_group_scores("Scores by subgroup", rows, captions.describe_subgroups(study), key="subgroups")


def show_sample_size(study: Study, results: Results) -> None:
    options: dict = {"key": f"width-{study.id}", "persist_state": "session", "width": 380}
    width = st.slider("Target width of the AUC's 95% confidence interval", 0.01, 0.3, 0.1, 0.01, **options)
    st.markdown(captions.describe_sample_size(study, width))
    if not results["learning_curve"]:
        return _show_missing_result(study, "The learning curve could not be computed.")
    table = pd.DataFrame(results["learning_curve"])
    caption = f"{captions.describe_learning_curve(results)} From {results['procedure']}."
    cards.show_chart("Learning curve", plots.plot_learning_curve(table), table, key="learning-curve", caption=caption)


VIEWS = {
    "Chance and confounders": show_chance_and_confounders,
    "Data leakage": show_leakage,
    "Subgroups": show_subgroups,
    "Sample size": show_sample_size,
}

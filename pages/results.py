"""How well the study's models do on patients that they have not seen."""

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.metrics.curves import compute_calibration_curve, compute_operating_points
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import HEADLINE_SCORES, compute_confusion_matrix, read_estimate
from dxlab.models.registry import AUTO
from dxlab.plots import performance
from dxlab.results.headline import (
    describe_fold_thresholds,
    describe_leaderboard_auc,
    describe_rule,
    describe_strata,
    format_row_threshold,
    get_goal,
)
from dxlab.results.model_summary import describe_model_result, summarise_model
from dxlab.results.strata_tables import list_auc_tiles
from dxlab.results.summary import can_pool_patients, compute_decisions, count_mixed_patients, score_classes
from dxlab.services.study import Study
from dxlab.utils.errors import format_count
from pages.components import cards, comparisons, live, pickers, session, strata_views
from pages.components.class_names import offer_class_renaming
from pages.components.modality_views import get_views
from pages.components.text import escape_markdown, show_findings, show_headline, show_notes

MAX_CURVES = 15
PredictionsByModel = dict[str, tuple[Predictions, np.ndarray]]  # by model, the predictions and decisions


def choose_level(study: Study) -> bool:
    """Whether to score by patient, which is a choice only where patients have several samples."""
    if not can_pool_patients(study.dataset):
        return False
    levels = [f"By {get_views(study.dataset.modality.name).sample_label}", "By patient"]
    explanation = "By patient, the probabilities of each patient's samples are averaged first."
    options: dict = {"key": f"level-{study.id}", "persist_state": "session", "required": True, "help": explanation}
    return st.segmented_control("Scores", levels, default=levels[0], **options) == levels[1]


def compute_curve_points(by_model: PredictionsByModel, positive: int) -> pd.DataFrame:
    return pd.concat(
        compute_operating_points(each.to_one_vs_rest(positive)).assign(model=name)
        for name, (each, _) in by_model.items()
    )


def show_roc_and_confusion(
    study: Study, by_model: PredictionsByModel, model: str, positive: int, by_patient: bool
) -> None:
    points = compute_curve_points(by_model, positive)
    matrix = compute_confusion_matrix(*by_model[model], study.dataset.class_titles)
    with st.grid(2, min_column_width=340):
        caption = "True positive rate (cases found) against false positive rate (false alarms). The diagonal is chance."
        summary = study.summary
        if describe_strata(summary):
            caption += " Pooled over the strata."
        cards.show_chart(
            "ROC curve", performance.plot_roc(points, model, study.dataset.kind), points, key="roc", caption=caption
        )
        noun = "patients" if by_patient else "samples"
        averaged = ", averaged over the repeats" if study.settings.repeats > 1 else ""
        row = next(row for row in summary["models"] if row["name"] == model)
        caption = f"Held-out {noun}{averaged}, {describe_rule(summary, row)}."
        figure = performance.plot_confusion_matrix(matrix)
        cards.show_chart("Confusion matrix", figure, matrix.reset_index(), key="confusion", caption=caption)


def show_precision_and_calibration(
    study: Study, by_model: PredictionsByModel, model: str, positive: int, by_patient: bool
) -> None:
    points = compute_curve_points(by_model, positive)
    binary = by_model[model][0].to_one_vs_rest(positive)
    kind = study.dataset.kind
    with st.grid(2, min_column_width=340):
        figure = performance.plot_precision_recall(points, model, kind, binary.labels.mean())
        cards.show_chart(
            "Precision and recall", figure, points, key="precision-recall", caption="The level line is guessing."
        )
        bins = compute_calibration_curve(binary)
        caption = "On the diagonal, a probability of 70% comes true 7 times in 10."
        cards.show_chart(
            "Calibration", performance.plot_calibration(bins, model, kind), bins, key="calibration", caption=caption
        )


study = session.require_finished_study()
dataset, summary, held_out = study.dataset, study.summary, study.require_finished()

top = st.container()
if (audit := study.audit) is None:
    session.show_page_link("audit", "Not audited yet: is this score real?")
else:
    (st.success if audit["is_sound"] else st.warning)(escape_markdown(audit["verdict"]), icon=":material/fact_check:")
estimate = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    model = pickers.choose_model(study)
    positive = pickers.choose_class(study, model)
    by_patient = choose_level(study)
    show_all = st.toggle("Draw the other models too", key="all-curves", persist_state="session")
    st.space("stretch")
    with st.container(horizontal=True, wrap=False, width="content"):
        offer_class_renaming(study)
        pickers.show_report_download(study)
        pickers.show_model_download(study, model)

rows = summary["by_patient" if by_patient else "models"]
selected = summarise_model(study, model, by_patient=by_patient)
goal = get_goal(summary, model)
rule = describe_rule(selected)
with top:
    show_headline(describe_model_result(selected, by_patient=by_patient))
with estimate:
    scores = {name: read_estimate(selected["estimate"], name) for name in HEADLINE_SCORES}
    remarks = [describe_fold_thresholds(goal)]
    if len(dataset.classes) > 2:
        remarks.append("Each class against the rest, averaged.")
    if strata := describe_strata(summary):
        del scores["auc"]
        noun = "patients" if by_patient else "samples"
        remarks.append(f"The stratified AUC compares {noun} {strata}; the other scores are pooled.")
    cards.show_score_tiles(scores, list_auc_tiles(selected) if strata else None)
    if by_patient and (mixed_count := count_mixed_patients(dataset)):
        remarks.append(
            f"Counted once in each class: {format_count(mixed_count, 'patient')} with samples of several classes."
        )
    subject = "The auto ensemble" if model == AUTO else study.get_model_title(model)
    if by_patient:
        subject += ", by patient"
    caption = f"{subject}, with 95% confidence intervals, {rule}."
    st.caption(escape_markdown(" ".join(filter(None, [caption, *remarks, f"{study.settings.describe_validation()}."]))))
    live.show_failures(study, summary["failures"])
    show_notes(summary["notes"])
    strata_views.show_test_estimate(study)
    strata_views.show_breakdowns(study)

others = [row["name"] for row in rows[:MAX_CURVES] if show_all]
by_model = {
    name: compute_decisions(held_out, dataset, name, get_goal(summary, name), by_patient=by_patient)
    for name in (*others, model)
}
views = {
    "ROC curve and confusion matrix": show_roc_and_confusion,
    "Precision, recall and calibration": show_precision_and_calibration,
}
cards.show_tabs(views, study, by_model, model, positive, by_patient, key="results-view")

if len(dataset.classes) > 2:
    caption = f"{study.get_model_title(model)}: each class against the rest, {rule}."
    cards.show_class_scores(score_classes(*by_model[model], dataset.class_titles), caption)
get_views(dataset.modality.name).show_results(study, model, goal, positive)
if verdicts := comparisons.join_verdicts(study):
    st.markdown(escape_markdown(verdicts))
    comparisons.show_finished(study)
advice = "The row to quote is auto, whose score includes the choice among models. The best single row is partly chance."
if "adjusted_estimate" in summary:
    advice = "Quote the headline, which is that of auto. The best single row is partly chance."
thresholds = [format_row_threshold(summary, row) for row in rows]
cards.show_leaderboard(rows, thresholds, f"{describe_leaderboard_auc(summary)} {advice}".strip())
st.caption(f"In the saved ensemble: {study.describe_ensemble()}.")
strata_views.show_confounders(study)
show_findings(dataset.findings[:12])
session.show_page_link("threshold", "Next: choose the threshold")
session.show_page_link("paper", "Statistics and files for a paper")

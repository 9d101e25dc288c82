"""The Combine page's views."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.combination.calculator import CAUTION, chain_results
from dxlab.combination.combination import Combination
from dxlab.metrics.scores import Counts, format_scores
from dxlab.plots import inference as inference_plots
from dxlab.plots import performance, screening
from dxlab.plots.style import BRAND, GREY, escape_label
from dxlab.results.scored_study import ScoredStudy
from dxlab.services.combining import Panel
from dxlab.services.study import Study
from pages.compat import Container
from pages.components import cards
from pages.components.text import escape_markdown, format_percent, show_headline, show_notes

_RESULTS = {"Not taken": None, "Negative": False, "Positive": True}
_COUNT_TITLES = {
    "tp": "True positives",
    "fn": "False negatives",
    "fp": "False positives",
    "second_tests": "Second tests",
}

get_combination = lru_cache(maxsize=4)(Panel.build_combination)


@lru_cache(maxsize=4)
def get_panel(studies: tuple[Study, ...], names: tuple[str, ...]) -> Panel:
    """`names` is part of the cache key, since a study can be renamed."""
    return Panel(studies)


def choose_prevalence(study_prevalence: float, key: str) -> float:
    percent = st.number_input(
        f"Prevalence, % (this study: {100 * study_prevalence:.3g}%)",
        0.001,
        99.0,
        min(max(float(f"{100 * study_prevalence:.3g}"), 0.001), 99.0),
        1.0,
        "%g",
        key=f"prevalence-{key}",
        persist_state="session",
        width=230,
        help="The fraction of those tested who have the condition. In screening it is far lower than in most studies.",
    )
    return percent / 100


def _build_widget_key(studies: list[ScoredStudy] | tuple[Study, ...]) -> str:
    return "-".join(study.id[:8] for study in studies)


def show_combined_scores(combination: Combination) -> None:
    table, count = pd.DataFrame(combination.rows), len(combination.names) + 1
    labels = [escape_label(name, 36) for name in table["test"][:count]]
    figure = performance.plot_auc_intervals(table[:count], labels, [BRAND, *[GREY] * (count - 1)], 80 + 50 * count)
    caption = "Held-out AUC with 95% confidence intervals, on the same patients and folds."
    cards.show_chart("Alone and together", figure, table[:count], key="together", caption=caption)
    gains = {name: f"{g.value:+.3f} ({g.low:+.3f} to {g.high:+.3f})" for name, g in combination.gains.items()}
    shown = pd.DataFrame(
        {
            "Test": row["test"],
            "Patients": row["patients"],
            **format_scores(row, ("auc", "sensitivity", "specificity")),
            "AUC gained by combining": gains.get(row["test"], ""),
        }
        for row in combination.rows
    )
    caption = "The gains' confidence intervals are paired, and so narrower than the AUCs'. The CSV has each patient."
    cards.show_table("Scores", shown, combination.to_frame(), key="combined", caption=caption)


def show_serial_testing(combination: Combination) -> None:
    names, key = combination.names, _build_widget_key(list(combination.studies))
    chosen: list[int] = []
    thresholds = []
    # A screening test needs high sensitivity, so its default threshold is a third of the prevalence odds.
    for column, title, odds_divisor in zip(
        st.container(border=True).columns(2), ("Screen with", "Confirm with"), (3, 1), strict=True
    ):
        tests = [test for test in range(len(names)) if test not in chosen]
        options: dict = {"format_func": names.__getitem__, "persist_state": "session"}
        chosen.append(column.selectbox(title, tests, key=f"{title}-{key}-{chosen}", **options))
        study_prevalence = combination.prevalences[chosen[-1]]
        start = max(
            0.01, round(float(study_prevalence / (study_prevalence + odds_divisor * (1 - study_prevalence))), 2)
        )
        options = {"key": f"{title}-{key}-threshold-{chosen}", "persist_state": "session"}
        thresholds.append(column.slider("Positive from this probability up", 0.0, 1.0, start, 0.01, **options))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        prevalence = choose_prevalence(combination.pool.prevalence, key)
        table = combination.in_sequence(chosen[0], chosen[1], (thresholds[0], thresholds[1]), prevalence)
        both = table.to_dict("index")["both"]
        st.markdown(
            f"Of 1,000 people screened, **{both['second_tests']}** go on to the second test. "
            f"**{both['tp']}** are found (true positives) "
            f"and **{both['fn']}** missed (false negatives), with **{both['fp']}** false positives."
        )
    plans = [f"{names[chosen[0]]} alone", f"{names[chosen[1]]} alone", "Screen, then confirm"]
    shown = pd.DataFrame(
        {
            "Plan": plan,
            **format_scores(row, ("sensitivity", "specificity")),
            **{title: row[name] for name, title in _COUNT_TITLES.items()},
        }
        for plan, row in zip(plans, table.to_dict("records"), strict=True)
    )
    caption = "From held-out patients who had both tests. Thresholds picked by eye flatter the counts a little."
    cards.show_table("Per 1,000 people", shown, table.reset_index(), key="sequence", caption=caption)
    figure = screening.plot_icon_array(Counts(*(both[name] for name in Counts._fields)))
    cards.show_chart("Screen, then confirm", figure, table.reset_index(), key="screened")


def show_patient_probability(combination: Combination) -> None:
    key, box = _build_widget_key(list(combination.studies)), st.container(border=True)
    box.caption("Type each test's probability from the Predict page, in %. Leave a test empty if it was not taken.")
    grid, options = box.grid(3, min_column_width=200), {"placeholder": "Not taken", "persist_state": "session"}
    typed = [
        grid.number_input(escape_markdown(name), 0.0, 100.0, None, 5.0, "%g", f"person-{key}-{test}", **options)  # type: ignore[call-overload]
        for test, name in enumerate(combination.names)
    ]
    if (taken := np.array([each is not None for each in typed])).any():
        probability = combination.probability([None if each is None else each / 100 for each in typed])
        title = combination.studies[0].dataset.class_titles[1]
        st.metric(escape_markdown(f"Probability of {title}"), format_percent(probability), border=True, width=300)
        weights = zip(np.array(combination.names)[taken], combination.pool.get_weights(taken), strict=True)
        st.caption(
            escape_markdown(
                f"At these patients' prevalence of {combination.pool.prevalence:.0%}. The evidence is weighted: "
                f"{', '.join(f'{name} {weight:.2f}' for name, weight in weights)}. Independent tests would each get 1."
            )
        )


VIEWS = {
    "Alone and together": show_combined_scores,
    "Screen, then confirm": show_serial_testing,
    "One person": show_patient_probability,
}


def show_calculator(panel: Panel, top: Container) -> None:
    st.warning(CAUTION, icon=":material/warning:")
    with st.container(border=True, horizontal=True, vertical_alignment="bottom", gap="medium"):
        options: dict = {"persist_state": "session", "key": "calculator-prevalence", "width": 150}
        prevalence = st.number_input("Prevalence, %", 0.01, 99.0, 1.0, 1.0, "%g", **options) / 100
        options = {"persist_state": "session", "required": True, "default": "Positive"}
        results = [
            _RESULTS[st.segmented_control(escape_markdown(name), list(_RESULTS), key=f"result-{study.id}", **options)]
            for study, name in zip(panel.studies, panel.names, strict=True)
        ]
    steps = chain_results(panel.studies, results, prevalence)
    with top:
        show_headline(
            "If the tests are independent, "
            f"these results move one person's probability from {format_percent(prevalence)} to "
            f"{format_percent(steps['probability'].iloc[-1])}."
        )
    ratios = "; ".join(f"{row.test} {row.likelihood_ratio:.3g}" for row in steps[1:].itertuples())
    caption = f"Likelihood ratios at each study's saved threshold: {ratios}." if ratios else None
    cards.show_chart(
        "After each result", inference_plots.plot_probability_steps(steps), steps, key="steps", caption=caption
    )
    show_notes([f"{panel.cohort.incompatibility} So there is no score for the combination."])

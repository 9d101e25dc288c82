"""The audit: a permutation test, confounders, data leakage, subgroups and a learning curve."""

import streamlit as st

from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.execution.cluster.choice import get_selected_cluster
from dxlab.services.auditing import AuditJob, read_last_options, read_partial_audit
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from pages.components import audit_views, cards, cluster, pickers, session
from pages.components.actions import get_study_key
from pages.components.fragments import rerun_every
from pages.components.progress import show_job_progress
from pages.components.text import escape_markdown, format_duration, show_error, show_headline


def estimate_audit_seconds(study: Study, options: AuditOptions) -> float:
    """Extrapolate from the study's fit times: one run per permutation, and about 30 for the other tests.

    The default audit costs about five runs if its kernel test settles the answer.
    """
    subject, settings = AuditContext(study, options), study.settings
    run = study.status.seconds / settings.repeats
    if not subject.is_full_procedure:
        run = 0.3 + 8 * study.leaderboard["seconds"].reindex(subject.settings.models).fillna(0.1).sum()
    return run * len(subject.rows) / len(study.dataset) * (5 if options.is_adaptive else options.max_shuffles + 30)


def show_audit_controls(study: Study, label: str) -> None:
    if not is_own(study):
        st.caption("Only the study's owner can audit it.")
        return
    defaults, key = read_last_options(study), study.id
    row = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
    button = row.container(width="content")
    st.session_state.setdefault(f"shuffles-{key}", defaults.shuffles)
    permutation_count = row.number_input(
        "Permutations",
        19,
        9_999,
        None,
        20,
        placeholder="Until settled",
        width=170,
        key=f"shuffles-{key}",
        persist_state="session",
    )
    full = False
    if not AuditContext(study, AuditOptions()).is_full_procedure:
        help_text = "Without it, the tests that train again use the quick models only, and say so."
        full = row.toggle(
            "Train networks and searches again too",
            defaults.full,
            help=help_text,
            key=f"full-{key}",
            persist_state="session",
        )
    options = AuditOptions(permutation_count, full)
    location = " on this machine" if get_selected_cluster() else ""
    st.caption(f"Roughly {format_duration(estimate_audit_seconds(study, options))}{location}.")
    cluster.show_cluster_menu()
    if button.button(label, type="primary", icon=":material/play_arrow:"):
        AuditJob(study, options).start()
        st.rerun()


@rerun_every(2)
def show_running_audit(study: Study) -> None:
    show_job_progress(study.audit_status, study.cancel_audit, is_own(study), key=f"audit-{get_study_key(study)}")
    cards.show_tabs(audit_views.VIEWS, study, read_partial_audit(study), key="audit-view")


study = session.require_finished_study()
status, results = study.audit_status, study.audit
if status and status.state == "running":
    show_headline("Auditing. You can change pages or close the tab: it carries on.")
    show_running_audit(study)
elif results:
    show_headline(results["verdict"])
    if status and status.state != "done":
        st.info("A later audit stopped before it finished. These are the earlier results.", icon=":material/info:")
        if status.error:
            show_error(status.error)
    for name, reason in results["failures"].items():
        st.warning(escape_markdown(f"The test '{name}' could not be run. {reason}"), icon=":material/warning:")
    cards.show_tabs(audit_views.VIEWS, study, results, key="audit-view")
    with st.container(horizontal=True):
        pickers.show_report_download(study)
    with st.expander("Audit again, more thoroughly", type="compact"):
        show_audit_controls(study, "Run the audit")
else:
    show_headline(
        "The audit stopped before it finished. Its finished tests are kept."
        if status
        else "Find out whether this score is real, before a referee or a clinic does."
    )
    if status and status.error:
        show_error(status.error)
    with st.container(border=True):
        show_audit_controls(study, "Resume the audit" if status else "Run the audit")
    audit_views.show_introduction()

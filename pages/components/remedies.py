"""The Data page's findings, each with a button that applies or reverts its remedy."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from dxlab.checks.few_events import suggest_feature_count
from dxlab.checks.relations import DuplicatePolicy
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from pages.components import saved_state
from pages.components.text import show_finding

_MAX_FINDINGS_SHOWN = 12
_REREAD_LABELS = {"missing-code": "Treat as missing", "category-codes": "Treat as categories"}

RemedyAction = tuple[str, str, Any]  # a button's label, and the session state key and value that it sets


def _get_remedy(name: str, token: str, default: Any) -> Any:
    """The default is saved too, so that a later change to a study's data is noticed."""
    saved_state.set_value(f"{name}-{token}", value := saved_state.get_value(f"{name}-{token}", default))
    return value


def get_duplicate_policy(token: str) -> DuplicatePolicy:
    return DuplicatePolicy(_get_remedy("copies", token, "together"), _get_remedy("conflicts", token, None))


def pop_reread_request(token: str) -> Finding | None:
    """Return the finding whose remedy was just chosen, if that needs the file to be read again."""
    return st.session_state.pop(f"reread-{token}", None)


def get_selected_feature_count(token: str) -> int:
    return _get_remedy("few-inputs", token, 0)


def register_widget_keys(**keys: Any) -> None:
    """Record the keys of the widgets that remedies set; they depend on the file and its target."""
    st.session_state.setdefault("remedy-keys", {}).update(keys)


def _list_actions(finding: Finding, dataset: Dataset, token: str) -> list[RemedyAction]:
    state, keys, subject = st.session_state, st.session_state["remedy-keys"], finding.subject
    if subject == "copies" and finding.code in ("duplicate-samples", "repeated-patients"):
        labels = {"together": "Keep in one fold", "drop": "Drop the duplicates", "apart": "Treat as unrelated"}
        policies = [
            policy
            for policy in labels
            if policy != get_duplicate_policy(token).copies
            and (policy != "drop" or finding.code == "duplicate-samples")
        ]
        return [(labels[policy], f"copies-{token}", policy) for policy in policies]
    if finding.code == "conflicting-labels" and subject:
        return [
            ("Take them back", f"conflicts-{token}", "keep")
            if finding.is_handled
            else ("Leave them out", f"conflicts-{token}", "drop")
        ]
    if finding.code in ("identifier-column", "target-leak") and subject != state.get(keys["patient"]):
        others = [name for name in state[keys["ignore"]] if name != subject]
        return [
            ("Use as a feature", keys["ignore"], others)
            if finding.is_handled
            else ("Leave it out", keys["ignore"], [*others, subject])
        ]
    if finding.code in _REREAD_LABELS:
        return [(_REREAD_LABELS[finding.code], f"reread-{token}", finding)]
    if finding.code == "few-events" and not subject:
        count = suggest_feature_count(dataset.labels, dataset.patients)
        selected_count = get_selected_feature_count(token)
        return [
            ("Use all features", f"few-inputs-{token}", 0)
            if selected_count
            else (f"Let each fold pick {count}", f"few-inputs-{token}", count)
        ]
    if finding.code == "few-events" and len(dataset.classes) > 2:
        return [("Leave this class out", keys["drop"], [*state[keys["drop"]], *keys["class_members"][subject]])]
    return [("Take them back", keys["drop"], [])] if finding.code == "skipped-samples" and subject else []


def _make_setter(key: str, value: Any) -> Callable[[], None]:
    def set_value() -> None:
        if isinstance(value, Finding):  # a request for one run
            st.session_state[key] = value
        else:
            saved_state.set_value(key, value)

    return set_value


def show_remedies(dataset: Dataset, token: str) -> None:
    # `show_grouping` already reports the handled grouping finding.
    findings = [each for each in dataset.findings if not (each.subject == "grouping" and each.is_handled)]
    for number, finding in enumerate(findings[:_MAX_FINDINGS_SHOWN]):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            show_finding(finding)
            if actions := _list_actions(finding, dataset, token):
                with st.container(width=190, gap="xxsmall"):
                    for label, key, value in actions:
                        st.button(
                            label,
                            f"remedy-{token}-{number}-{label}",
                            on_click=_make_setter(key, value),
                            width="stretch",
                        )
    if len(findings) > _MAX_FINDINGS_SHOWN:
        st.caption(f"And {len(findings) - _MAX_FINDINGS_SHOWN:,} more, which `dxlab check` lists.")

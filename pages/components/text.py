"""Messages that may contain user-supplied text, which is escaped, and number formats."""

import re
from collections.abc import Iterable
from pathlib import Path

import streamlit as st

from dxlab.datasets.finding import Finding
from dxlab.export import card

# The core's messages name a command-line option only like this, after the words that a page's control uses.
_OPTION_HINT = re.compile(r" \(--[a-z][^()]*\)")


def escape_markdown(text: object) -> str:
    return card.escape_markdown(_OPTION_HINT.sub("", str(text)))


def show_headline(sentence: str) -> None:
    st.container(key="answer").markdown(escape_markdown(sentence))


def show_error(error: object) -> None:
    st.error(escape_markdown(error), icon=":material/error:")


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        st.info(escape_markdown(note), icon=":material/info:")


def show_finding(finding: Finding) -> None:
    text = f"{escape_markdown(finding.message)}  \n:small[{finding.consequence}]"
    if finding.is_handled:
        st.info(text, icon=":material/check_circle:")
    else:
        st.warning(text, icon=":material/warning:")


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        show_finding(finding)


def format_percent(probability: float) -> str:
    return "over 99.9%" if probability > 0.999 else "under 0.1%" if probability < 0.001 else f"{probability:.1%}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def parse_typed_path(typed: str) -> Path:
    return Path(typed.strip().strip('"')).expanduser()  # Windows copies a path with quotes

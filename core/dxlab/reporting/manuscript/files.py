"""Assembling a study's manuscript: `manuscript.docx`, `figures/` and `tables/`."""

from collections import Counter

import pandas as pd

from dxlab.plots.blocks import join_with_and
from dxlab.reporting.checklist import build_checklist
from dxlab.reporting.exhibits.exhibit import Analysis, Section
from dxlab.reporting.exhibits.sections import build_sections
from dxlab.reporting.manuscript.document import Document
from dxlab.reporting.manuscript.figures import get_width_mm, render_chart
from dxlab.reporting.manuscript.methods_text import build_methods
from dxlab.reporting.manuscript.references import list_cited_references
from dxlab.reporting.manuscript.stard import build_stard_checklist
from dxlab.results.comparisons import list_verdicts
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.spreadsheet import to_csv_bytes

DOCUMENT_NAME = "manuscript.docx"


def build_manuscript_files(study: ScoredStudy) -> dict[str, bytes]:
    """Return the content of each file, by its relative path."""
    analysis = Analysis(study)
    sections = build_sections(analysis)
    numbers = _number_exhibits(sections)
    methods = build_methods(analysis, numbers)
    document, files = Document(study.name), {}
    document.add_paragraph(
        "A draft of the Methods and Results. The design, the participants, the measurements and the reference standard "
        "are for the authors to describe. Numbers in brackets are 95% confidence intervals (CI)."
    )
    document.add_heading("Methods", 1)
    for title, paragraphs in methods.items():
        _add_subsection(document, title, paragraphs)
    document.add_heading("Results", 1)
    for section in sections:
        citation = join_with_and([numbers[exhibit.key] for exhibit in section.exhibits])
        first, *others = section.paragraphs
        _add_subsection(document, section.title, [f"{first} See {citation}." if citation else first, *others])
        for exhibit in section.exhibits:
            label = f"{numbers[exhibit.key]}. {exhibit.title}."
            files[f"tables/{exhibit.key}.csv"] = to_csv_bytes(exhibit.data)
            if exhibit.table is not None:
                document.add_table(exhibit.table, label, exhibit.caption)
            if exhibit.chart is not None:
                rendered = render_chart(exhibit.chart)
                document.add_figure(rendered.pop("png"), get_width_mm(exhibit.chart), label, exhibit.caption)
                files |= {f"figures/{exhibit.key}.{suffix}": content for suffix, content in rendered.items()}
    _add_subsection(document, "Further checks", _list_cautions(study))
    document.add_heading("References", 1)
    for reference in list_cited_references(" ".join(text for paragraphs in methods.values() for text in paragraphs)):
        document.add_paragraph(reference)
    checklists = {
        ("tripod_ai", "TRIPOD+AI"): build_checklist(study, numbers),
        ("stard", "STARD 2015"): build_stard_checklist(study, numbers),
    }
    for (key, title), items in checklists.items():
        table = pd.DataFrame(
            [(*item, answer or "For the authors") for *item, answer in items], columns=["Item", "Topic", "This study"]
        )
        document.add_heading(f"{title} checklist", 1, starts_page=True)
        document.add_table(
            table, f"{title}.", "The topics are shortened. Use the statement's own form for a submission."
        )
        files[f"tables/{key}_checklist.csv"] = to_csv_bytes(table)
    return {DOCUMENT_NAME: document.to_bytes(), **files}


def _number_exhibits(sections: list[Section]) -> dict[str, str]:
    counts, numbers = Counter[str](), {}
    for exhibit in (exhibit for section in sections for exhibit in section.exhibits):
        kind = "Table" if exhibit.chart is None else "Figure"
        counts[kind] += 1
        numbers[exhibit.key] = f"{kind} {counts[kind]}"
    return numbers


def _add_subsection(document: Document, title: str, paragraphs: list[str]) -> None:
    document.add_heading(title, 2)
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)


def _list_cautions(study: ScoredStudy) -> list[str]:
    """Return what a referee would need to know beside the scores."""
    summary = {key: value for key, value in study.summary.items() if key != "added_value"}  # it has its own section
    findings = [f"{each.title}: {each.anonymous_message}" for each in study.dataset.findings if not each.is_handled]
    audit = study.audit["verdict"] if study.audit else "The study has not been audited for chance or confounders."
    return [*summary["notes"], *list_verdicts(summary), *findings, audit]

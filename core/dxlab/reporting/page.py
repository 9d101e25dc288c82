"""Rendering of the report's template."""

import json
import logging
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from plotly.io.json import to_json_plotly

from dxlab.auditing import captions
from dxlab.datasets.finding import Finding
from dxlab.metrics.scores import HEADLINE_SCORES, TITLES, format_score, read_estimate
from dxlab.models.registry import AUTO
from dxlab.plots.blocks import Block
from dxlab.reporting import methods, sections, what_if
from dxlab.reporting.audit_section import build_audit_blocks
from dxlab.reporting.checklist import build_checklist
from dxlab.reporting.command import build_command
from dxlab.reporting.exhibits.exhibit import Analysis
from dxlab.reporting.exhibits.sections import build_sections
from dxlab.reporting.explanation_section import build_explanation_blocks
from dxlab.reporting.strata_section import build_strata_blocks
from dxlab.results.comparisons import list_verdicts
from dxlab.results.headline import build_headline, describe_fold_thresholds, describe_rule, describe_strata
from dxlab.results.operating_point import OperatingPoint
from dxlab.results.scored_study import ScoredStudy
from dxlab.results.strata_tables import list_auc_tiles
from dxlab.utils.compat.plotly import get_figure_properties
from dxlab.utils.errors import describe_failure
from dxlab.utils.files import write_atomically

_log = logging.getLogger(__name__)


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))


def _serialize_figure(value: Any) -> Any:
    """Return a figure as plain data for the template to escape, without Plotly's theme, since the page has its own."""
    traces, layout = get_figure_properties(value)
    return json.loads(to_json_plotly({"data": traces, "layout": {k: v for k, v in layout.items() if k != "template"}}))


def _try_build_explanation(study: ScoredStudy, thorough: bool) -> list[Block]:
    try:
        return build_explanation_blocks(study, thorough)
    except Exception as error:  # a failed explanation must not fail a finished study
        _log.warning("The report has no explanation. %s", describe_failure(error))
        return [Block("Not available", "The explanation could not be computed.")]


def render_report(study: ScoredStudy, *, with_patients: bool = False, thorough: bool = True) -> str:
    dataset, audit = study.dataset, study.audit
    scores = {name: read_estimate(study.estimate, name) for name in HEADLINE_SCORES}
    from_audit = [Finding.from_json(f) for f in audit["findings"][len(dataset.findings) :]] if audit else []
    participants, *paper_sections = build_sections(Analysis(study))
    tiles = [
        (title, *(format_score("auc", part) for part in auc)) for title, auc in list_auc_tiles(study.summary).items()
    ]
    tiles += [(TITLES[name], *(format_score(name, part) for part in scores[name])) for name in HEADLINE_SCORES[1:]]
    return _load_template().render(
        study=study,
        headline=build_headline(study.summary),
        audit=audit,
        tiles=tiles,
        rule=describe_rule(study.summary),
        fold_thresholds=describe_fold_thresholds(study.get_goal()),
        strata=describe_strata(study.summary),
        notes=[
            *study.summary["notes"],
            *list_verdicts(study.summary),
        ],
        findings=[(f, f.message if with_patients else f.anonymous_message) for f in (*from_audit, *dataset.findings)],
        participants=participants,
        paper_sections=paper_sections,
        methods=methods.describe_methods(study),
        scores=[*build_strata_blocks(study), *sections.build_score_blocks(study)],
        what_if=what_if.build_what_if_data(study, OperatingPoint.from_study(study, AUTO, study.get_goal())),
        what_if_script=what_if.read_asset("js"),
        what_if_style=what_if.read_asset("css"),
        audit_blocks=build_audit_blocks(study, audit) if audit else [],
        audit_notes=[captions.describe_attention(study, row) for row in audit["attention"]] if audit else [],
        needed=captions.describe_sample_size(study, 0.1),
        explanation=_try_build_explanation(study, thorough),
        patients=sections.build_patient_blocks(study) if with_patients else [],
        command=build_command(study),
        checklist=build_checklist(study),
        as_script=_serialize_figure,
        plotly=files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8"),
    )


def write_report(study: ScoredStudy, *, thorough: bool = False) -> None:
    write_atomically(study.store.report_path, render_report(study, thorough=thorough).encode())

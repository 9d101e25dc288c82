"""All sections of the results, in the order of a paper."""

from collections.abc import Callable

from dxlab.reporting.exhibits.comparison import build_added_value_section
from dxlab.reporting.exhibits.exhibit import Analysis, Section
from dxlab.reporting.exhibits.external import build_external_sections
from dxlab.reporting.exhibits.markers import build_markers_section
from dxlab.reporting.exhibits.participants import build_participants_section
from dxlab.reporting.exhibits.performance import build_performance_section
from dxlab.reporting.exhibits.printed_models import build_printed_models_section

_BUILDERS: tuple[Callable[[Analysis], Section | None], ...] = (
    build_participants_section,
    build_performance_section,
    build_added_value_section,
    build_markers_section,
    build_printed_models_section,
)


def build_sections(analysis: Analysis) -> list[Section]:
    """A section that does not apply to the study is left out."""
    return [*filter(None, (build(analysis) for build in _BUILDERS)), *build_external_sections(analysis)]

import subprocess
import sys
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from dxlab.datasets.modality import Modality
from pages.components import modality_views

DEFAULT_VIEWS_SCRIPT = """
from types import SimpleNamespace
from pages.components.modality_views import ModalityViews

dataset = SimpleNamespace(modality=SimpleNamespace(name="signals"))
ModalityViews().{call}
"""


def test_modality_without_views_gets_the_defaults(monkeypatch):
    modality_type = type("SignalModality", (Modality,), {"__module__": "dxlab.modalities.signal.modality"})
    monkeypatch.setattr(modality_views, "get_modality", lambda name: modality_type())
    assert type(modality_views.get_views.__wrapped__("signals")) is modality_views.ModalityViews


@pytest.mark.parametrize("call", ["show_exploration(dataset)", "show_explanation(SimpleNamespace(dataset=dataset))"])
def test_default_view_reports_that_no_view_exists(call):
    app = AppTest.from_string(DEFAULT_VIEWS_SCRIPT.format(call=call), default_timeout=60).run()
    assert "view for this kind of data" in app.markdown[0].value


def test_table_views_and_report_do_not_import_opencv():
    script = (
        "import sys, app, pages.modalities.sources, pages.modalities.table.views;"
        "import dxlab.reporting.page, dxlab.modalities.table.reporting;"
        "print('cv2' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert output.strip() == "False"

import shutil

import pytest

import dxlab
from tests.pages.visitor import Visitor


@pytest.fixture
def visitor():
    return Visitor()


@pytest.fixture
def saved(study, workspace):
    return dxlab.open_study(shutil.copytree(study.folder, workspace / "saved"))


@pytest.fixture(autouse=True)
def skip_component_scan(monkeypatch):
    """Each AppTest would read every installed package's metadata, which takes longer than most pages."""
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", lambda: [])


@pytest.fixture(autouse=True)
def skip_keras_cleanup(monkeypatch):
    """Once another test has imported Keras, Streamlit would end each run with a second of garbage collection."""
    monkeypatch.setattr("streamlit.runtime.scriptrunner.script_runner._clean_problem_modules", lambda: None)

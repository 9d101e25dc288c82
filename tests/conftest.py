import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from hypothesis import settings

import dxlab
from dxlab.reporting.page import write_report
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.simulation.thermograms import simulate_thermograms
from tests.simulated import make_clinic_table, write_files

os.environ["DXLAB_EXAMPLES"] = "off"  # a test's server would otherwise build them
os.environ["DXLAB_AUTO_AUDIT"] = "off"
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
DIRECTORIES_WITHOUT_REPORTS = {
    "checks",
    "explain",
    "grouping",
    "inference",
    "modalities",
    "model_selection",
    "models",
    "sensors",
}


def pytest_collection_modifyitems(items):
    """Mark tests by their directory and fixtures. A test that gets no marker of a slow tier is `quick`."""
    for item in items:
        if item.path.parent.name in ("browser", "pages"):
            item.add_marker(item.path.parent.name)
        # A test may also request a fixture by a parameter that names it.
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        fixtures = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
        if fixtures & {"real_data", "image_study", "cell_study", "grid_study"}:
            item.add_marker("slow")
        if not any(map(item.get_closest_marker, ("browser", "pages", "slow"))):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("DXLAB_WORKSPACE", str(tmp_path / "workspace"))
    return tmp_path / "workspace"


@pytest.fixture(autouse=True)
def skip_unread_reports(request):
    if request.path.parent.name in DIRECTORIES_WITHOUT_REPORTS:
        request.getfixturevalue("without_reports")


@pytest.fixture
def without_reports(monkeypatch):
    """For tests that train many small studies, where writing each report takes as long as the training."""
    monkeypatch.setattr("dxlab.reporting.page.write_report", lambda study, thorough: None)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DXLAB_REAL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.exists():
        pytest.skip("the real data is not here")
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Trains a study once for all of xdist's workers, and gives each its own copy."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def train_once(name, make):
        with FileLock(shared / f"{name}.lock"), pytest.MonkeyPatch.context() as patch:
            patch.setenv("DXLAB_WORKSPACE", str(tmp_path_factory.mktemp("cache")))
            patch.setattr("dxlab.reporting.page.write_report", write_report)  # whichever test asks first
            if not (shared / name).exists():
                make().folder.rename(shared / name)
        return dxlab.open_study(shutil.copytree(shared / name, tmp_path_factory.mktemp("copy") / name))

    return train_once


@pytest.fixture(scope="session")
def study(trained):
    """The default models with every toggle on. Tests that change a study copy this one first."""
    recipe = dxlab.TableRecipe(augment=2, expand=True, polynomial=2)
    return trained("table", lambda: dxlab.train(dxlab.load(make_clinic_table()), recipe=recipe, repeats=2))


@pytest.fixture(scope="session")
def three_class_study(trained):
    return trained(
        "three", lambda: dxlab.train(dxlab.load(make_clinic_table(classes=("mild", "none", "severe"))), repeats=1)
    )


@pytest.fixture(scope="session")
def simulation():
    """Few patients with obvious tumours, so that a short training learns."""
    return simulate_thermograms(40, 2, diameter_mm=(30, 40), cover_mm=(1.5, 3), seed=1)


@pytest.fixture(scope="session")
def thermogram_zip(simulation, tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("images") / "simulated.zip", simulation.encode_files())


@pytest.fixture(scope="session")
def image_study(thermogram_zip, trained):
    architecture, recipe = dxlab.Architecture(trainings=2, epochs=16), dxlab.ImageRecipe(augment=4)
    options = {"models": "blocks,logistic,forest_asymmetry", "folds": 4, "recipe": recipe, "architecture": architecture}
    return trained("images", lambda: dxlab.train(dxlab.load(thermogram_zip), **options))


@pytest.fixture(scope="session")
def cell_zip(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("cells") / "simulated.zip", encode_files(simulate_cells(10, 25)))


@pytest.fixture(scope="session")
def cells(cell_zip, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DXLAB_WORKSPACE", str(tmp_path_factory.mktemp("cache")))
        return dxlab.load(cell_zip, positive="tumour cell")


@pytest.fixture(scope="session")
def cell_study(cells, trained):
    recipe = dxlab.CellRecipe(size=(24, 24), filter=True, activity=(400, 620))
    architecture = dxlab.Architecture(filters=(8, 8), contrast=False, top="gap", trainings=1, epochs=4)
    options = {"models": "blocks,additive_intensity", "folds": 3, "recipe": recipe, "architecture": architecture}
    return trained("cell study", lambda: dxlab.train(cells, **options))


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """The marker differs only between the sites, and one site saw most of the sick."""
    rng = np.random.default_rng(0)
    site = np.arange(200) % 2
    table = pd.DataFrame({"patient": [f"person{n}x" for n in range(200)], "site": np.array(["north", "south"])[site]})
    table = table.assign(marker=3 * site + rng.normal(size=200), y=(rng.random(200) < 0.15 + 0.7 * site).astype(int))
    study = dxlab.train(
        dxlab.load(table, ignore="site"), models="logistic", repeats=1, out=tmp_path_factory.mktemp("audit")
    )
    dxlab.audit(study, shuffles=19)
    return study


@pytest.fixture(scope="session")
def grid_study(trained):
    options = {"models": "tree,knn", "folds": 3, "grid": True, "select_curve": True, "tune": 20}
    return trained("grid", lambda: dxlab.train(dxlab.load(make_clinic_table()), **options))

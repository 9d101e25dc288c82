import re
import shutil
from pathlib import Path

import pytest

import dxlab
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def test_documented_python_examples_run(study, thermogram_zip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clinic_table().to_csv("patients.csv", index=False)
    shutil.copy(study.folder / "model.zip", ".")
    shutil.copy(thermogram_zip, "thermograms.zip")
    made = {}
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text("utf-8"), re.S)), made)
    assert made["probabilities"].shape == (90, 2) and len(made["trials"]) == 30 and len(made["heat"]) == 80
    assert dxlab.load_model("study/model.zip").goal.kind == "sensitivity"


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_documentation_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


def test_server_imports_no_heavy_library():
    heavy = {"tensorflow", "keras", "shap", "xgboost", "lightgbm", "catboost", "sklearn"}
    script = f"import app, sys; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "[]"


def test_pinned_requirements_satisfy_project_dependencies():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if "==" in line and not line.lstrip().startswith("#")]
    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        versions = [next(iter(pin.specifier)).version for pin in pins if pin.name == wanted.name]
        assert versions and all(version in wanted.specifier for version in versions), wanted
    assert not [line for line in lines if "://" in line]


def test_wheel_contains_dashboard_in_single_top_level_package(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()} == {"dxlab"}
    script = "from dxlab.cli.commands.dashboard import get_app_path; print(get_app_path().parent)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    folder = Path(
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True).strip()
    )
    assert folder.is_relative_to(tmp_path.resolve())
    assert all((folder / name).exists() for name in ("pages/data.py", "assets/logo.svg", ".streamlit/config.toml"))


def test_run_script_names_unsupported_interpreter(tmp_path):
    (python := tmp_path / "python").write_text('#!/bin/sh\n[ "$1" = --version ] && echo "Python 3.9.18"\n')
    python.chmod(0o755)
    environment = os.environ | {"PYTHON": str(python), "VENV": str(tmp_path / "venv")}
    result = subprocess.run([ROOT / "run", "setup"], env=environment, capture_output=True, text=True)
    assert result.returncode == 2 and "3.11 to 3.14" in result.stderr and "Python 3.9.18" in result.stderr

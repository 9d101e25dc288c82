import subprocess
import sys

import pandas as pd
import pytest


def run_predict_without(module, study, data, output_path):
    program = f"import sys; sys.modules[{module!r}] = None; from dxlab.cli import main; sys.exit(main())"
    arguments = ["predict", study.folder / "model.zip", data, "--out", output_path]
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)


def test_network_is_scored_without_keras(cell_study, cell_zip, tmp_path):
    model = cell_study.model()
    assert model.predictor.networks
    result = run_predict_without("keras", cell_study, cell_zip, tmp_path / "scored.csv")
    assert result.returncode == 0, result.stderr
    expected = model.predict_batch(cell_zip).probabilities[:, 1]
    assert pd.read_csv(tmp_path / "scored.csv")["probability"].to_numpy() == pytest.approx(expected, nan_ok=True)


def test_missing_runtime_is_named_with_its_install_command(cell_study, cell_zip, tmp_path):
    result = run_predict_without("onnxruntime", cell_study, cell_zip, tmp_path / "scored.csv")
    assert result.returncode and "pip install onnxruntime" in result.stderr and "Traceback" not in result.stderr

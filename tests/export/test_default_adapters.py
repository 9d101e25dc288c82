"""What a modality gets from the default inference and export adapters."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.export.onnx.checking import build_checked_onnx
from dxlab.results.assembly import get_reference
from tests.export.toy_modality.modality import ToySchema


def simulate_samples(seed):
    labels = np.arange(80) % 2
    values = np.random.default_rng(seed).normal(size=(80, 4)) + labels[:, None]
    return pd.DataFrame(values).add_prefix("marker ").assign(diagnosis=labels)


@pytest.fixture
def models():
    """A table model, and the same predictor under the toy modality."""
    dataset = dxlab.load(simulate_samples(0), target="diagnosis")
    model = dxlab.train(dataset, models="logistic", folds=3, repeats=1).model()
    training = replace(model.training, schema=ToySchema(model.schema.features))
    return model, replace(model, schema=training.schema, training=training, reference=get_reference(training))


def test_reader_suffices_to_predict_and_validate(models):
    table_model, model = models
    samples = simulate_samples(1)
    np.testing.assert_allclose(model.predict_proba(samples), table_model.predict_proba(samples))
    assert model.predict_table(samples)["decision"].tolist() == table_model.predict(samples).tolist()
    validation = model.validate(samples)
    assert validation.scores["auc"].value == table_model.validate(samples).scores["auc"].value
    assert validation.shift is None
    assert any("cannot tell whether" in note for note in validation.notes)


def test_default_export_writes_bundle_with_card_and_refuses_onnx(models):
    _, model = models
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        assert "Data of the modality toy" in archive.read("README.md").decode()
        assert "members/logistic.npz" in archive.namelist()
    with pytest.raises(dxlab.InputError, match="the modality 'toy' has no ONNX converter"):
        build_checked_onnx(model, model.training.inputs)

import io
import warnings
import zipfile

import numpy as np
import pytest

import dxlab
from dxlab.export.onnx.checking import build_checked_onnx, run_session
from dxlab.utils.files import read_npz, to_npz_bytes
from dxlab.utils.onnx_graph import open_session
from tests.masked_images import SHAPE, make_files, make_mask, remove_masks
from tests.pages.visitor import Visitor
from tests.simulated import write_files

pytestmark = pytest.mark.slow

REFUSAL = r"trained with supplied masks.* 4 of 4 images \('benign/patient0.png'.* and 1 more\).*scan_mask.png"


@pytest.fixture(scope="module")
def train_study(trained, tmp_path_factory):
    def train_on_files(name, files, **options):
        path = write_files(tmp_path_factory.mktemp("masks") / "data.zip", files)
        recipe = dxlab.ImageRecipe(size=(16, 16), **options)
        return trained(name, lambda: dxlab.train(dxlab.load(path), recipe=recipe, models="fourier", folds=3, repeats=1))

    return train_on_files


@pytest.fixture(scope="module")
def supplied_study(train_study):
    return train_study("supplied masks", make_files(18), own_masks=True)


@pytest.fixture(scope="module")
def automatic_study(train_study):
    return train_study("automatic masks", make_files(18, thermal=True))


@pytest.fixture
def model(supplied_study):
    return dxlab.load_model(supplied_study.folder / "model.zip")


@pytest.fixture
def older_model(supplied_study):
    """The bundle as it was saved before the steps had `mask_source`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(supplied_study.folder / "model.zip") as source, zipfile.ZipFile(buffer, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.startswith("members/"):
                arrays = dict(read_npz(content))
                del arrays["steps.image.mask_source"]
                content = to_npz_bytes(arrays)
            target.writestr(name, content)
    return dxlab.load_model(buffer)


@pytest.fixture
def masked_path(tmp_path):
    return write_files(tmp_path / "masked.zip", make_files(4, seed=1))


@pytest.fixture
def unmasked_path(tmp_path):
    return write_files(tmp_path / "unmasked.zip", remove_masks(make_files(4, seed=1)))


def predict_with_onnx(model, study, samples):
    session = open_session(build_checked_onnx(model, study.dataset.inputs[:4])[0])
    return run_session(session, dxlab.onnx_inputs(model, session, samples))[0]


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_table", "predict_batch", "validate"])
def test_own_masks_model_rejects_unmasked_images(model, unmasked_path, method):
    with pytest.raises(dxlab.InputError, match=REFUSAL):
        getattr(model, method)(unmasked_path)


@pytest.mark.parametrize("method", ["grad_cam", "feature_maps"])
def test_own_masks_model_rejects_unmasked_images_for_maps(model, unmasked_path, method, monkeypatch):
    monkeypatch.setattr(
        "dxlab.modalities.image.network_explainer.get_top_network",
        lambda predictor, layer=None: predictor.members["fourier"],
    )
    with pytest.raises(dxlab.InputError, match=REFUSAL):
        getattr(model, method)(unmasked_path)


def test_own_masks_model_rejects_arrays_and_empty_masks(model, tmp_path):
    with pytest.raises(dxlab.InputError, match="Pass each image as a file with its mask"):
        model.predict([np.zeros(SHAPE, np.uint8)])
    path = write_files(tmp_path / "new.zip", make_files(4) | {"benign/patient2_mask.png": make_mask(0)})
    with pytest.raises(dxlab.InputError, match=r"1 of 4 images \('benign/patient2.png'\)"):
        model.predict(path)


def test_exports_of_own_masks_model_match_the_bundle(model, supplied_study, masked_path, unmasked_path):
    expected = model.predict_proba(masked_path)
    np.testing.assert_allclose(predict_with_onnx(model, supplied_study, masked_path), expected, atol=1e-5)
    scores = model.predictor.members["fourier"].compute_scores(dxlab.native_input(model, "fourier", masked_path))
    np.testing.assert_allclose(model.predictor.ensemble.compute_probabilities({"fourier": scores}), expected)
    with pytest.raises(dxlab.InputError, match=REFUSAL):
        predict_with_onnx(model, supplied_study, unmasked_path)
    with pytest.raises(dxlab.InputError, match=REFUSAL):
        dxlab.native_input(model, "fourier", unmasked_path)


def test_default_model_and_its_exports_ignore_supplied_masks(automatic_study, tmp_path):
    model = dxlab.load_model(automatic_study.folder / "model.zip")
    files = make_files(4, thermal=True, seed=1)
    masked = write_files(tmp_path / "masked.zip", files)
    unmasked = write_files(tmp_path / "unmasked.zip", remove_masks(files))
    expected = model.predict_proba(unmasked)
    np.testing.assert_array_equal(model.predict_proba(masked), expected)
    np.testing.assert_allclose(predict_with_onnx(model, automatic_study, masked), expected, atol=1e-5)
    np.testing.assert_array_equal(
        dxlab.native_input(model, "fourier", masked), dxlab.native_input(model, "fourier", unmasked)
    )


def test_older_bundle_uses_supplied_masks_without_warning(older_model, model, masked_path):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(older_model.predict_proba(masked_path), model.predict_proba(masked_path))


@pytest.mark.parametrize("method", ["predict_proba", "predict_table", "validate"])
def test_older_bundle_warns_about_unmasked_images(older_model, unmasked_path, method):
    with pytest.warns(UserWarning, match="older dxlab.*'benign/patient0.png'.*automatic breast mask"):
        getattr(older_model, method)(unmasked_path)


def test_predict_page_reports_a_missing_mask_and_scores_with_one(model):
    visitor = Visitor().open_page("predict").upload("model.zip", model.to_bytes())
    files = {path.rpartition("/")[2]: content for path, content in make_files(1, seed=1).items()}
    visitor.app.file_uploader[1].upload("patient0.png", files["patient0.png"])
    assert "trained with supplied masks" in visitor.run().text
    visitor.click("Choose another")
    for name, content in files.items():
        visitor.app.file_uploader[1].upload(name, content)
    assert "The probability of malignant is" in visitor.run().text

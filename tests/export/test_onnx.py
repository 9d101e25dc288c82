"""ONNX files beside dxlab's own probabilities. The graphs share no arithmetic with the code that they are held to."""

import json
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.export.onnx.checking import build_checked_onnx, run_session
from dxlab.export.onnx.conversion import convert_model
from dxlab.export.onnx.inputs import onnx_inputs
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.modalities.cell.onnx_export import CellSource
from dxlab.modalities.image import framing
from dxlab.modalities.image.intensity import compute_intensity_features
from dxlab.modalities.image.onnx import steps as images
from dxlab.modalities.image.onnx.resizing import resize_image
from dxlab.modalities.image.onnx.summation import sum_pairwise
from dxlab.modalities.image.steps import FeatureSteps
from dxlab.modalities.table.onnx_export import build_column_feed
from dxlab.modalities.table.onnx_steps import TableSource, build_category_pattern
from dxlab.modalities.table.recipe import TrainingRows
from dxlab.models.classical.gaussian_process import FittedGaussianProcess
from dxlab.models.neural import presets
from dxlab.models.neural.keras_model import build_model, compute_outputs, get_flat_weights
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import Predictor
from dxlab.models.registry import DEFAULT_MODELS, MODELS
from dxlab.utils.onnx_graph import Graph, open_session
from dxlab.utils.value_parsing import normalize_value
from tests.simulated import clean_table, make_blobs, make_clinic_table, warm_patch

pytestmark = pytest.mark.slow

ROUNDS_ALIKE = cv2.ipp.useIPP()  # as the graph does, which follows OpenCV's builds for x86


def make_graph_runner(output):
    """A function from the inputs of that tensor's graph to its value."""
    model = output.graph.build_model({"y": (output, [], "")}, {})
    model.graph.output[0].type.tensor_type.ClearField("shape")
    session = open_session(model.SerializeToString())
    return lambda **feed: session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})[0]


def create_model_session(model):
    return open_session(convert_model(model).SerializeToString())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", DEFAULT_MODELS["table"])
def test_onnx_matches_each_model_on_training_and_new_values(name, classes):
    x, y = make_blobs(classes=classes)
    scorer = MODELS[name].fit(x.round(1), y, 0)
    rows = np.vstack([x.round(1), 3 * x])  # XGBoost cuts at training values, where < and ≤ differ
    scores = make_graph_runner(scorer.to_onnx(Graph().add_input("x", float, ["n", 5], "")))
    np.testing.assert_allclose(scores(x=rows), scorer.compute_scores(rows), atol=1e-5 if name == "xgboost" else 1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_onnx_table_preprocessing_matches_native_matrix(seed):
    rng, dataset = np.random.default_rng(seed), dxlab.load(clean_table(seed), target="diagnosis")
    toggles = dict(zip(("scale", "unskew", "expand"), map(int, f"{seed:03b}"), strict=True))
    recipe = dxlab.TableRecipe(**toggles, polynomial=seed % 3 + 1, select=int(rng.choice([0, 0, 1, 5])))
    steps, *_ = recipe.fit_rows(TrainingRows(dataset.inputs[:80], dataset.schema.is_category, dataset.labels[:80], 0))
    matrix = make_graph_runner(TableSource(Graph(), dataset.schema).apply_steps(steps))
    feed = build_column_feed(dataset.schema, dataset.inputs)
    np.testing.assert_allclose(matrix(**feed), steps.transform(dataset.inputs), rtol=1e-8, atol=1e-8)


_TEXTS = st.tuples(
    st.sampled_from(["", " ", "\t"]),
    st.sampled_from(["oral", "ORAL", "a (b)", "A  (B)", "a b", "ä*", "Ä*", "1", "01", "-1", "1.5", "105", "x|y", "x"]),
    st.sampled_from(["", " ", ".", ".0", ",00", "\u00a0"]),
).map("".join)


@given(_TEXTS, st.lists(_TEXTS, min_size=30, max_size=30))
def test_onnx_accepts_same_category_spellings_as_dxlab(category, cells):
    text = Graph().add_input("text", object, ["n"], "")
    matches = make_graph_runner(text.op("RegexFullMatch", dtype=bool, pattern=build_category_pattern(category)))(
        text=np.array(cells, object)
    )
    assert matches.tolist() == [normalize_value(cell) == normalize_value(category) for cell in cells]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("goal", [None, dxlab.Goal("sensitivity", 0.9, positive=2)])
def test_onnx_file_scores_raw_columns_using_only_its_metadata(three_class_study, goal):
    model = three_class_study.model(goal=goal)
    content, found = build_checked_onnx(model, three_class_study.dataset.inputs)
    assert found["cases"] > 90 and {node.domain for node in onnx.load_from_string(content).graph.node} == {""}
    session, new = open_session(content), make_clinic_table(classes=("mild", "none", "severe"), seed=5)
    new.loc[:3, "Therapy"], new.loc[4, "Age"] = ["ORAL ", "surgery", "", "None"], np.nan
    facts = {name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items()}
    feed = {"numbers": new[facts["numbers"]].to_numpy(float), "categories": new[facts["categories"]].to_numpy(object)}
    probabilities, decision = session.run(None, feed)
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-6)
    assert (np.array(facts["classes"])[decision] == model.predict(new)).all()
    assert facts["threshold"] == model.threshold and set(facts["inputs"]) == set(feed)


@pytest.mark.filterwarnings("ignore")
def test_onnx_applies_missing_value_codes_per_column():
    table = make_clinic_table().drop(columns="Therapy")
    table.loc[:5, ["Age", "Leptin, µg"]], table.loc[6:9, "Glucose [mg/dL]"] = 0, -999
    model = dxlab.train(dxlab.load(table, missing=["-999", "Age=0", "unknown"]), models="logistic", repeats=1).model()
    got, _ = create_model_session(model).run(None, {"numbers": table[model.schema.names].to_numpy(float)})
    np.testing.assert_allclose(got, model.predict_proba(table.replace(-999, np.nan).replace({"Age": 0}, np.nan)))


def test_models_ignore_rounding_noise_in_kurtosis_of_three_columns(study):
    assert build_checked_onnx(study.model(), study.dataset.inputs)[1]["difference"] < 1e-6


def test_onnx_matches_dxlab_for_class_absent_from_training(three_class_study):
    model, inputs = three_class_study.model("logistic"), three_class_study.dataset.inputs
    member = replace(model.predictor.members["logistic"], is_class_seen=np.array([True, False, True, True]))
    predictor = Predictor({"logistic": member}, EnsembleWeights({"logistic": 0.2}, [0.0] * 4, {"logistic": 1.0}))
    about = model.about | {"class_titles": list("abcd")}
    model = replace(model, predictor=predictor, class_names=tuple("abcd"), about=about)
    assert build_checked_onnx(model, inputs)[1]["difference"] < 1e-9


def test_onnx_mismatch_is_rejected_and_names_ensemble_member(three_class_study, monkeypatch):
    right = FittedGaussianProcess.to_onnx
    monkeypatch.setattr(FittedGaussianProcess, "to_onnx", lambda *both: right(*both) * 1.01)
    with pytest.raises(dxlab.InputError, match=r"differ from dxlab's by up to 0\.00.* Gaussian process"):
        build_checked_onnx(three_class_study.model("gp"), three_class_study.dataset.inputs)


def test_onnx_sum_is_bit_identical_to_numpy():
    rng = np.random.default_rng(0)
    total = make_graph_runner(sum_pairwise(Graph().add_input("x", np.float32, ["n"], ""), 20_000))
    for count in [1, 7, 8, 128, 129, 20_000, *rng.integers(1, 20_000, 60)]:
        values = rng.uniform(20, 38, (count, 1)).astype(np.float32)
        assert total(x=values[:, 0]) == values.sum(axis=0)


@pytest.mark.parametrize("channels", [1, 3])
def test_onnx_resize_is_bit_identical_to_opencv(channels):
    rng = np.random.default_rng(channels)
    resize = make_graph_runner(
        resize_image(Graph().add_input("x", np.float32, ["h", "w", channels], ""), 12, 24, channels)
    )
    for size in [*rng.integers(8, 70, (60, 2)), (12, 24), (24, 48), (36, 72), (96, 48), (8, 9)]:
        image = rng.uniform(20, 38, (*size, channels)).astype(np.float32)
        np.testing.assert_allclose(
            resize(x=image), framing.resize_image(image, 12, 24), rtol=0 if ROUNDS_ALIKE else 1e-6
        )


@pytest.mark.parametrize(
    "changes", [{}, {"crop": False, "standardise": True}, {"mask": False, "normalise": False}], ids=str
)
@pytest.mark.parametrize("view", ["image", "pixels", "asymmetry"])
def test_onnx_image_preprocessing_and_features_match_dxlab(view, changes):
    image = dxlab.ImageRecipe(**{"mask": True, "size": (20, 31)} | changes).build_steps("°C")
    values, (y, x) = warm_patch(0, (57, 80))[..., None], np.ogrid[:57, :80]
    masks = [np.hypot(y - 25, x - 45) < 24, (x > 50) & (y > x - 45)]  # uncropped, the second has one side only
    framing_ = framing.Framing(image.mask, image.crop, image.height, image.width)
    expected = image.build_view([framing.build_frame(values, mask, framing_) for mask in masks], view)
    steps = image
    if view != "image":
        rows = TrainingRows(np.zeros_like(expected), np.zeros(expected.shape[1], bool), np.arange(2), 0)
        steps, expected = FeatureSteps(image, view, rows.imputation_steps), np.nan_to_num(expected)
    run = make_graph_runner(images.ImageSource(Graph(), ImageSchema("°C", 1), steps, {}).apply_steps(steps))
    got = np.concatenate([run(image=values, mask=mask) for mask in masks])
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-12 if ROUNDS_ALIKE and not image.standardise else 2e-5)


@pytest.mark.parametrize(
    "recipe",
    [
        dxlab.CellRecipe(size=(24, 27), binning=1),
        dxlab.CellRecipe(size=(31, 30), binning=3, channels=(1, 3), normalise=False),
        dxlab.CellRecipe(size=(20, 20), pad_crop=False),
        dxlab.CellRecipe.cellsearch(),
    ],
)
def test_onnx_cell_preprocessing_matches_dxlab_for_any_thumbnail_size(cells, recipe):
    rng, recipe = np.random.default_rng(0), recipe.resolve_defaults(cells)
    fitted = recipe.prepare_fold(cells, np.arange(len(cells)) < 20, cells.labels[:20], 0, "image")[0]
    for steps in (fitted, recipe.build_fixed_steps(cells.schema)):
        run = make_graph_runner(CellSource(Graph(), cells.schema, steps, {}).apply_steps(steps))
        for size in rng.integers(21, 70, (8, 2)):
            cell = rng.integers(0, 4096, (*size, cells.schema.channels)).astype(np.uint16)
            expected = steps.transform(ImageSet((ImageRecord(cell),), cells.schema.channels))
            np.testing.assert_allclose(run(image=cell.astype(np.float32)), expected, atol=2e-6)


def test_onnx_intensity_features_handle_constant_channel():
    cell = np.dstack([warm_patch(0), np.full((24, 32), np.float32(7.3)), warm_patch(1) ** 2]).astype(float)
    run = make_graph_runner(
        images.compute_intensity_features(Graph().add_input("x", float, cell.shape, ""), cell.shape)
    )
    np.testing.assert_allclose(run(x=cell), compute_intensity_features(cell[None]), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("architecture", "shape"),
    [
        (presets.DENSE, (7,)),
        (dxlab.Architecture(filters=(4, 4), kernel=4, pooled=True, activation="elu", top="flatten"), (13, 13, 2)),
        (dxlab.Architecture(), (19, 30, 1)),
        (dxlab.Architecture(filters=(4, 6), layers=2, top="gap", dense=(5, 5), frames=3), (14, 14, 6)),
        (presets.CELL_STUDY, (21, 21, 3)),
        (presets.PRETRAINED["mobilenetv3"], (20, 27, 4)),
    ],
)
def test_onnx_network_scores_match_keras_with_test_time_augmentation(architecture, shape):
    rng, plan, is_image = np.random.default_rng(0), architecture.plan_layers(3), len(shape) > 1
    weights = get_flat_weights(build_model(plan, shape))
    weights = weights * rng.uniform(0.5, 3, len(weights)) + (weights == 0) * rng.normal(0, 0.1, len(weights))
    scorer = FittedNetwork(json.dumps(plan), np.float32([weights, 0.9 * weights]), is_image, is_image)
    x = rng.uniform(-1, 1, (3, *shape)).astype(np.float32)
    got = make_graph_runner(scorer.build_scores(Graph().add_input("x", np.float32, x.shape, ""), shape))(x=x)
    expected = np.mean(
        [compute_outputs(scorer.load_keras_model(shape, n), x, scorer.list_views(shape)) for n in (0, 1)], 0
    )
    for scores in (got, scorer.compute_scores(x)):
        assert np.abs(scores - expected).max() < 1e-3 * np.ptp(expected, axis=0).max()


def test_onnx_thermogram_ensemble_accepts_image_and_mask(image_study):
    model, new = image_study.model("blocks"), [warm_patch(seed, (70, 130)) for seed in range(2)]
    inputs = build_checked_onnx(image_study.model(), image_study.dataset.inputs[:12])[1]["inputs"]
    assert inputs == ["image", "mask"] or not ROUNDS_ALIKE
    session = create_model_session(model)
    probabilities, decisions = run_session(session, feeds := list(onnx_inputs(model, session, new)))
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-5)
    assert (decisions == model.predict(new)).all()
    probabilities, decisions = run_session(session, [feeds[0] | {"mask": feeds[0]["mask"] & False}])
    assert np.isnan(probabilities).all() and decisions == -1


def test_onnx_takes_precomputed_features_when_graph_rounding_differs(image_study, monkeypatch):
    monkeypatch.setattr(images, "resize_image", lambda *arguments: resize_image(*arguments) + 1e-2)
    _, found = build_checked_onnx(image_study.model("forest_asymmetry"), image_study.dataset.inputs[:12])
    assert found["inputs"] == ["asymmetry"]


@pytest.mark.filterwarnings("ignore:The activity filter")
@pytest.mark.parametrize("name", ["blocks", "additive_intensity"])
def test_onnx_withholds_decision_for_filtered_cells(cell_study, cells, name):
    model = cell_study.model(name)
    new = [each.read_counts(cells.schema.channels, 12).astype(np.uint16) for each in cells.inputs.records[::8]]
    new.append(np.full((30, 30, cells.schema.channels), 100, np.uint16))
    session = create_model_session(model)
    probabilities, decisions = run_session(session, onnx_inputs(model, session, new))
    np.testing.assert_allclose(probabilities, model.predict_proba(new), atol=1e-5)
    assert decisions.tolist() == [-1 if each == "filtered" else each for each in model.predict(new)]
    assert [each.name for each in session.get_inputs()] == ["image"]
    assert decisions[-1] == -1 and (decisions >= 0).any()

"""The cell study's network, the standard networks, and pretrained weights. The weights here are made up."""

import hashlib
import inspect
import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file

import dxlab
from dxlab.explain import activations
from dxlab.models.neural import training, weights
from dxlab.models.neural.augmentation import Augmentation
from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, BACKBONES, KERAS_BACKBONES
from dxlab.models.neural.backend import load_keras
from dxlab.models.neural.keras_model import build_model, get_flat_weights, get_shared_model
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.neural.onnx_backbones import convert_keras_model
from dxlab.models.neural.presets import CELL_STUDY, PRETRAINED, STANDARD_NETWORKS
from dxlab.utils.onnx_graph import Graph, open_session

pytestmark = pytest.mark.slow

# Computed by the release that saved format 4, which built these backbones itself.
RELEASED_SCORES = {
    "mobilenetv3": [4.933385, 6.008402, 4.943121, 5.999435],
    "resnet18": [-0.04371454, 0.01356576, -0.02843482, 0.03913622],
    "resnet50a1": [-0.01838756, -0.2662642, -0.01516105, -0.2653709],
    "dinov2": [-0.006116558, -0.3125497, -0.2890291, -0.2118628],
}


def test_cell_study_network_matches_published_architecture():
    model = build_model(CELL_STUDY.plan_layers(2), (40, 40, 3))
    layers = model.layers[1:]
    block = ["Conv2D", "Activation", "Conv2D", "Activation", "MaxPooling2D"]
    assert [type(layer).__name__ for layer in layers] == [*block * 3, "Flatten", *["Dropout", "Dense"] * 4]
    convolutions, dense = ([each for each in layers if type(each).__name__ == kind] for kind in ("Conv2D", "Dense"))
    assert {(each.kernel_size, each.strides) for each in convolutions} == {((3, 3), (1, 1))}
    assert {each.pool_size for each in layers[4:15:5]} == {(2, 2)} and {each.rate for each in layers[16::2]} == {0.5}
    assert [each.units for each in dense] == [200, 200, 200, 2]
    assert {each.activation.__name__ for each in (*layers[1:15:5], *layers[3:15:5], *dense[:3])} == {"relu"}
    assert all(np.allclose(each.bias, 0.1) for each in convolutions) and not any(np.any(each.bias) for each in dense)
    kernels = [each.kernel.numpy() for each in (*convolutions, *dense)]
    for kernel in kernels:  # Xavier
        fans = np.prod(kernel.shape[:-2]) * sum(kernel.shape[-2:])
        assert kernel.var() == pytest.approx(2 / fans, rel=0.2)

    assert float(sum(model.losses)) == pytest.approx(1e-5 * sum(np.abs(each).sum() for each in kernels), rel=1e-4)
    assert (CELL_STUDY.optimiser, CELL_STUDY.batch_size) == ("sgd", 512)


@pytest.mark.parametrize("name", BACKBONE_SPECS)
def test_each_backbone_accepts_small_single_channel_input_with_expected_size(name):
    architecture, shape = STANDARD_NETWORKS.get(name) or PRETRAINED[name], (20, 50, 1)
    model = build_model(architecture.plan_layers(3), shape)
    assert model.count_params() == architecture.describe_layers(shape, 3)["parameters"].sum()
    assert all(len(model.get_layer(stage).output.shape) == 4 for stage in BACKBONE_SPECS[name].stages)
    if name in KERAS_BACKBONES:
        assert [type(each).__name__ for each in model.layers[-3:]] == ["Flatten", "Dense", "Dense"]
        module = inspect.getmodule(getattr(load_keras().applications, KERAS_BACKBONES[name].title))
        addresses = [value for key, value in vars(module).items() if "WEIGHT" in key and isinstance(value, str)]
        assert KERAS_BACKBONES[name].digest.removeprefix("md5:") in inspect.getsource(module)
        assert any(map(KERAS_BACKBONES[name].source.startswith, addresses))


@pytest.mark.parametrize("name", ["vgg16", "mobilenetv2"])
def test_imagenet_weights_from_directory_match_keras_output(name, tmp_path, monkeypatch):
    import h5py
    from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

    keras = load_keras()
    make = getattr(keras.applications, KERAS_BACKBONES[name].title)
    plain = make(include_top=False, weights=None, input_shape=(96, 96, 3), pooling="avg")
    for layer in plain.layers:  # untrained, its signal would die out
        if hasattr(layer, "moving_variance"):
            layer.moving_variance.assign(layer.moving_variance * 0.2)
    with h5py.File(tmp_path / KERAS_BACKBONES[name].source.rpartition("/")[2], "w") as file:
        save_weights_to_hdf5_group(file, plain)
    monkeypatch.setitem(BACKBONE_SPECS, name, replace(BACKBONE_SPECS[name], digest=""))
    weights.ensure_weights([name], tmp_path)
    photographs = np.random.default_rng(0).uniform(0, 255, (2, 96, 96, 6)).astype("float32")
    ours = build_model(PRETRAINED[name].plan_layers(2)[:-1], (96, 96, 6), pretrained=True)(photographs / 127.5 - 1)
    prepare = inspect.getmodule(make).preprocess_input
    expected = np.hstack([plain(prepare(photographs[..., at : at + 3].copy())) for at in (0, 3)])
    np.testing.assert_allclose(ours, expected, atol=1e-3 * np.abs(expected).max())


def test_standard_network_trains_reloads_and_explains():
    """The quickest to compile; `benchmarks.well_known` takes all of them through a study."""
    architecture = replace(STANDARD_NETWORKS["vgg16"], batch_size=2, steps=2, epochs=1)
    x, y = np.random.default_rng(0).normal(size=(4, 20, 20, 1)).astype("float32"), np.arange(4) % 2
    options = {"augmentation": dxlab.ImageRecipe().augmentation, "seed": 0, "report": lambda epoch: None}
    scorer = training.train_network(architecture, (x, y), (x, y), 2, **options)
    reloaded = FittedNetwork.from_bytes(scorer.to_bytes())
    assert np.ptp(scorer.compute_scores(x)) > 0 and (reloaded.compute_scores(x) == scorer.compute_scores(x)).all()
    assert (
        activations.compute_grad_cam(reloaded, x).shape == (4, 2, 10, 10)
        and activations.compute_grad_cam(reloaded, x).any()
    )
    assert activations.compute_feature_maps(reloaded, x, "Stage 2").shape == (4, 10, 16, 16)


@pytest.fixture
def made_up_weights(tmp_path, monkeypatch):
    """Random ones, laid out as MobileNetV3's file, whose hash replaces the pinned one."""
    from keras_hub.src.utils.timm import convert_mobilenet

    spec, rng, tensors = BACKBONES["mobilenetv3"], np.random.default_rng(0), {}

    def record_tensor(variable, hf_weight_key, hook_fn=None):
        tensor = variable.numpy()
        if tensor.ndim == 4:
            shape = tensor.transpose(3, 2, 0, 1).shape
            tensor = rng.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype("float32")
        tensors[hf_weight_key] = tensor

    backbone = convert_mobilenet.backbone_cls(**convert_mobilenet.convert_backbone_config(spec.hub_config))
    convert_mobilenet.convert_weights(backbone, SimpleNamespace(port_weight=record_tensor), spec.hub_config)
    path = tmp_path / "hub" / "any name" / "model.safetensors"
    path.parent.mkdir(parents=True)
    save_file(tensors, path)
    digest = f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"
    monkeypatch.setitem(BACKBONE_SPECS, "mobilenetv3", replace(spec, digest=digest))
    return tmp_path / "hub"


def test_frozen_backbone_embeds_once_and_bundle_is_self_contained(cells, cell_zip, made_up_weights, workspace):
    options = {"models": "mobilenetv3_frozen", "folds": 2}
    with pytest.raises(dxlab.InputError, match="not on this machine"):
        dxlab.train(cells, **options)
    with pytest.raises(dxlab.InputError, match="no weights of ResNet-18"):
        dxlab.train(cells, models="resnet18_frozen", weights=made_up_weights)
    study = dxlab.train(cells, weights=made_up_weights, **options)
    assert study.estimate["auc"] > 0.75
    assert [path.name for path in (study.folder / "fits").iterdir() if path.stat().st_size > 1e6] == [
        "all.mobilenetv3_frozen.npz"
    ]
    (cached,) = [
        path for path in (workspace / ".images").glob(f"{cells.inputs.cache_prefix}.*") if path.suffix != ".lock"
    ]
    content = cached.read_bytes()
    cached.write_bytes(content[:192] + bytes(len(content) - 192))
    assert dxlab.train(cells, seed=1, **options).estimate["auc"] < 0.6  # so it took the cache, and embedded nothing

    weights.get_weights_path("mobilenetv3").unlink()
    fold = study.require_finished().folds[0]
    reloaded = study.load_predictor("0-0", fold.ensembles["auto"]).predict_probabilities(cells.inputs[fold.rows])
    np.testing.assert_allclose(
        reloaded, study.require_finished().get_predictions("auto").probabilities[: len(fold.rows)], atol=1e-4
    )
    cell = cells.inputs.records[-1].read_counts(3, 12)
    model = dxlab.load_model(study.folder / "model.zip")
    assert model.grad_cam([cell])[0].shape == cell.shape[:2] and model.feature_maps([cell], "Stage 2").shape == (
        1,
        10,
        7,
        7,
    )


def test_fine_tuning_starts_from_pretrained_weights(made_up_weights):
    weights.ensure_weights(["mobilenetv3"], made_up_weights)
    architecture = replace(PRETRAINED["mobilenetv3"], least_side=32, epochs=1, steps=1, batch_size=4)
    first = build_model(architecture.plan_layers(2), (32, 32, 3), pretrained=True).get_weights()[0]
    x, y = np.random.default_rng(0).normal(size=(4, 32, 32, 3)).astype("float32"), np.arange(4) % 2
    network = training.train_network(
        architecture, (x, y), (x, y), 2, augmentation=Augmentation(), seed=0, report=lambda epoch: None
    )
    assert 0 < np.abs(network.weights[0, : first.size] - first.ravel()).max() <= 1.01 * architecture.learning_rate


@pytest.mark.parametrize("name", RELEASED_SCORES)
def test_saved_backbone_gives_the_scores_of_format_4(name):
    """A real bundle is too large for a fixture, so the weights are drawn from a seed."""
    plan = [
        ("Trunk", {"name": name, "least": 32, "pretrained": True}),
        ("GlobalAveragePooling2D", {}),
        ("Dense", {"units": 2, "dtype": "float32"}),
    ]
    model, rng = get_shared_model(plan, (30, 45, 1)), np.random.default_rng(0)
    for variable in model.weights:
        variable.assign(np.full(variable.shape, variable.name in ("gamma", "moving_variance"), np.float32))
    std = np.float32(0.2 if name == "mobilenetv3" else 0.03)  # its narrow layers would lose the signal
    flat = get_flat_weights(model) + rng.standard_normal(model.count_params(), np.float32) * std
    scores = FittedNetwork(json.dumps(plan), flat[None], False).compute_scores(rng.uniform(-1, 1, (2, 30, 45, 1)))
    assert scores.ravel() == pytest.approx(RELEASED_SCORES[name], rel=1e-4, abs=1e-6)


def test_onnx_embedding_of_a_transformer_equals_keras():
    model = build_model(replace(PRETRAINED["dinov2"], least_side=0, multilevel=True).plan_layers(2)[:-1], (42, 56, 1))
    x, graph = np.random.default_rng(0).uniform(-1, 1, (2, 42, 56, 1)).astype("float32"), Graph()
    output = convert_keras_model(model, graph.add_input("x", np.float32, x.shape, ""))
    session = open_session(graph.build_model({"y": (output, [2, 3 * 768], "")}, {}).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"x": x})[0], model(x), atol=1e-4)

"""What every registered estimator must do."""

import re
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.cost_adapter import CostAdapter
from dxlab.model_selection.fitting import Fitter
from dxlab.model_selection.plan import TrainingSet, draw_inner_folds
from dxlab.model_selection.search.trials import decode_position
from dxlab.models.fitted_estimator import FittedEstimator
from dxlab.models.neural import embedding
from dxlab.models.registry import DEFAULT_MODELS, IMAGE_MODELS, MODELS, choose_models, get_estimator
from dxlab.utils.onnx_graph import Graph
from dxlab.utils.serialization import Serializable
from tests.modalities.test_preprocessor_contract import CASES

# The views that each modality's preprocessor supplies as a feature matrix.
MATRIX_VIEWS = {"table": ["table"], "images": ["pixels", "asymmetry"], "cells": ["pixels", "intensity"]}
REGISTERED = [
    (modality, name, estimator)
    for modality, estimators in {"table": MODELS, "images": IMAGE_MODELS, "cells": IMAGE_MODELS}.items()
    for name, estimator in estimators.items()
]
MATRIX_CASES = [
    (modality, name) for modality, name, each in REGISTERED if each.view in MATRIX_VIEWS[modality] and each.fit
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """A dataset and its preprocessor, by modality."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DXLAB_WORKSPACE", str(tmp_path_factory.mktemp("cache")))
        datasets = {name: CASES[name][0](tmp_path_factory.mktemp(name)) for name in MATRIX_VIEWS}
        return {name: (dataset, CASES[name][1].resolve_defaults(dataset)) for name, dataset in datasets.items()}


def make_fitter(dataset, *, changes_held_out_labels=False):
    train = np.arange(len(dataset)) % 3 > 0
    inner = draw_inner_folds("0", train, dataset.labels, dataset.groups, [0], 2)
    if changes_held_out_labels:
        dataset = replace(dataset, labels=np.where(train, dataset.labels, 1 - dataset.labels))
    return Fitter(dataset, TrainingSet("0", train, tuple(inner)), 0)


def fit_candidate(fitter, candidate, *, keep=True):
    return fitter.fit(candidate, keep, lambda training, epoch: None)


def assert_reproducible_without_held_out_labels(dataset, candidate, expected):
    for changes_held_out_labels in (False, True):
        fitter = make_fitter(dataset, changes_held_out_labels=changes_held_out_labels)
        np.testing.assert_array_equal(fit_candidate(fitter, candidate, keep=False).scores, expected)


def reload_and_compare(fitter, fit, tolerance):
    member = Serializable.from_bytes(fit.member)
    matrix = member.steps.transform(fitter.dataset.inputs[~fitter.training.train])
    np.testing.assert_allclose(member.compute_scores(matrix), fit.scores, atol=tolerance)
    assert np.ptp(fit.scores, axis=0).all()
    return member.fitted_estimator, matrix


@pytest.mark.parametrize(("modality", "name"), MATRIX_CASES)
def test_matrix_estimator_fits_reloads_repeats_and_converts(modality, name, cases):
    dataset, preprocessor = cases[modality]
    candidate = Candidate(name, preprocessor)
    fitter = make_fitter(dataset)
    fit = fit_candidate(fitter, candidate)
    scorer, matrix = reload_and_compare(fitter, fit, 1e-5)
    assert bool(scorer.count_training_rows()) == candidate.estimator.stores_training_rows
    assert_reproducible_without_held_out_labels(dataset, candidate, fit.scores)

    if type(scorer).to_onnx is not FittedEstimator.to_onnx:
        graph = Graph()
        scores = scorer.to_onnx(graph.add_input("x", float, matrix.shape, ""))
        model = graph.build_model({"scores": (scores, fit.scores.shape, "")}, {})
        (converted,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": matrix.astype(float)})
        np.testing.assert_allclose(converted, scorer.compute_scores(matrix), atol=1e-5)


@pytest.mark.parametrize(("modality", "name"), [entry[:2] for entry in REGISTERED])
def test_estimator_declares_its_resources_and_search_space(modality, name, cases):
    dataset, preprocessor = cases[modality]
    estimator = get_estimator(name, dataset.kind)
    assert estimator.title and re.fullmatch("#[0-9A-F]{6}", estimator.colour) and estimator.prior_weight > 0

    workload = CostAdapter.get(dataset.modality).describe_workload(dataset, preprocessor)
    estimate = estimator.estimate_resources(workload)
    assert min(estimate.fit_seconds, estimate.trial_seconds, estimate.memory) > 0
    larger = estimator.estimate_resources(replace(workload, sample_count=10_000, row_count=10_000))
    assert larger.fit_seconds >= estimate.fit_seconds and larger.memory >= estimate.memory
    if estimator.architecture and estimator.space:
        for position in (0, 1):
            estimator.architecture.apply_hyperparameters(
                **decode_position(estimator.space, np.full(len(estimator.space), position))
            )


@pytest.mark.parametrize(("modality", "name"), [("table", "mlp"), ("cells", "blocks")])
@pytest.mark.slow
def test_network_fits_reloads_and_repeats(modality, name, cases):
    dataset, preprocessor = cases[modality]
    architecture = get_estimator(name, dataset.kind).architecture
    layers = {"filters": (4,)} if architecture.filters else {"dense": (4,)}
    candidate = Candidate(name, preprocessor, replace(architecture, epochs=1, trainings=1, **layers))
    fitter = make_fitter(dataset)
    fit = fit_candidate(fitter, candidate)
    reload_and_compare(fitter, fit, 1e-5)
    assert np.flatnonzero(np.isfinite(fit.validation).all(axis=1)).tolist() == sorted(fitter.training.inner[0][1])
    assert_reproducible_without_held_out_labels(dataset, candidate, fit.scores)


@pytest.mark.parametrize("name", [name for name, each in IMAGE_MODELS.items() if each.backbone])
def test_frozen_backbone_head_ignores_held_out_labels(name, cases, monkeypatch):
    """With pixels in place of embeddings. `test_trunks` saves and reloads a real backbone."""
    monkeypatch.setattr(
        embedding.Embedder,
        "compute_embeddings",
        lambda embedder, images: embedder.steps.transform(images)[:, ::8, ::8].reshape(len(images), -1),
    )
    dataset, preprocessor = cases["images"]
    candidate = Candidate(name, preprocessor)
    scores = fit_candidate(make_fitter(dataset), candidate, keep=False).scores
    assert np.ptp(scores, axis=0).all()
    assert_reproducible_without_held_out_labels(dataset, candidate, scores)


def test_unknown_modality_gets_the_matrix_models():
    assert choose_models(None, "audio") == DEFAULT_MODELS["table"]
    assert get_estimator("svm", "audio") is MODELS["svm"]

"""Diagnostic classifiers whose scores hold on new patients."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dxlab.combination.calculator import chain_results as chain_results
    from dxlab.datasets.dataset import Dataset as Dataset
    from dxlab.export.bundle import load_model as load_model
    from dxlab.export.model import Model as Model
    from dxlab.export.native import native_input as native_input
    from dxlab.export.onnx.inputs import onnx_inputs as onnx_inputs
    from dxlab.metrics.thresholds import Goal as Goal
    from dxlab.modalities.cell.recipe import CellRecipe as CellRecipe
    from dxlab.modalities.image.recipe import ImageRecipe as ImageRecipe
    from dxlab.modalities.series.recipe import SeriesRecipe as SeriesRecipe
    from dxlab.modalities.table.recipe import TableRecipe as TableRecipe
    from dxlab.model_selection.search.budget import Search as Search
    from dxlab.models.neural.architecture import Architecture as Architecture
    from dxlab.results.model_comparison import compare as compare
    from dxlab.sensors.curve import sensor_curve as sensor_curve
    from dxlab.sensors.detection import sensor_detection as sensor_detection
    from dxlab.sensors.readings import sensor_table as sensor_table
    from dxlab.services.auditing import audit as audit
    from dxlab.services.classifier import Classifier as Classifier
    from dxlab.services.combining import combine as combine
    from dxlab.services.exporting import Export as Export
    from dxlab.services.loading import load as load
    from dxlab.services.study import Study as Study
    from dxlab.services.study import open_study as open_study
    from dxlab.services.training.job import extend as extend
    from dxlab.services.training.job import resume as resume
    from dxlab.services.training.job import train as train
    from dxlab.utils.errors import InputError as InputError

# Imported on first use, so that the command line and the workers start quickly.
_MODULE_BY_NAME = {
    "Architecture": "models.neural.architecture",
    "CellRecipe": "modalities.cell.recipe",
    "Classifier": "services.classifier",
    "Dataset": "datasets.dataset",
    "Export": "services.exporting",
    "Goal": "metrics.thresholds",
    "ImageRecipe": "modalities.image.recipe",
    "InputError": "utils.errors",
    "Model": "export.model",
    "Search": "model_selection.search.budget",
    "SeriesRecipe": "modalities.series.recipe",
    "Study": "services.study",
    "TableRecipe": "modalities.table.recipe",
    "audit": "services.auditing",
    "chain_results": "combination.calculator",
    "combine": "services.combining",
    "compare": "results.model_comparison",
    "extend": "services.training.job",
    "load": "services.loading",
    "load_model": "export.bundle",
    "native_input": "export.native",
    "onnx_inputs": "export.onnx.inputs",
    "open_study": "services.study",
    "resume": "services.training.job",
    "sensor_curve": "sensors.curve",
    "sensor_detection": "sensors.detection",
    "sensor_table": "sensors.readings",
    "train": "services.training.job",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'dxlab' has no attribute '{name}'")
    return getattr(import_module(f"dxlab.{_MODULE_BY_NAME[name]}"), name)

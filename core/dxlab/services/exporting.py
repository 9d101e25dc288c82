"""A study's model as a file: a bundle, checked ONNX, or its libraries' own files."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from dxlab.execution.executor import WorkerLost, get_shared_pool
from dxlab.export.bundle_writer import FORMAT
from dxlab.export.model import Model
from dxlab.export.native import NO_NATIVE_FILES, build_native_zip, get_native_library
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.metrics.scores import compute_probability_scores, format_estimate, format_score
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.export import OnnxAdapter
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO, is_procedure
from dxlab.results.assembly import assemble_model
from dxlab.results.row_free import build_row_free_ensemble, list_row_storing_members
from dxlab.services.study import Study
from dxlab.utils.errors import InputError, describe_failure, format_count, format_list
from dxlab.utils.files import write_atomically, write_json
from dxlab.utils.serialization import Key, from_record, read_record


@dataclass(frozen=True)
class OnnxCheck:
    cases: Annotated[int, Key("cases")]
    difference: Annotated[float, Key("difference")]  # the largest, between any two probabilities
    inputs: Annotated[list[str], Key("inputs")]

    def describe_result(self) -> str:
        sentence = (
            f"Checked with onnxruntime on {format_count(self.cases, 'case')}: "
            f"it differs by {self.difference:.1e} at most."
        )
        prepared = [name for name in self.inputs if name not in ("numbers", "categories", "image")]
        if prepared:
            sentence += f" It needs {format_list(prepared)} as an input, which dxlab.onnx_inputs gives."
        return sentence


@dataclass(frozen=True)
class Export:
    """One model of a study at one goal.

    A file holds training rows only on request: by naming a model that keeps them, such as `knn`, or by `with_rows`.
    Otherwise the ensemble is refitted without such members. `without_rows` replaces a named model too.

    Args:
        study: A finished study.
        name: One of its models.
        goal: The goal that sets the threshold; by default the saved one.
        without_rows: Replace even a named model that stores training rows.
        with_rows: Keep the members that store training rows.
    """

    study: Study
    name: str = AUTO
    goal: Goal | None = None
    without_rows: bool = False
    with_rows: bool = False

    def __post_init__(self) -> None:
        self.study.require_model(self.name)
        if self.with_rows and self.without_rows:
            raise InputError("with_rows and without_rows contradict each other. Choose one.")

    @property
    def members_with_rows(self) -> list[str]:
        """The members of the study's own model that hold training rows."""
        return list_row_storing_members(self.study, self.name)

    @property
    def is_ensemble_refitted(self) -> bool:
        """Whether the ensemble is fitted again without the members that store training rows."""
        is_requested = self.with_rows or not (is_procedure(self.name) or self.without_rows)
        return bool(self.members_with_rows) and not is_requested

    @cached_property
    def _parts(self) -> tuple[str, CrossValidationResult, EnsembleWeights]:
        if not self.is_ensemble_refitted:
            return self.name, self.study.require_finished(), self.study.ensembles[self.name]
        if (parts := build_row_free_ensemble(self.study, self.name)) is None:
            raise InputError(
                "Every model of this study keeps training rows. Train another, such as logistic, or ask for the rows "
                "(--with-rows on the command line)."
            )
        return parts

    @property
    def effective_goal(self) -> Goal:
        """`goal`, or else the goal that the study has saved for this model."""
        return self.goal or self.study.get_goal(self.name)

    def build_model(self) -> Model:
        """Return the model that the files hold. Raises `InputError` if it needs rows that were not requested."""
        return assemble_model(self.study, *self._parts, self.effective_goal, is_export=True)

    def describe_privacy_risk(self) -> str:
        """Return a warning if the bundle and the ONNX file hold training rows, or else an empty string."""
        if self.is_ensemble_refitted or not (members := self.members_with_rows):
            return ""
        return (
            f"This model embeds training rows ({', '.join(map(self.study.get_model_title, members))}). "
            "Whoever has the file can "
            "recover those patients' values, so treat it as patient data."
        )

    def describe_substitution(self) -> str:
        """Return the model and AUC that result from leaving out the training rows, or an empty string if unchanged."""
        if not self.is_ensemble_refitted:
            return ""
        name, held_out, _ = self._parts
        new = compute_probability_scores(held_out.get_predictions(name))["auc"]
        old = self.study.leaderboard["auc"][self.name]
        return (
            f"No training rows: the file holds {self.study.get_model_title(name)}, made of other models. "
            "Its held-out AUC is "
            f"{format_estimate('auc', new)}, against {format_score('auc', old)}. Its model card has its other scores."
        )

    def describe_withheld(self) -> str:
        """Return a caution if the export withholds rare categories that training used, or else an empty string."""
        if self.study.settings.is_row_free or not self.study.dataset.schema.is_category.any():
            return ""
        return self.build_model().about.get("withheld", "")

    def to_bytes(self, format: str) -> bytes:
        """Return the file in `format`: "bundle", "onnx" or "native". Raises `InputError` for any other."""
        writers = {"bundle": self.bundle, "onnx": self.onnx, "native": self.native}
        if format not in writers:
            raise InputError(f"There is no format '{format}'. Choose among {format_list(writers)}.")
        return writers[format]()

    def bundle(self) -> bytes:
        """Return the content of `model.zip`, which `dxlab.load_model` opens."""
        return self.build_model().to_bytes()

    @property
    def native_members(self) -> list[str]:
        """The names of the members whose library has a file format of its own."""
        return [name for name in self._parts[2].weights if get_native_library(name, self.study.dataset.kind)]

    def native(self) -> bytes:
        """Return a zip of the files of `native_members`, with a README. Raises `InputError` if there are none."""
        if not self.native_members:
            raise InputError(f"{NO_NATIVE_FILES} Choose another model or format.")
        return self._run_in_worker(_build_native)

    def onnx(self) -> bytes:
        """Return the checked ONNX file. Raises `InputError` as `check_onnx` does.

        Its outputs are `probabilities`, of shape (samples, classes), and `decision`, of shape (samples,).
        """
        self.check_onnx()
        return self._onnx_path.read_bytes()

    def read_onnx_check(self) -> OnnxCheck | None:
        """Return the result of an earlier `check_onnx` at this goal, or None. Converts nothing."""
        path = self._onnx_path.with_suffix(".json")
        return read_record(OnnxCheck, path) if path.exists() and self._onnx_path.exists() else None

    def check_onnx(self) -> OnnxCheck:
        """Convert the model, compare it with dxlab in onnxruntime, and return the result.

        The study keeps each model's file for the latest goal only, since files can be large.

        Raises:
            InputError: The model has no ONNX form, or a probability differs by more than the tolerance.
        """
        if check := self.read_onnx_check():
            return check
        content, record = self._run_in_worker(_build_checked_onnx)
        path = self._onnx_path
        for older in path.parent.glob(f"{path.name.partition('.')[0]}.*"):
            if older.stem != path.stem:
                older.unlink(missing_ok=True)
        write_atomically(path, content)
        write_json(path.with_suffix(".json"), record)
        return from_record(OnnxCheck, record)

    @cached_property
    def _onnx_path(self) -> Path:
        key = hashlib.sha256(
            repr((self.effective_goal, self.study.dataset.class_titles, version("dxlab"), FORMAT)).encode()
        ).hexdigest()[:16]
        return (
            self.study.store.exports_directory
            / f"{self.name}{'-rowless' if self.is_ensemble_refitted else ''}.{key}.onnx"
        )

    def _run_in_worker(self, work: Callable[["Export"], Any]) -> Any:
        try:
            arguments = (self.name, self.effective_goal, self.without_rows, self.with_rows)
            return get_shared_pool().submit(_run_export, work, self.study.folder, *arguments).result()
        except WorkerLost as error:
            raise InputError(f"The model could not be converted: {error}. Export the bundle.") from error


def _run_export(work: Callable[[Export], Any], folder: Path, *arguments: Any) -> Any:
    return work(Export(Study(folder), *arguments))


def _build_native(export: Export) -> bytes:
    return build_native_zip(export.build_model())


def _build_checked_onnx(export: Export) -> tuple[bytes, dict[str, Any]]:
    from dxlab.export.onnx.checking import build_checked_onnx

    model = export.build_model()
    assert model.training is not None
    sample_count = OnnxAdapter.get(model.schema.modality).max_checked_samples
    rows = np.random.default_rng(0).permutation(len(model.training))[:sample_count]
    inputs = model.training.inputs[np.sort(rows)]
    try:
        return build_checked_onnx(model, inputs)
    except Exception as error:  # on any onnxruntime error, the user gets a reason and no file
        reason = error if isinstance(error, InputError) else f"the conversion failed ({describe_failure(error)})"
        raise InputError(f"This model is not offered as ONNX: {reason}. Export the bundle, or another model.") from None

"""A model's boosters and networks in their libraries' own files, with a note on what those lack."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.inference.fitted_model import FittedModel
from dxlab.models.neural.keras_model import SHARED_MODEL_LOCK
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import SOFT_LIMIT, FittedPipeline
from dxlab.models.registry import get_estimator, get_model_title
from dxlab.utils.errors import InputError, format_list

# Each library's suffix, and the line that gives its raw scores.
_LIBRARIES = {
    "xgboost": ("ubj", "xgboost.Booster(model_file={file!r}).inplace_predict(x, predict_type='margin')"),
    "lightgbm": ("txt", "lightgbm.Booster(model_file={file!r}).predict(x, raw_score=True)"),
    "catboost": ("cbm", "catboost.CatBoost().load_model({file!r}).predict(x, prediction_type='RawFormulaVal')"),
    "keras": ("keras", "keras.saving.load_model({file!r}).predict(x, verbose=0)"),
}
_CUSTOM_LAYER_BACKBONE = "dinov2"  # Keras could not load this backbone, since dxlab defines two of its layers
NO_NATIVE_FILES = "Only the boosters, and networks other than DINOv2, have native files; this model holds none."
_README_TEMPLATE = """\
Native files of the dxlab model {title}
Classes, in order: {classes}

These files lack the preprocessing, the calibration, the ensemble and the threshold. Raw columns or images give wrong
answers, and the scores are not dxlab's probabilities. For those, export the bundle or ONNX.{absent}

Each file takes the preprocessed samples. Get those from the same model's bundle, model.zip. `samples`
is a data frame, a file, a folder or a zip.

    import dxlab
    model = dxlab.load_model("model.zip")
{members}
How dxlab goes on from the raw scores:
1. A network's scores are averaged over its files and over the views named above. A booster's one margin m for two
   classes becomes (-m/2, m/2).
2. s = each row's scores less their mean; s = {limit:g} * asinh(s / {limit:g}).
3. probabilities = softmax({bias} + the sum over all members of weight * s).
"""


def get_native_library(name: str, kind: str) -> str | None:
    """Return the library whose file format can store the model `name`, or None."""
    spec = get_estimator(name, kind)
    if network := spec.architecture or spec.backbone:
        return None if network.trunk == _CUSTOM_LAYER_BACKBONE else "keras"
    return spec.library if spec.library in _LIBRARIES else None


def native_input(model: FittedModel, member: str, samples: Any) -> np.ndarray:
    """Return `samples` preprocessed as the native file of `member` expects. Raises `InputError` if it is unknown."""
    if member not in model.predictor.members:
        raise InputError(
            f"This model has no member '{member}'. Choose among {format_list(model.predictor.members, 40)}."
        )
    with model.open_samples(samples) as new:
        return model.predictor.members[member].steps.transform(new.inputs)


def get_input_shape(member: FittedPipeline, model: FittedModel) -> tuple[int, ...]:
    """Return the shape of one sample as the member's steps pass it to its network."""
    probe = model.adapter.build_probe(model.schema)
    if probe is None:
        assert model.training is not None  # files are exported from a study
        probe = model.training.inputs[:1]
    return member.steps.transform(probe).shape[1:]


def build_native_zip(model: FittedModel) -> bytes:
    """Loads Keras for a network."""
    kind = model.schema.kind
    buffer = io.BytesIO()
    parts, absent = [], []
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, member in model.predictor.members.items():
            library = get_native_library(name, kind)
            # If every feature is constant, the fitted model is linear and predicts the class priors.
            if library is None or member.fitted_estimator.tag == "linear":
                absent.append(get_model_title(name, kind))
                continue
            contents, (suffix, call) = _serialize_member(member, model), _LIBRARIES[library]
            files = [f"{name}{f'-{n}' if len(contents) > 1 else ''}.{suffix}" for n in range(1, len(contents) + 1)]
            for file, content in zip(files, contents, strict=True):
                archive.writestr(file, content)
            lines = [f"import {library}", f"x = dxlab.native_input(model, {name!r}, samples)"]
            lines += [f"scores = {call.format(file=file)}" for file in files]
            parts.append(f"\n{_format_heading(model, name)}\n\n" + "".join(f"    {line}\n" for line in lines))
        if not parts:
            raise InputError(NO_NATIVE_FILES)
        note = _README_TEMPLATE.format(
            title=get_model_title(model.name, kind),
            classes=format_list(model.class_names, len(model.class_names)),
            absent=f"\nThe ensemble also holds {format_list(absent, 40)}, which have no native file." if absent else "",
            members="".join(parts),
            limit=SOFT_LIMIT,
            bias=model.predictor.ensemble.bias,
        )
        archive.writestr("README.txt", note)
    return buffer.getvalue()


def _format_heading(model: FittedModel, name: str) -> str:
    member = model.predictor.members[name]
    heading = f"{get_model_title(name, model.schema.kind)}, with the weight {model.predictor.ensemble.weights[name]}."
    if isinstance(member.fitted_estimator, FittedNetwork) and len(shape := get_input_shape(member, model)) == 3:
        views = member.fitted_estimator.list_views(shape)
        words = [f"{'mirrored' if is_mirrored else 'plain'} at {90 * turns}°" for is_mirrored, turns in views]
        heading += f" Views: {', '.join(words)}."
    return heading


def _serialize_member(member: FittedPipeline, model: FittedModel) -> list[bytes]:
    """A booster's file, or one for each training of a network."""
    scorer: Any = member.fitted_estimator
    if not isinstance(scorer, FittedNetwork):
        return [scorer.content.tobytes()]
    contents = []
    with SHARED_MODEL_LOCK, tempfile.TemporaryDirectory() as directory:
        for training in range(len(scorer.weights)):
            network = scorer.load_keras_model(get_input_shape(member, model), training)
            path = Path(directory, "net.keras")
            network.save(path)
            contents.append(path.read_bytes())
    return contents

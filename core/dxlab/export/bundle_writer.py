"""Writing `model.zip`: a model as a file, with no pickle."""

import io
import zipfile

from dxlab.export.card import EXAMPLE, build_model_card
from dxlab.inference.fitted_model import FittedModel
from dxlab.utils.files import to_json_bytes
from dxlab.utils.serialization import to_record

FORMAT = 7


def serialize_bundle(model: FittedModel) -> bytes:
    manifest = {
        "format": FORMAT,
        "model": model.name,
        "schema": model.schema.to_json(),
        "classes": model.class_names,
        "blend": to_record(model.predictor.ensemble),
        "goal": to_record(model.goal),
        "threshold": model.threshold,
        "rule_in_threshold": model.rule_in_threshold,
        "about": model.about,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", to_json_bytes(manifest))
        archive.writestr("README.md", build_model_card(model))
        archive.writestr("example.py", EXAMPLE)
        if model.reference:
            archive.writestr("reference.npz", model.reference.to_bytes())
        for name, member in model.predictor.members.items():
            # Deflating a network's weights takes seconds, and saves 7%.
            compression = zipfile.ZIP_STORED if name in model.predictor.networks else None
            archive.writestr(f"members/{name}.npz", member.to_bytes(), compression)
    return buffer.getvalue()

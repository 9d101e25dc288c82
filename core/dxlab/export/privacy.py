"""A statement of what a model reveals about its patients."""

from collections.abc import Callable

from dxlab.inference.fitted_model import FittedModel
from dxlab.modalities.adapters.export import ExportAdapter
from dxlab.utils.errors import format_count


def describe_contents(model: FittedModel, quote: Callable[[object], str]) -> list[str]:
    """Return sentences on what the model holds of its patients, read from its arrays and its schema."""
    scorers = {name: member.fitted_estimator for name, member in model.predictor.members.items()}
    sentences = ["No training rows."]
    if holders := [
        f"{quote(name)} ({scorer.count_training_rows():,})"
        for name, scorer in scorers.items()
        if scorer.count_training_rows()
    ]:
        sentences = [f"**Training rows**, transformed, in {', '.join(holders)}. Share it as you would share the data."]
    adapter = ExportAdapter.get(model.schema.modality)
    sentences += adapter.describe_stored_values(model)
    if trees := [quote(name) for name, scorer in scorers.items() if scorer.has_split_points]:
        sentences.append(
            f"Split points in {', '.join(trees)}. Each lies between two patients' values of a feature, or at one."
        )
    if model.reference:
        sentences.append(
            f"The range and {len(model.reference.quantiles)} quantiles of {adapter.reference_subject}. "
            "Each is one patient's value, not linked to that patient's other values."
        )
        if count := len(model.reference.fingerprints):
            sentences.append(
                f"{format_count(count, 'fingerprint')} of training samples. Whoever has all of a "
                "sample's values can tell that it was in training."
            )
    sentences.append("Fitted weights, the names of the data file, its columns and its classes, and the class counts.")
    return sentences

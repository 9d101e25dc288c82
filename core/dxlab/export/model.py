"""The public `Model`."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.sample_filter import SampleFilter
from dxlab.export.bundle_writer import serialize_bundle
from dxlab.export.card import build_model_card
from dxlab.export.scikit_learn import FrozenClassifier
from dxlab.inference.decisions import encode_decisions
from dxlab.inference.external_validation import Validation
from dxlab.inference.patient_predictions import aggregate_by_patient
from dxlab.inference.prediction_batch import PredictionBatch, score_samples
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import read_table
from dxlab.metrics.thresholds import decide_classes
from dxlab.modalities.image.steps import PixelSteps
from dxlab.utils.errors import format_count, prefix_errors
from dxlab.utils.value_text import as_names


class Model(FrozenClassifier):
    """A fitted model that takes raw columns or images and follows scikit-learn's conventions."""

    @property
    def card(self) -> str:
        """The model card, in Markdown."""
        return build_model_card(self)

    def predict_proba(self, samples: Any) -> np.ndarray:
        """Return the calibrated probability of each class.

        Args:
            samples: For a table model: a data frame, a file, dicts, or an array of shape (samples, features) in the
                order of `feature_names_in_`. For an image model: a file, a directory or a zip, read in the order of
                the paths, or a list of arrays of shape (height, width) or (height, width, channels).

        Returns:
            Shape (samples, classes), in the order of `classes_`. NaN for a cell that the activity filter drops.

        Raises:
            InputError: `samples` cannot be read, or lack a column or a mask that the model was trained with.
        """
        with self.open_samples(samples) as new:
            probabilities = self.compute_probabilities(new.inputs, new.notes)
        for note in new.notes:
            warnings.warn(note, stacklevel=2)
        return probabilities

    def predict(self, samples: Any) -> np.ndarray:
        """Return the decision at the model's threshold, or the likeliest class if it has none.

        Args:
            samples: As for `predict_proba`.

        Returns:
            Shape (samples,), with entries of `classes_`. A sample that lacks all or most of its important features
            gets None, with a warning, and a cell that the activity filter drops gets "filtered".
        """
        with self.open_samples(samples) as new:
            probabilities = self.compute_probabilities(new.inputs, new.notes)
            is_withheld = self.find_withheld(new.inputs)
        for note in new.notes:
            warnings.warn(note, stacklevel=2)
        if withheld_count := int(is_withheld.sum()):
            message = f"No decision for {format_count(withheld_count, 'sample')}: important features are missing."
            warnings.warn(message, stacklevel=2)
        labels = decide_classes(probabilities, self.threshold, self.goal.positive)
        return encode_decisions(labels, self.classes_, np.isnan(probabilities[:, 0]), is_withheld)

    def predict_table(
        self, samples: Any, *, on_note: Callable[[str], None] = warnings.warn, **reading: Any
    ) -> pd.DataFrame:
        """Return the predictions as a data frame.

        Args:
            samples: As for `predict_proba`.
            on_note: Called with each note on how `samples` were read.
            **reading: As for `predict_batch`.

        Returns:
            One row a sample: `sample`, the probabilities, `decision`, `predicted_class`, `flags` and the file's other
            columns.
        """
        batch = self.predict_batch(samples, **reading)
        for note in batch.reading_notes:
            on_note(note)
        return batch.table

    def predict_batch(
        self,
        samples: Any,
        *,
        labels: Any = None,
        labels_sheet: str | None = None,
        prevalence: float | None = None,
        **reading: Any,
    ) -> PredictionBatch:
        """Predict, and flag what is unusual about each sample.

        Args:
            samples: As for `predict_proba`.
            labels, labels_sheet: A second table to join, as in `dxlab.load`.
            prevalence: Adds the column `risk`, the probability among people of whom this fraction is positive.
            **reading: Corrections to how a file is read, such as `sheet` or `decimal`, as in `dxlab.load`.

        Returns:
            The batch, with `probabilities` of shape (samples, classes), `flags`, `notes` and `table`.
        """
        if labels_sheet:
            with prefix_errors(source := samples if labels is None else labels):
                labels = read_table(source, sheet=labels_sheet)
        return score_samples(self, samples, ReadOptions(**reading), labels).add_risk(self, prevalence)

    def predict_patients(
        self, samples: Any, *, patient: str | None = None, labels: Any = None, prevalence: float | None = None
    ) -> pd.DataFrame:
        """Predict each sample, and return one row for each patient or donor.

        Args:
            samples: As for `predict_proba`.
            patient: The column that names the patients. By default, it is found from the headers or the paths.
            labels, prevalence: As for `predict_batch`.

        Returns:
            `patient`, `sample_count`, `positive_count`, the mean `probability`, `decision`, and `positive_fraction`
            with its 95% interval.
        """
        return aggregate_by_patient(
            self, self.predict_batch(samples, labels=labels, prevalence=prevalence), patient
        ).table

    def validate(
        self,
        samples: Any,
        *,
        target: str | None = None,
        positive: object = None,
        patient: str | None = None,
        patient_pattern: str | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        **files: Any,
    ) -> Validation["Model"]:
        """Run an external validation on labelled samples. A role that is None is proposed, as in `dxlab.load`.

        Args:
            samples: As for `predict_proba`.
            target: The column of true classes.
            positive: The value or values of `target` that stand for the positive class of a binary model.
            patient: The column of patient ids. An empty name makes each sample a patient.
            patient_pattern, include, exclude: As in `dxlab.load`.
            **files: As for `predict_batch`.

        Returns:
            The validation, with `scores`, `shift` and `recalibration`. Patients found in training are left out.

        Raises:
            InputError: No column holds the true classes, or no labelled sample is usable.
        """
        batch = self.predict_batch(samples, **files)
        if batch.warning:
            warnings.warn(batch.warning, stacklevel=2)
        return Validation.from_batch(
            self,
            batch,
            target=target,
            patient=patient,
            positive=tuple(as_names(positive)),
            patient_pattern=patient_pattern,
            sample_filter=SampleFilter(tuple(as_names(include)), tuple(as_names(exclude))),
        )

    def grad_cam(self, images: Any, positive: int = 1, *, channel: str | int | None = None) -> list[np.ndarray]:
        """Return where the ensemble's leading network finds evidence for a class.

        Args:
            images: As for `predict_proba`.
            positive: The index of the class.
            channel: A channel's name or number, for the evidence that would be lost if that channel were empty.

        Returns:
            For each image, a non-negative map of shape (height, width) of that image.

        Raises:
            InputError: The model holds no network, or has no such channel.
        """
        from dxlab.modalities.image import network_explainer

        member = network_explainer.get_top_network(self.predictor)
        with self.open_samples(images) as new:
            maps = network_explainer.compute_grad_cam_maps(
                member, new.inputs, network_explainer.get_channel_index(member, self.schema, channel)
            )
            steps = member.get_steps(PixelSteps)
            pairs = zip(maps[:, positive], new.inputs.records, strict=True)
            return [steps.project_map(coarse, picture, new.inputs.channels) for coarse, picture in pairs]

    def feature_maps(
        self, images: Any, layer: str | None = None, filters: int = 10, *, channel: str | int | None = None
    ) -> np.ndarray:
        """Return the activations of a layer of the ensemble's leading network.

        Args:
            images: As for `predict_proba`.
            layer: A layer such as "Convolution 2"; by default the first.
            filters: The maximum number of filters.
            channel: A channel's name or number, for the response to that channel alone.

        Returns:
            Shape (images, filters, height, width).

        Raises:
            InputError: The model holds no network, or has no such layer or channel.
        """
        from dxlab.modalities.image import network_explainer

        member = network_explainer.get_top_network(self.predictor, layer)
        with self.open_samples(images) as new:
            channel_index = network_explainer.get_channel_index(member, self.schema, channel)
            return network_explainer.compute_feature_maps(member, new.inputs, layer, filters, channel_index)

    def to_bytes(self) -> bytes:
        """Return the content of `model.zip`, which `dxlab.load_model` opens."""
        return serialize_bundle(self)

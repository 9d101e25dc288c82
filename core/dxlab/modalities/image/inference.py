"""New images for an image model: reading, flags, fingerprints and the training reference."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.execution.executor import LocalPool
from dxlab.io.images.collection import collect_images
from dxlab.io.images.files import list_files, list_uploaded_files
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.io.images.pixels import BRIGHTNESS, as_temperatures
from dxlab.io.images.views import mark_side_views
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.table import Table
from dxlab.modalities.adapters.inference import (
    ATYPICAL_IMAGE_FLAG,
    MISSING_FLAG,
    InferenceAdapter,
    Measurements,
    ModelState,
    NewSamples,
    Uploads,
)
from dxlab.modalities.adapters.reference import Reference, summarise_values
from dxlab.modalities.image import traits
from dxlab.modalities.image.clinical import uses_clinical_columns
from dxlab.modalities.image.frame_order import Series
from dxlab.modalities.image.labelling import ModelTarget
from dxlab.modalities.image.new_images import NewImages
from dxlab.modalities.image.new_patient_samples import add_clinical_values, merge_patient_images
from dxlab.modalities.image.patient_samples import merge_records
from dxlab.modalities.image.stack_notes import describe_stacks
from dxlab.modalities.image.supplied_masks import check_masks
from dxlab.models.neural.devices import get_network_pool
from dxlab.utils.errors import InputError

_MAX_SUMMARISED_IMAGES = 300
_BATCH_SIZE = 512
# Quantiles exclude training outliers. The margin is needed because, of many traits, one often exceeds its range.
_RANGE_QUANTILES = (0.02, 0.98)
_RANGE_MARGIN = 0.5


class ImageInference(InferenceAdapter[ImageSchema, ImageSet]):
    flag_descriptions: ClassVar = {
        MISSING_FLAG: ("A missing or unknown clinical value", "It is imputed with the training median."),
        ATYPICAL_IMAGE_FLAG: ("An image unlike the training images", "Its probability may mean little."),
    }

    @contextmanager
    def open_samples(
        self, source: Any, schema: ImageSchema, reading: ReadOptions, labels: Table | None
    ) -> Iterator[NewSamples[ImageSet]]:
        if isinstance(source, str | Path | Uploads):
            with tempfile.TemporaryDirectory() as directory:
                yield self._extract_samples(_read_image_files(source, schema, Path(directory), labels), schema)
        else:
            yield self.read_samples(source, schema, reading, labels)

    def read_samples(
        self, source: Any, schema: ImageSchema, reading: ReadOptions, labels: Table | None
    ) -> NewSamples[ImageSet]:
        if schema.views:
            return self._read_series_arrays(source, schema, reading)
        arrays = self._split_arrays(source, schema)
        if not arrays or any(array.ndim not in (2, 3) or min(array.shape[:2]) < 8 for array in arrays):
            raise InputError("Pass a file, a folder, a zip, or a list of images as arrays of height by width.")
        if schema.units == BRIGHTNESS:
            self._check_range(arrays)
        else:
            arrays = [as_temperatures(array.reshape(*array.shape[:2], -1).mean(axis=2)) for array in arrays]
        images = ImageSet(tuple(map(ImageRecord, arrays)), schema.channels)
        return self._extract_samples(NewImages("arrays", np.arange(1, len(arrays) + 1), images, []), schema)

    def _read_series_arrays(self, source: Any, schema: ImageSchema, reading: ReadOptions) -> NewImages:
        """`source` holds a sequence of images for each patient."""
        is_nested = (
            isinstance(source, list | tuple | np.ndarray)
            and len(source)
            and all(len(each) and np.ndim(each[0]) >= (2 if schema.channels == 1 else 3) for each in source)
        )
        if not is_nested or len(schema.views) > 1:
            raise InputError(
                "This model takes all images of a patient. Pass a folder or a zip, or for a model of one view a list "
                "that holds a list of images for each patient."
            )
        records: list[ImageRecord] = []
        for images in source:
            members = self.read_samples(list(images), replace(schema, views=()), reading, None).inputs
            rows = list(range(len(members)))
            records += merge_records(
                members, [Series(rows, [schema.views[0]] * len(rows), list(map(float, rows)))]
            ).records
        return NewImages("arrays", np.arange(1, len(records) + 1), ImageSet(tuple(records), schema.channels), [])

    def prepare_samples(self, model: ModelState, samples: NewSamples[ImageSet]) -> NewSamples[ImageSet]:
        schema = narrow_type(model.schema, ImageSchema)
        clinical = tuple(feature.name for feature in schema.clinical)
        target = ModelTarget(model.about["target"], tuple(model.class_indices), clinical)
        new = replace(narrow_type(samples, NewImages), target=target, views=schema.views)
        if uses_clinical_columns(model.predictor):
            new = add_clinical_values(new, schema)
        if new.collection and (new.manifest or new.collection.tables):
            new = replace(new, inputs=mark_side_views(new.inputs, new.sample_table))
        return merge_patient_images(new, schema) if schema.views and new.collection else new

    def _extract_samples(self, images: NewImages, schema: ImageSchema) -> NewImages:
        """Return the samples to score, where an image may hold several."""
        return images

    def _split_arrays(self, source: Any, schema: ImageSchema) -> list[np.ndarray]:
        is_one = isinstance(source, np.ndarray) and source.ndim == 2
        return [np.asarray(image) for image in ([source] if is_one else source)]

    def _check_range(self, arrays: list[np.ndarray]) -> None:
        if any(array.dtype.kind != "u" and array.max() > 1 for array in arrays):
            raise InputError("Pass images as uint8 or uint16, or as floats from 0 to 1.")

    def check_samples(self, model: ModelState, samples: NewSamples[ImageSet]) -> str | None:
        return check_masks(model.predictor, narrow_type(model.schema, ImageSchema), samples)

    def build_probe(self, schema: ImageSchema) -> ImageSet:
        image = np.random.default_rng(0).uniform(28, 36, (64, 64, schema.channels)).astype(np.float32)
        clinical = (np.nan,) * len(schema.clinical_names)
        images = ImageSet((ImageRecord(image, clinical=clinical),), schema.channels)
        return merge_records(images, [Series([0], [schema.views[0]], [0.0])]) if schema.views else images

    def get_pool(self) -> LocalPool:
        return get_network_pool()

    def build_reference(self, dataset: Dataset) -> Reference:
        images = narrow_type(dataset.inputs, ImageSet)
        schema = narrow_type(dataset.schema, ImageSchema)
        rows = np.random.default_rng(0).permutation(len(images))[:_MAX_SUMMARISED_IMAGES]
        values, mean_image = traits.measure_traits(images[rows], schema)
        values = np.hstack([values, _measure_extras(images[rows], schema)])
        low, high = pd.DataFrame(values).quantile(list(_RANGE_QUANTILES)).to_numpy()
        margin = np.maximum(_RANGE_MARGIN * (high - low), 0.02 * np.abs(high))
        limits = np.stack([low - margin, high + margin])
        return summarise_values(values, limits, self.compute_fingerprints(schema, images), len(images), mean_image)

    def measure_samples(self, model: ModelState, samples: NewSamples[ImageSet]) -> Measurements:
        table, locations, empty_patients = samples.table(), None, list[str]()
        if isinstance(samples, NewImages):
            table, empty_patients = samples.build_table()
            locations = samples.locations
        if model.reference is None:
            return Measurements([], np.empty((len(samples.names), 0)), table, {}, locations, empty_patients)
        schema = narrow_type(model.schema, ImageSchema)
        starts = range(0, len(samples.inputs), _BATCH_SIZE)
        batches = (samples.inputs[start : start + _BATCH_SIZE] for start in starts)
        values = np.concatenate(
            [traits.measure_traits(batch, schema, model.reference.mean_image)[0] for batch in batches]
        )
        values = np.hstack([values, _measure_extras(samples.inputs, schema)])
        flags = {ATYPICAL_IMAGE_FLAG: model.reference.find_out_of_range(values)}
        if uses_clinical_columns(model.predictor):
            flags[MISSING_FLAG] = np.isnan(values)
        names = [*traits.list_trait_names(schema), *schema.clinical_names, *(["image count"] if schema.views else [])]
        return Measurements(names, values, table, flags, locations, empty_patients)

    def find_withheld(self, model: ModelState, inputs: ImageSet) -> np.ndarray:
        """A series of under half the usual duration says too little about the change over time."""
        frame_count = narrow_type(model.schema, ImageSchema).frame_count
        if frame_count < 2:
            return super().find_withheld(model, inputs)
        return np.array([np.ptp([each.time for each in r.members]) < (frame_count - 1) / 2 for r in inputs.records])

    def compute_fingerprints(self, schema: ImageSchema, inputs: ImageSet) -> np.ndarray:
        digests = (each.content_digest for each in inputs.records)
        return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def _measure_extras(images: ImageSet, schema: ImageSchema) -> np.ndarray:
    """Return the clinical values and, where a sample holds several images, their count."""
    values = np.full((len(images), len(schema.clinical_names)), np.nan)
    if images.clinical.size:
        values = images.clinical
    return np.column_stack([values, [len(each.members) for each in images.records]]) if schema.views else values


def _read_image_files(
    source: str | Path | Uploads, schema: ImageSchema, directory: Path, labels: Table | None
) -> NewImages:
    if isinstance(source, Uploads):
        name, files = source.name, list_uploaded_files(source.files)
    else:
        name, files = Path(source).resolve().name, list_files(Path(source))
    collection = collect_images(files, name, expected=schema, folder=directory)
    skipped = {file: reason for file, reason in collection.skipped.items() if file not in collection.tables}
    notes = [f"Skipped '{file}': {reason}." for file, reason in skipped.items()]
    notes = [*describe_stacks(collection), *notes]
    return NewImages(name, np.array(collection.paths), collection.images, notes, collection=collection, manifest=labels)


def read_uploaded_image(model: ModelState, uploads: Uploads, name: str) -> np.ndarray:
    """Return the image `name` of `uploads` whole, with the model's channels."""
    schema = narrow_type(model.schema, ImageSchema)
    with tempfile.TemporaryDirectory() as directory:
        images = _read_image_files(uploads, schema, Path(directory), None)
        return images.inputs.records[images.names.tolist().index(name)].read_counts(schema.channels, schema.bits)


ADAPTER = ImageInference()

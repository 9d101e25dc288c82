"""`ReportingAdapter`: what the report, the results' sentences and the commands say about a modality."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import Feature
from dxlab.modalities.labelled import Labelled
from dxlab.plots.blocks import Block


class ReportingAdapter(Adapter):
    """Look up the methods that take a recipe by the modality of its `tag`, which may differ from the dataset's."""

    module_name = "reporting"
    explanation_method: ClassVar[Literal["shap", "grad-cam"] | None] = None
    grid_subject: ClassVar[str] = "Each"  # of the sentence on the models that the preprocessing grid varies
    max_mixed_fraction: ClassVar[float] = 0.25  # of patients with several classes, for scores by patient

    def get_record_noun(self, dataset: Dataset) -> str:
        """Return the noun for one sample in its source."""
        return dataset.modality.terms.sample

    def get_population_noun(self, dataset: Dataset) -> str:
        """Return what completes "On new …"."""
        return f"{dataset.modality.terms.patient}s"

    def has_donor_counts(self, dataset: Dataset) -> bool:
        """Whether the summary counts the predicted classes of each patient's samples."""
        return False

    def list_notes(self, dataset: Dataset) -> list[str]:
        """Return cautions for the summary."""
        return []

    def describe_predictors(self, dataset: Dataset) -> str:
        return f"The {dataset.modality.terms.sample}s."

    def describe_missing_values(self, dataset: Dataset) -> str:
        return ""

    def get_named_predictors(self, dataset: Dataset) -> tuple[tuple[Feature, ...], np.ndarray]:
        """Return the features for a paper's Table 1, and their values, of shape (samples, features)."""
        return dataset.schema.features, dataset.matrix

    def build_example_blocks(self, dataset: Dataset) -> list[Block]:
        """Return blocks that show single patients, for a report that was asked to include them."""
        return []

    def describe_preprocessing(self, recipe: Preprocessor, *, has_networks: bool) -> str:
        return f"The samples were prepared by: {recipe.describe_steps()}."

    def describe_resampling(self, recipe: Preprocessor, *, has_networks: bool, has_grid: bool) -> str:
        """Return how augmentation changed the class ratio; empty if it did not."""
        return ""

    def get_default_origin(self, dataset: Dataset) -> dict[str, Any]:
        """Return the options of `load` for a dataset that recorded none."""
        return {}

    def format_recipe_option(self, recipe: Preprocessor, name: str, dataset: Dataset) -> Any:
        """Return the command-line value of the field `name`, or None if the option can be left out."""
        value = getattr(recipe, name)
        return None if value == recipe.__dataclass_fields__[name].default else value

    def list_unknown_steps(self, options: Mapping[str, Any], step_names: Collection[str]) -> list[str]:
        """Return the command-line `options` that a recipe with `step_names` must refuse."""
        return [name for name in options if name not in step_names]

    def list_reading_notes(self, labelled: Labelled, *, is_target_proposed: bool) -> list[str]:
        """Return what a command prints after reading."""
        return []

    def tabulate_reading(self, labelled: Labelled) -> pd.DataFrame:
        """Return the table for `dxlab check --export`."""
        return pd.DataFrame({"sample": labelled.samples, "class": labelled.values, "patient": labelled.patients})

    def serialize_reading(self, labelled: Labelled) -> dict[str, Any]:
        """Return further keys for `dxlab check --json`."""
        return {}

    def describe_reading(self, labelled: Labelled) -> list[str]:
        """Return further lines for `dxlab check`."""
        return []

"""What the report and the commands say about a table."""

from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.modalities.labelled import Labelled
from dxlab.modalities.table.labelling import LabelledTable
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.utils.errors import format_list


class TableReporting(ReportingAdapter):
    explanation_method = "shap"

    def get_record_noun(self, dataset: Dataset) -> str:
        return "row"

    def describe_predictors(self, dataset: Dataset) -> str:
        titles = [feature.title for feature in dataset.schema.features]
        return f"{len(titles):,} columns: {format_list(titles, 30)}."

    def describe_missing_values(self, dataset: Dataset) -> str:
        return f"{np.isnan(dataset.matrix).mean():.1%} of the predictor values were missing."

    def describe_preprocessing(self, recipe: Preprocessor, *, has_networks: bool) -> str:
        recipe = narrow_type(recipe, TableRecipe)
        steps = {
            "Missing numbers underwent median imputation, and categories were one-hot encoded.": True,
            "Numbers underwent a Yeo-Johnson transform (Yeo and Johnson 2000).": recipe.unskew,
            f"Recursive feature elimination by tree importance kept {recipe.select:,}.": recipe.select,
            "Numbers were standardised to mean 0 and standard deviation 1.": recipe.scale,
            "Each row's extremes, mean, median, standard deviation, skewness and kurtosis were added.": recipe.expand,
            f"Polynomial terms up to degree {recipe.polynomial} were added.": recipe.polynomial > 1,
            f"Training data was augmented up to {recipe.augment}-fold, with rows that took each value from a random "
            "sample of their class.": recipe.augment > 1,
        }
        return " ".join(text for text, applies in steps.items() if applies)

    def describe_resampling(self, recipe: Preprocessor, *, has_networks: bool, has_grid: bool) -> str:
        if narrow_type(recipe, TableRecipe).augment > 1 or has_grid:
            return "Augmentation, where used, grew each class of a training part by up to the same factor."
        return ""

    def get_default_origin(self, dataset: Dataset) -> dict[str, Any]:
        return {"target": dataset.target}

    def list_reading_notes(self, labelled: Labelled, *, is_target_proposed: bool) -> list[str]:
        notes = list(narrow_type(labelled, LabelledTable).table.notes)
        if is_target_proposed:
            notes.append(f"Taking '{labelled.target}' as the target; --target names another.")
        return notes

    def tabulate_reading(self, labelled: Labelled) -> pd.DataFrame:
        table = narrow_type(labelled, LabelledTable).table
        return table.to_frame(verbatim=set(table.columns) - set(labelled.schema.names))

    def serialize_reading(self, labelled: Labelled) -> dict[str, Any]:
        table = narrow_type(labelled, LabelledTable).table
        units = {feature.name: feature.unit for feature in labelled.schema.features if feature.unit}
        return {"reading": table.detected_options.get_overrides(), "notes": table.notes, "units": units}

    def describe_reading(self, labelled: Labelled) -> list[str]:
        table = narrow_type(labelled, LabelledTable).table
        titles = [feature.title for feature in labelled.schema.features]
        return [f"Read from {table.format_summary}. Features: {format_list(titles, 30)}"]


ADAPTER = TableReporting()

"""A table model's card, and what is removed before it leaves its study."""

from collections.abc import Callable, Sequence
from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.modalities.adapters.export import ExportAdapter
from dxlab.modalities.adapters.inference import ModelState
from dxlab.modalities.table.privacy import drop_unread_columns, withhold_rare_categories
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.modalities.table.steps import WITHHELD_CODE, TableSteps
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import format_count

_MAX_LISTED_FEATURES = 100
_WITHHELD_CAUTION = (
    f"These scores may not hold: the model was scored with categories of fewer than {MIN_CATEGORY_PATIENTS} "
    "patients, which this file withholds and treats as unseen. Train the study again for scores that describe it."
)


class TableExport(ExportAdapter):
    def describe_inputs(self, model: ModelState, quote: Callable[[object], str]) -> str:
        schema = model.schema
        rows = ""
        for column, feature in enumerate(schema.features[:_MAX_LISTED_FEATURES]):
            values = ", ".join(map(quote, (feature.categories or ())[:30]))
            if feature.categories == ():
                values = "withheld"
            if feature.categories is None and model.reference:
                values = "{:.6g} to {:.6g}".format(*model.reference.limits[:, column])
            if feature.display_unit:
                values += f" {quote(feature.display_unit)}"
            if feature.label:
                values = f"{quote(feature.label)}: {values or 'a number'}"
            rows += f"| {quote(feature.name)} | {values or 'a number'} |\n"
        feature_count = len(schema.features)
        rest = f"\n`model.json` lists all {feature_count:,}.\n" if feature_count > _MAX_LISTED_FEATURES else ""
        note = "A missing number is imputed with the training median. An unseen or rare category matches no known one."
        note += " A sample that lacks most of the important features gets no decision."
        return f"| Column | In training |\n| --- | --- |\n{rows}{rest}\n{note}"

    def describe_stored_values(self, model: ModelState) -> list[str]:
        return [_describe_categories(model), "Each numeric feature's median, mean, standard deviation and range."]

    def redact_model(
        self,
        dataset: Dataset,
        predictor: Predictor,
        recipes: Sequence[Preprocessor],
        *,
        is_row_free: bool,
        is_export: bool,
    ) -> tuple[Dataset, Predictor, dict[str, Any]]:
        about: dict[str, Any] = {}
        # New patients need only the selected tests, and no column whose every category is too rare to use.
        if is_row_free or all(narrow_type(recipe, TableRecipe).select for recipe in recipes):
            dataset, predictor = drop_unread_columns(dataset, predictor)
        if is_row_free or is_export:
            dataset, predictor = withhold_rare_categories(dataset, predictor)
            about["min_category_patients"] = MIN_CATEGORY_PATIENTS
            all_steps = (member.get_steps(TableSteps) for member in predictor.members.values())
            if any((steps.categories[:, 1] == WITHHELD_CODE).any() for steps in all_steps):
                about["withheld"] = _WITHHELD_CAUTION
        return dataset, predictor, about


def _describe_categories(model: ModelState) -> str:
    count = sum(len(feature.categories or ()) + len(feature.missing) for feature in model.schema.features)
    if not count:
        return "No text from the table's rows, and so no identifier or note."
    lead = f"{format_count(count, 'text value')} (categories, and words for a missing value)"
    if minimum := model.about.get("min_category_patients"):
        return f"{lead}. At least {minimum} patients have each category."
    return (
        f"**{lead}, however rare**, which may include names or notes. Export it from its study again to remove those."
    )


ADAPTER = TableExport()

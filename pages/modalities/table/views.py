"""The pages' views of a table."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.export.model import Model
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.adapters.inference import Uploads
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.model_selection.settings import Design, design_study
from dxlab.services.saved_models import SavedModel
from dxlab.utils.errors import format_count
from pages.compat import Container
from pages.components import live, session
from pages.components.modality_views import ModalityViews, TrainingChoice, TrainingForm
from pages.components.read_options import TableFiles, choose_corrections
from pages.modalities.table import data, explain, explore, predict, train
from pages.modalities.table.source import TableSource, restore_table_source


class TableViews(ModalityViews[TableSource]):
    search_models = ("xgboost",)
    file_tab_title = "A file of patients"
    choose_dataset = staticmethod(data.choose_dataset)
    restore_source = staticmethod(restore_table_source)
    show_source = staticmethod(data.show_details)
    show_exploration = staticmethod(explore.show_exploration)
    show_training_placeholder = staticmethod(live.show_placeholder)
    show_explanation = staticmethod(explain.show_explanation)

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        inputs = format_count(len(dataset.schema.names), "feature")
        return f"{len(dataset):,} samples from {patients}, with {inputs} each: {classes}."

    def design_default_study(self, dataset: Dataset, source: TableSource) -> Design:
        return design_study(dataset, recipe=TableRecipe(select=train.get_suggested_feature_count()))

    def get_search_choices(self, dataset: Dataset) -> dict[str, Any]:
        choices = super().get_search_choices(dataset)
        initial = session.get_initial_settings(dataset)
        return choices | {"recipe": train.apply_feature_selection(choices.get("recipe", TableRecipe()), initial)}

    def choose_training(self, form: TrainingForm) -> TrainingChoice:
        options = train.choose_training_options(form.dataset, form.initial, form.key)
        return TrainingChoice(
            design_study(form.dataset, **options), partial(train.offer_comparisons, form.dataset, options)
        )

    def get_prediction_tabs(self) -> Mapping[str, Callable[[SavedModel, Container], None]]:
        return {"One patient": predict.show_patient_form}

    def describe_upload(self, model: Model) -> str:
        return "A table with the model's columns, in any order. Its classes may be in a second table"

    def correct_uploads(self, uploads: Uploads, key: str) -> Uploads | None:
        name, content = uploads.files[0]
        as_read = TableFiles(
            name, content, uploads.labels, uploads.labels_sheet, reading=uploads.reading or ReadOptions()
        )
        other = choose_corrections(as_read, None, key=key, is_open=False)
        return Uploads(uploads.files, other.reading, other.labels, other.labels_sheet) if other else None

    def can_hold_patient_data(self, model: Model) -> bool:
        """An older model may also name the categories of single patients."""
        return super().can_hold_patient_data(model) or "min_category_patients" not in model.about


VIEWS = TableViews()

"""`ModalityViews`: the parts of the pages that differ between kinds of data, and the registry that finds them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Modality, get_modality
from dxlab.export.model import Model
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.inference import Uploads
from dxlab.model_selection.settings import Design, Settings, design_study
from dxlab.results.operating_point import OperatingPoint
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.saved_models import SavedModel
from dxlab.services.study import Study
from dxlab.utils.errors import InputError
from pages.compat import Container
from pages.components import session
from pages.components.evaluation_setup import choose_validation
from pages.components.text import show_headline

Source = TypeVar("Source", bound=session.DataSource)


@dataclass(frozen=True)
class TrainingForm:
    """What the Train page gives a modality's controls."""

    dataset: Dataset
    initial: Settings | None  # those of the open study, which the controls start from
    key: str  # for the widgets' keys
    preview: Container  # beside the controls


class TrainingChoice(NamedTuple):
    design: Design
    show_actions: Callable[[bool], None] | None = None  # drawn below the Train button; takes whether a job is running


class ModalityViews(Generic[Source]):
    """The defaults. A modality overrides them with `VIEWS` in `pages/modalities/<its package>/views.py`."""

    sample_label = "sample"  # as in "By sample"
    search_models: tuple[str, ...] = ()  # preselected on the Tune page; by default, the first that can be tuned
    search_trial_count = 200
    file_tab_title = "A file of samples"

    def choose_dataset(self, source: Source) -> Dataset | None:
        """Data page: show the controls for the roles. Return None while the positive class is not chosen."""
        raise InputError("The dashboard has no view to load this kind of data. Use `dxlab.load`.")

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        """Data page: return the summary, given the formatted counts of `patients` and `classes`."""
        return f"{len(dataset):,} {dataset.modality.terms.sample}s from {patients}: {classes}."

    def show_source(self, source: Source, dataset: Dataset | None) -> None:
        """Data page: show the details of what was read."""

    def design_default_study(self, dataset: Dataset, source: Source) -> Design:
        return design_study(dataset)

    def restore_source(self, record: dict[str, Any]) -> Source:
        """Read the source again from the result of its `save_files`."""
        raise InputError("The dashboard has no view to load this kind of data. Use `dxlab.load`.")

    def get_search_choices(self, dataset: Dataset) -> dict[str, Any]:
        """Tune page: return the options of `design_study` that come from the Data and Train pages."""
        return session.get_training_choices(dataset)

    def show_exploration(self, dataset: Dataset) -> None:
        show_headline(f"There is no Explore view for this kind of data ({dataset.modality.name}).")

    def choose_training(self, form: TrainingForm) -> TrainingChoice:
        """Train page: show the controls. The default offers validation only."""
        validation = choose_validation(form.dataset, form.initial, form.key)
        session.store_training_choices(form.dataset, validation)
        return TrainingChoice(design_study(form.dataset, **validation))

    def show_training_placeholder(self) -> None:
        """Train page: fill the study's panel before there is a study."""

    def show_results(self, study: Study, model: str, goal: Goal, positive: int) -> None:
        """Results page: show further cards below the curves."""

    def get_threshold_tabs(self) -> Mapping[str, Callable[[Study, OperatingPoint], None]]:
        return {}

    def show_explanation(self, study: Study) -> None:
        show_headline(f"There is no Explain view for this kind of data ({study.dataset.modality.name}).")

    def render_thumbnail(self, dataset: Dataset, row: int) -> np.ndarray | None:
        """Review page: return a sample as bytes of red, green and blue, if it can be pictured."""
        return None

    def get_review_tabs(self) -> dict[str, Callable[[Study | None, CorrectionDraft], None]]:
        """Review page: return the tabs beside that of the doubtful labels."""
        return {}

    def get_prediction_tabs(self) -> Mapping[str, Callable[[SavedModel, Container], None]]:
        """Predict page: return the tabs before that for a file. Each takes the model and the headline's container."""
        return {}

    def describe_upload(self, model: Model) -> str:
        """Predict page: return the label of the uploader for many samples."""
        return "Files like those that the model was trained on"

    def show_prediction_details(self, saved: SavedModel, scored: PredictionBatch, uploads: Uploads) -> None:
        """Predict page: show further cards above the table of predictions."""

    def correct_uploads(self, uploads: Uploads, key: str) -> Uploads | None:
        """Predict page: show the options for reading `uploads`. Return a new value if the user changed them."""
        return None

    def can_hold_patient_data(self, model: Model) -> bool:
        """Predict page: whether a download of a study's `model` must go through the export."""
        return bool(model.members_with_rows)


@cache
def get_views(modality_name: str) -> ModalityViews[Any]:
    """Return the views of a modality, or of the one that it extends, or else the defaults.

    They are imported on first use, so that a table never loads OpenCV.
    """
    bases = type(get_modality(modality_name)).__mro__
    for base in bases[: bases.index(Modality)]:
        package = f"pages.modalities.{base.__module__.split('.')[-2]}"
        if find_spec(package):
            return import_module(f"{package}.views").VIEWS
    return ModalityViews()

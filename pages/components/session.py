"""A browser tab's state: its dataset, and the study named in the URL."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NoReturn, Protocol
from weakref import WeakValueDictionary

import streamlit as st

from dxlab.datasets.corrections import apply_corrections, list_corrections, transfer_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.feature_labels import apply_feature_labels, list_feature_labels
from dxlab.datasets.modality import get_modality
from dxlab.model_selection.design_rules import get_recipe_type
from dxlab.model_selection.folds import require_enough_patients
from dxlab.model_selection.settings import Design, Settings
from dxlab.models.neural.weights import ensure_weights
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.publishing import PublishedStudy, list_visible_directories
from dxlab.services.setups import RETENTION_DAYS
from dxlab.services.study import Study, open_study
from dxlab.services.study_list import generate_study_path, is_own, list_studies
from dxlab.services.training.job import TrainingJob
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.serialization import from_record, to_record
from pages.components import saved_state
from pages.components.fragments import rerun_every
from pages.components.text import show_error, show_headline

_PAGES = Path(__file__).parents[1]
_TEMPLATE_KEY = "initial-settings"
_PUBLISHED_KEY = "published-on-page"


def get_page_path(name: str) -> Path:
    return _PAGES / f"{name}.py"


def get_url_parameters() -> dict[str, str]:
    return {name: st.query_params[name] for name in ("study", "setup", "view") if name in st.query_params}


def is_presenting() -> bool:
    return st.query_params.get("view") == "presentation"


def is_duplicating() -> bool:
    return "copy" in st.query_params


def switch_page(name: str, **parameters: str) -> NoReturn:
    """`parameters` names the `study` or the `setup`, if any."""
    st.switch_page(get_page_path(name), query_params=parameters | ({"view": "presentation"} if is_presenting() else {}))


def show_page_link(name: str, label: str) -> None:
    st.page_link(get_page_path(name), label=label, icon=":material/arrow_forward:", query_params=get_url_parameters())


@lru_cache(maxsize=16)
def _open_cached_study(folder: Path, study_id: str, is_writable: bool) -> Study:
    """One instance for all tabs and reruns, so that its caches persist."""
    return Study(folder) if is_writable else PublishedStudy(folder)


def get_cached_study(study: Study) -> Study:
    _record_if_published(study)
    return _open_cached_study(study.folder, study.id, is_own(study))


def get_published_on_page() -> set[Path]:
    """The directories of the owner's studies that this visitor's page has read since its last full run."""
    return st.session_state.setdefault(_PUBLISHED_KEY, set())


def reset_published_on_page() -> None:
    st.session_state[_PUBLISHED_KEY] = set()  # a new set, since earlier downloads still refer to theirs


def _record_if_published(study: Study) -> None:
    if not is_own(study):
        get_published_on_page().add(study.folder)


def list_visible_studies() -> list[Study]:
    """Newest first."""
    studies = list_studies(list_visible_directories())
    for study in studies:
        _record_if_published(study)
    return studies


def format_start_time(study: Study) -> str:
    return f"{datetime.fromisoformat(study.description['created']).astimezone():%Y-%m-%d %H:%M:%S}"


def build_study_labels(studies: Mapping[str, Study]) -> dict[str, str]:
    """The labels are unique, since a browser reports its selection by label."""
    labels = {key: f"{study.name} · {format_start_time(study)}" for key, study in studies.items()}
    counts = Counter(labels.values())
    return {key: label if counts[label] == 1 else f"{label} ({key})" for key, label in labels.items()}


def get_current_study() -> Study | None:
    folder = list_visible_directories().get(st.query_params.get("study", ""))
    return get_cached_study(open_study(folder)) if folder else None


def close_study() -> None:
    st.query_params.pop("study", None)


def has_source() -> bool:
    return saved_state.get_value(saved_state.SOURCE) is not None


@lru_cache(maxsize=2)
def _copy_feature_labels(target: Dataset, pairs: tuple[tuple[str, str], ...]) -> Dataset:
    names = set(target.schema.names)
    labels = {name: text for name, text in pairs if name in names}
    with suppress(InputError):  # a label may equal the name of a column that the study lacks
        return apply_feature_labels(target, labels)
    return target


def get_current_dataset() -> Dataset | None:
    """The data as the Data page has set it up or else, until that page has run, the open study's own."""
    study, dataset = get_current_study(), st.session_state.get("dataset")
    if study is None:
        return dataset
    if dataset is None:
        return study.dataset
    labels = list_feature_labels(study.dataset)
    return _copy_feature_labels(dataset, tuple(labels.items())) if labels else dataset


def _describe_dead_link() -> str | None:
    if "study" in st.query_params:
        return "This link names a study that is not in this workspace. It may have been deleted."
    if "setup" in st.query_params and not has_source():
        return f"This link names data that is not in this workspace. Untrained data is kept for {RETENTION_DAYS} days."
    return None


def warn_of_dead_link() -> None:
    if message := _describe_dead_link():
        st.warning(message, icon=":material/link_off:")


def require_dataset() -> Dataset:
    """Return the current dataset. If there is none, link to the Data page and stop the script."""
    dataset = get_current_dataset()
    if dataset is None:
        show_headline(_describe_dead_link() or "There is no data yet.")
        show_page_link("data", "Finish setting up the data" if has_source() else "Load data")
        st.stop()
    return dataset


class DataSource(Protocol):
    """What the Data page has read, before roles make it a dataset."""

    @property
    def modality_name(self) -> str: ...

    @property
    def token(self) -> str:
        """Part of the widgets' keys, so that one source's choices do not apply to the next."""

    def save_files(self) -> dict[str, Any]:
        """Keep the files, and return the JSON record that `ModalityViews.restore_source` takes. It has a `name`."""


# By token. A reloaded tab takes its source from the session that it replaces, without reading the files again.
SOURCES_IN_MEMORY: WeakValueDictionary[str, Any] = WeakValueDictionary()


def use_source(source: DataSource, *, keeps_values: bool = False) -> NoReturn:
    record = source.save_files() | {"token": source.token, "modality": source.modality_name}
    start_draft(keeps_values=keeps_values)
    saved_state.drop_loaded_data()
    saved_state.set_value(saved_state.SOURCE, record)
    st.session_state["source"] = SOURCES_IN_MEMORY[source.token] = source
    st.rerun()


def start_draft(*, keeps_values: bool) -> None:
    """Close the open study, whose results are those of other data. With `keeps_values`, its settings carry over."""
    study = get_current_study()
    saved_state.start_draft(keeps_values=keeps_values)
    if study and keeps_values:
        saved_state.set_value(_TEMPLATE_KEY, study.settings.to_json())


def get_initial_settings(dataset: Dataset) -> Settings | None:
    """Those of the open study, or of the study whose data set-up this one was changed from."""
    study, template = get_current_study(), saved_state.get_value(_TEMPLATE_KEY)
    settings = study.settings if study else Settings.from_json(template) if template else None
    return settings if settings and settings.recipe.kind == dataset.kind else None


def store_training_choices(dataset: Dataset, choices: dict[str, Any]) -> None:
    recipe = choices.get("recipe")
    record = {"choices": to_record(choices), "tag": recipe and recipe.tag, "fingerprint": dataset.fingerprint}
    saved_state.set_value(saved_state.scope_key("training-choices"), record)


def get_training_choices(dataset: Dataset) -> dict[str, Any]:
    """The preprocessing and folds that the Train page last showed for `dataset`, or would start from."""
    saved = saved_state.get_value(saved_state.scope_key("training-choices"))
    if saved and saved["fingerprint"] == dataset.fingerprint:
        if not saved["tag"]:
            return dict(saved["choices"])
        recipe = from_record(get_recipe_type(get_modality(saved["tag"])), saved["choices"]["recipe"])
        return saved["choices"] | {"recipe": recipe}
    if (settings := get_initial_settings(dataset)) is None:
        return {}
    choices = {
        name: getattr(settings, name) for name in ("recipe", "folds", "seed", "split_by", "holdout", "adjust_for")
    }
    return choices if get_study_with_reserved_samples() else choices | {"test_set": settings.test_set}


def get_study_with_reserved_samples() -> Study | None:
    """Return the open study if the current data is its training part, which lacks its test set."""
    study = get_current_study()
    if study is None or study.settings.test_set is None or get_current_dataset() is not study.dataset:
        return None
    return study


def get_correction_draft() -> CorrectionDraft | None:
    """The draft that the Review page edits, and that the next training uses."""
    study = get_current_study()
    dataset = study.dataset if study else get_current_dataset()
    return None if dataset is None else CorrectionDraft(dataset)


def mention_corrections(dataset: Dataset) -> None:
    if (draft := get_correction_draft()) and (
        corrections := transfer_corrections(draft.dataset, draft.read(), dataset)
    ):
        show_page_link("review", f"With {format_count(len(corrections), 'correction')}")


def can_train() -> bool:
    """False for a visitor who has a published study open."""
    study = get_current_study()
    return study is None or is_own(study)


def start_training(design: Design, page_name: str = "train") -> NoReturn:
    if earlier := get_current_study():
        earlier.require_writable()  # a new study would keep a copy of a published one's data
    if source := get_study_with_reserved_samples():
        settings = replace(design.settings, test_set=source.settings.test_set)
        design = replace(design, settings=settings, test_dataset=source.test_dataset)
    if draft := get_correction_draft():
        corrections = transfer_corrections(draft.dataset, draft.read(), design.dataset)
        if corrections != list_corrections(design.dataset):
            design = replace(design, dataset=apply_corrections(design.dataset, corrections))
            require_enough_patients(design.dataset)
    launch_study(design, page_name=page_name)


def _start_audit(study: Study) -> None:
    from dxlab.services.auditing import start_idle_audit  # here, so that the first screen does not wait for it

    start_idle_audit(study)


def launch_study(design: Design, name: str | None = None, page_name: str = "train") -> NoReturn:
    ensure_weights(design.settings.pretrained, None)
    study = Study.from_design(design, generate_study_path(), name)
    saved_state.save_origin(study.folder.name)
    TrainingJob(study).start(partial(_start_audit, study))
    switch_page(page_name, study=study.folder.name)


def require_finished_study() -> Study:
    """Return the current study. If it has no results, link to the missing step and stop the script."""
    study = get_current_study()
    if study is not None and study.status.state == "done":
        # Read before any fragment does, so that a damaged file raises in `show_page`, which offers a rebuild.
        _ = study.summary, study.ensembles, study.require_finished()
        return study
    if study is not None:
        _show_unfinished_study(study)
    elif message := _describe_dead_link():
        show_headline(message)
    else:
        show_headline("Nothing has been trained yet." if not list_visible_directories() else "No study is open.")
    if study is None and get_current_dataset() is None:
        show_page_link("data", "Load data")
    else:
        show_page_link("train", "Go to Train")
    if study is None and list_visible_directories():
        show_page_link("studies", "Open a saved study")
    st.stop()


def _show_unfinished_study(study: Study) -> None:
    if study.status.state != "running":
        show_headline("This study stopped before it finished. It can be resumed on the Train page.")
        if error := study.status.error:
            show_error(error)
        return
    show_headline("The study is still training. This page will fill in when it is done.")

    @rerun_every(0.5)
    def show_progress() -> None:
        if (status := study.status).state != "running":
            st.rerun()
        st.progress(status.progress)

    show_progress()

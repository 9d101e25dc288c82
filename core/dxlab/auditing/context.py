"""The inputs of the audit's tests: the study's data, or a subsample of it, and its procedure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from dxlab.datasets.corrections import apply_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.explore.sampling import sample_rows
from dxlab.model_selection.cross_validation import draw_new_folds, simplify_settings
from dxlab.model_selection.settings import Settings
from dxlab.models.registry import get_estimator, get_model_title
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import require_range
from dxlab.utils.serialization import Key

MAX_SAMPLES = 2_000
_DEFAULT_SHUFFLES = 39
_ILLUSTRATION_COST_FRACTION = 0.1
_MIN_ILLUSTRATION_MODELS = 3


@dataclass(frozen=True)
class AuditOptions:
    shuffles: Annotated[int | None, Key("shuffles")] = None
    full: Annotated[bool, Key("full")] = False  # rerun networks, searches and comparisons too

    def __post_init__(self) -> None:
        require_range("The number of permutations", self.max_shuffles, 19, 9_999)  # with fewer, p cannot reach 0.05

    @property
    def is_adaptive(self) -> bool:
        """Whether the permutations stop once the answer is settled, and the illustrations use the fastest models."""
        return self.shuffles is None and not self.full

    @property
    def max_shuffles(self) -> int:
        return _DEFAULT_SHUFFLES if self.shuffles is None else self.shuffles


@dataclass(frozen=True, eq=False)
class AuditContext:
    study: ScoredStudy
    options: AuditOptions

    @cached_property
    def rows(self) -> np.ndarray:
        return sample_rows(self.study.dataset, MAX_SAMPLES)

    @cached_property
    def dataset(self) -> Dataset:
        # Corrected labels would carry the true classes through every permutation.
        full_dataset = apply_corrections(self.study.dataset, {})
        return full_dataset if len(self.rows) == len(full_dataset) else full_dataset.select_rows(self.rows)

    @cached_property
    def settings(self) -> Settings:
        settings = replace(self.study.settings, external_models=())  # no part of `auto`
        if not self.options.full:
            return simplify_settings(settings)
        trials = max(self.study.searches.read_final_counts().values(), default=0)  # replaces a time budget
        return replace(settings, search=settings.search and replace(settings.search, trials=trials, minutes=None))

    @cached_property
    def illustration_settings(self) -> Settings:
        """For the learning curve and the leaky protocols, which are many runs and decide no finding."""
        settings, dataset = self.settings, self.dataset
        if not self.options.is_adaptive:
            return settings
        shape = (len(dataset), dataset.matrix.shape[1] or 30, len(dataset.classes))
        estimators = {name: get_estimator(name, dataset.kind) for name in settings.models}
        seconds = {name: each.runtime.estimate_seconds(*shape) for name, each in estimators.items()}
        fastest = sorted((name for name in seconds if not estimators[name].is_printable), key=seconds.__getitem__)
        costs = np.cumsum([seconds[name] for name in fastest]) / sum(seconds.values())
        kept = fastest[: max(_MIN_ILLUSTRATION_MODELS, int((costs <= _ILLUSTRATION_COST_FRACTION).sum()))]
        if len(kept) == len(fastest):
            return settings
        return replace(settings, models=tuple(name for name in settings.models if name in kept), is_row_free=False)

    def describe_illustration_models(self) -> str:
        """Return a sentence, or nothing if they are those of `describe_procedure`."""
        if self.illustration_settings is self.settings:
            return ""
        titles = (get_model_title(name, self.dataset.kind) for name in self.illustration_settings.models)
        return f"From the fastest models alone: {'; '.join(titles)}."

    @property
    def is_full_procedure(self) -> bool:
        return self.settings.candidates.keys() == self.study.settings.candidates.keys() - set(
            self.study.settings.external_models
        )

    def assign_folds(self, dataset: Dataset) -> np.ndarray:
        """Assign folds as the study did, for the labels of `dataset`."""
        settings = self.study.settings
        if settings.split_by is not None:
            return self.study.assignments[0][self.rows]
        return draw_new_folds(dataset, settings.seed, 5 if settings.holdout else settings.folds)

    def describe_procedure(self) -> str:
        if self.is_full_procedure:
            return f"the whole procedure{self._describe_data()}"
        names = "; ".join(get_model_title(name, self.dataset.kind) for name in self.settings.models[:4])
        names += " and others" if len(self.settings.models) > 4 else ""
        return f"the ensemble of the quick models alone ({names}){self._describe_data()}"

    def describe_permuted_models(self) -> str:
        if not self.options.is_adaptive:
            return self.describe_procedure()
        models = "the study's models" if self.is_full_procedure else "the quick models"
        return f"the best of {models} and their mean, with fewer trees{self._describe_data()}"

    def _describe_data(self) -> str:
        text = "" if self.study.dataset.corrected_labels is None else " without the corrections"
        is_sampled = len(self.rows) < len(self.study.dataset)
        return f"{text}, on a random {len(self.rows):,} samples" if is_sampled else text

"""One row of the leaderboard: an estimator with its preprocessor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dxlab.datasets.preprocessor import Preprocessor
from dxlab.models.estimator import Estimator
from dxlab.models.neural.architecture import Architecture
from dxlab.models.registry import TUNED, VARIANT_SEPARATOR, get_estimator


@dataclass(frozen=True)
class Candidate:
    name: str
    recipe: Preprocessor
    architecture: Architecture | None = None  # for a network
    settings: Mapping[str, Any] = field(default_factory=dict)  # that a search chose
    is_draft: bool = False  # fitted with fewer trees, where its scores are only compared

    @property
    def model(self) -> str:
        return self.name.partition(VARIANT_SEPARATOR)[0]

    @property
    def estimator(self) -> Estimator:
        """The registered estimator, with the study's architecture if it is a network."""
        estimator = get_estimator(self.name, self.recipe.kind)
        return replace(estimator, architecture=self.architecture) if self.architecture else estimator

    @property
    def is_tuned(self) -> bool:
        return self.name.partition(VARIANT_SEPARATOR)[2] == TUNED

    @property
    def fits_own_inner_folds(self) -> bool:
        """Shared inner fits serve two outer folds, which rules out early stopping and per-fold hyperparameters."""
        return self.is_tuned or self.architecture is not None

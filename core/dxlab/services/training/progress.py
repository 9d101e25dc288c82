"""How much of a study's work is done, and how long the rest will take."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.execution.executor import Capacity
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.cost import estimate_training_cost
from dxlab.model_selection.settings import Settings
from dxlab.models.networks.frozen_backbone import FrozenBackboneEstimator


class ProgressEstimator:
    """Weights each fit by its model's measured duration, since costs differ by a factor of 1,000."""

    def __init__(self, fits_planned: Mapping[str, int]) -> None:
        self.planned = fits_planned
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def estimate_progress(
        self, candidates: Iterable[Candidate], running_epochs: Iterable[list[dict]], workers: int
    ) -> tuple[float, float | None]:
        """Return the fraction completed and the seconds remaining. `running_epochs` has one log per running network."""
        by_name = {candidate.name: candidate for candidate in candidates}
        done = {name: float(len(self.seconds[name])) for name in by_name}
        cost = {name: float(np.mean(self.seconds[name])) for name in by_name if self.seconds[name]}
        for epochs in running_epochs:
            if epochs and (candidate := by_name.get(epochs[-1]["model"])) and (shape := candidate.architecture):
                last, planned = epochs[-1], shape.trainings * shape.epochs
                done[candidate.name] += (last["training"] * shape.epochs + last["epoch"]) / planned
                cost.setdefault(candidate.name, planned * float(np.median([e["seconds"] for e in epochs[-5:]])))
        networks = [name for name, candidate in by_name.items() if candidate.architecture]
        if not cost or (networks and not cost.keys() & networks):
            return 0.0, None
        for name in by_name.keys() - cost.keys():  # unmeasured: the mean of the networks, or of the others
            cost[name] = float(np.mean([c for n, c in cost.items() if (n in networks) == (name in networks)] or [0]))
        total = sum(cost[name] * self.planned[name] for name in by_name)
        remaining = sum(cost[name] * max(0, self.planned[name] - done[name]) for name in by_name)
        return 1 - remaining / total, remaining / workers


class EmbeddingProgress:
    """The frozen backbones' pass over the images, which precedes the fits and can take longer than all of them."""

    def __init__(self, dataset: Dataset, settings: Settings, capacity: Capacity) -> None:
        self._images = dataset.inputs
        self._pending = {
            name: estimator.build_embedder(dataset, candidate.recipe)
            for name, candidate in settings.candidates.items()
            if isinstance(estimator := candidate.estimator, FrozenBackboneEstimator)
        }
        self._count = len(self._pending)
        self._weight = 0.0  # in the study's estimated time
        if self._pending:
            cost = estimate_training_cost(dataset, settings, capacity)
            self._weight = (1 - (self.measure_pending_fraction() or 0)) * cost.embedding_seconds / cost.seconds

    def mark_finished(self, name: str) -> None:
        """Call on any completed fit. A cluster's workers embed into caches that this process cannot read."""
        self._pending.pop(name, None)

    def measure_pending_fraction(self) -> float | None:
        """Return the fraction of the images that are embedded, or None if no backbone is still embedding."""
        if not self._pending:
            return None
        return 1 - sum(1 - embedder.measure_progress(self._images) for embedder in self._pending.values()) / self._count

    def adjust_progress(self, fraction: float, seconds_left: float | None) -> tuple[float, float | None]:
        """Return the fits' `fraction` and `seconds_left` as those of the whole study."""
        embedded = self.measure_pending_fraction()
        overall = self._weight * (1 if embedded is None else embedded) + (1 - self._weight) * fraction
        return overall, seconds_left if embedded is None else None

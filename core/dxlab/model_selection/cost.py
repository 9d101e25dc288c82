"""Estimating a study's runtime and memory. `benchmarks/expected_cost.py` checks the figures."""

from collections.abc import Container
from dataclasses import dataclass

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.execution.executor import Capacity, get_max_concurrency
from dxlab.execution.task import Resources
from dxlab.model_selection.cost_adapter import CostAdapter
from dxlab.model_selection.search.budget import MAX_TRIALS
from dxlab.model_selection.search.proposals import get_max_trials
from dxlab.model_selection.settings import Settings
from dxlab.models.resources import Workload
from dxlab.utils.faults import MachineFault

_STARTUP_SECONDS = 2.0
_KERAS_IMPORT_SECONDS = 4.0
_SECONDS_PER_SCORED_ROW = 1e-5
_PROCESS_BYTES = 3e8
_READING_COPIES = 4


@dataclass(frozen=True)
class Cost:
    seconds: float  # without a GPU, and if no network stops early
    memory: float
    workers: int
    embedding_seconds: float = 0.0  # the part of `seconds` that frozen backbones spend on the images

    def describe_memory(self) -> str:
        return _format_gigabytes(self.memory)


def estimate_training_cost(dataset: Dataset, settings: Settings, capacity: Capacity) -> Cost:
    """Raises `MachineFault` if one fit exceeds the memory of `capacity`."""
    worker_memory = require_memory(dataset, settings, capacity)
    adapter = CostAdapter.get(dataset.modality)
    workloads = _describe_workloads(dataset, settings)
    workers = min(capacity.workers, get_max_concurrency(Resources(memory=worker_memory), capacity))
    fits = settings.tested_folds + 1
    estimates = [adapter.estimate_preprocessing(workload) for workload in workloads.values()]
    search_seconds = 0.0
    for candidate in settings.candidates.values():
        estimates.append(estimate := candidate.estimator.estimate_resources(workloads[candidate.recipe]))
        if candidate.is_tuned and (search := settings.search):
            trials = min(search.trials or MAX_TRIALS, get_max_trials(search.method, settings.spaces[candidate.model]))
            search_seconds += fits * trials * estimate.trial_seconds
    if settings.search and settings.search.minutes:
        search_seconds = min(search_seconds, 60 * settings.search.minutes * workers)
    scored = len(dataset) * settings.repeats * len(settings.candidates)
    seconds = _STARTUP_SECONDS + _KERAS_IMPORT_SECONDS * bool(settings.architectures) + _SECONDS_PER_SCORED_ROW * scored
    seconds += sum(estimate.setup_seconds for estimate in estimates)
    fit_seconds = sum(fits * estimate.fit_seconds + estimate.shared_seconds for estimate in estimates)
    seconds += (fit_seconds + search_seconds) / min(workers, fits * len(settings.candidates))
    main_memory = _PROCESS_BYTES + _READING_COPIES * adapter.get_resident_bytes(dataset)
    main_memory += 8 * scored * len(dataset.classes) * 2 * settings.folds
    return Cost(
        seconds,
        main_memory + workers * worker_memory,
        workers,
        sum(estimate.shared_seconds for estimate in estimates) / workers,
    )


def require_memory(dataset: Dataset, settings: Settings, capacity: Capacity, without: Container[str] = ()) -> float:
    """Return a worker's peak bytes for the candidates not in `without`. Raises `MachineFault` above `capacity`."""
    adapter = CostAdapter.get(dataset.modality)
    workloads = _describe_workloads(dataset, settings)
    memory_by_name = {}
    for name, candidate in settings.candidates.items():
        if name not in without:
            workload = workloads[candidate.recipe]
            memory_by_name[name] = _PROCESS_BYTES + 2 * adapter.get_resident_bytes(dataset)
            memory_by_name[name] += adapter.estimate_preprocessing(workload).memory
            memory_by_name[name] += candidate.estimator.estimate_resources(workload).memory
    worker_memory = max(memory_by_name.values(), default=_PROCESS_BYTES)
    if worker_memory > capacity.largest_memory:
        largest = max(memory_by_name, key=memory_by_name.__getitem__)
        raise MachineFault(
            f"One fit of '{largest}' needs about {_format_gigabytes(worker_memory)} of memory, and a worker "
            f"can have {_format_gigabytes(capacity.largest_memory)}. "
            f"{adapter.memory_remedy}, or use a larger machine."
        )
    return worker_memory


def _format_gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{int(size < 1e10)}f} GB"


def _describe_workloads(dataset: Dataset, settings: Settings) -> dict[Preprocessor, Workload]:
    adapter = CostAdapter.get(dataset.modality)
    recipes = dict.fromkeys(candidate.recipe for candidate in settings.candidates.values())
    return {recipe: adapter.describe_workload(dataset, recipe) for recipe in recipes}

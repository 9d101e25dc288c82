"""The first stage of a tuned study: its hyperparameter searches, interleaved in one-second tasks."""

import time
from collections import Counter, defaultdict
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from dxlab.execution.task import Task
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.plan import FINAL, TrainingSet
from dxlab.model_selection.search.budget import MAX_TRIALS
from dxlab.model_selection.search.proposals import get_max_trials
from dxlab.model_selection.search.running import run_trials
from dxlab.model_selection.search.trials import Trials
from dxlab.models.registry import TUNED, VARIANT_SEPARATOR
from dxlab.services.training.stage import TrainingStage
from dxlab.storage.datasets import load_dataset
from dxlab.utils.errors import describe_failure

_TASK_SECONDS = 1.0


def _run_search_task(folder: Path, study_id: str, *arguments: Any, **options: Any) -> tuple[Trials, float]:
    start = time.perf_counter()
    return run_trials(load_dataset(folder, study_id), *arguments, **options), time.perf_counter() - start


class SearchStage(TrainingStage):
    def plan_tasks(self) -> None:
        assert self.settings.search is not None
        self.search = self.settings.search
        self.store = self.study.searches
        dataset = self.study.dataset
        splits = plan_study_splits(dataset, self.study.assignments, self.settings.seed, holdout=self.settings.holdout)
        # The search on all samples comes first, since it is the one that the page shows.
        self.training_sets = {FINAL: plan_final_training_set(dataset, self.settings.seed)} | {
            split.outer.key: TrainingSet(split.outer.key, split.outer.train) for split in splits
        }
        self.trials = {
            (key, model): self.store.read_trials(key, model)
            for model in self.settings.spaces
            for key in self.training_sets
        }
        self.target_counts = self.store.read_final_counts() or {
            model: int(min(self.search.trials or MAX_TRIALS, get_max_trials(self.search.method, space)))
            for model, space in self.settings.spaces.items()
        }
        self.is_timed = self.search.minutes is not None and not self.store.read_final_counts()
        self.seconds: dict[str, float] = defaultdict(float)
        self.new_trial_counts: Counter[str] = Counter()

    def _count_trials(self, key: str, model: str) -> int:
        return len(self.trials[key, model] or ())

    def _get_remaining_budget(self) -> float:
        return 60 * (self.search.minutes or 0) - self.elapsed if self.is_timed else float("inf")

    def submit_next(self) -> bool:
        is_timed_out = self._get_remaining_budget() <= 0
        open_searches = [
            (key, model)
            for key, model in self.trials
            if self._count_trials(key, model) < (1 if is_timed_out else self.target_counts[model])
            and (key, model) not in self.running.values()
            and f"{model}{VARIANT_SEPARATOR}{TUNED}" not in self.failures
        ]
        if not open_searches:
            return False
        # Models get equal time, and one model's searches advance at the same rate.
        key, model = min(open_searches, key=lambda search: (self.seconds[search[1]], self._count_trials(*search)))
        self.seconds[model] += _TASK_SECONDS
        arguments = (
            self.training_sets[key],
            self.settings.candidates[f"{model}{VARIANT_SEPARATOR}{TUNED}"],
            self.settings.spaces[model],
        )
        until, seed = self.target_counts[model], self.settings.seed
        function = partial(_run_search_task, method=self.search.method, until=until, seconds=_TASK_SECONDS, seed=seed)
        task = Task(
            function,
            (self.study.folder, self.study.id, *arguments, self.trials[key, model]),
            self.get_resources([model]),
        )
        self.running[self.executor.submit_task(task)] = (key, model)
        return True

    def requeue_task(self, task: tuple[str, str]) -> None:
        """No-op: the search is still open, so `submit_next` selects it again."""

    def get_task_model(self, task: tuple[str, str]) -> str:
        return task[1]

    def collect_result(self, future: Future, task: tuple[str, str]) -> None:
        key, model = task
        try:
            trials, seconds = future.result()
        except Exception as error:  # the other models continue
            self.record_failure(f"{model}{VARIANT_SEPARATOR}{TUNED}", describe_failure(error))
            return
        self.seconds[model] += seconds - _TASK_SECONDS
        self.new_trial_counts[model] += len(trials) - self._count_trials(key, model)
        self.trials[task] = trials
        self.store.write_trials(key, model, trials)

    def measure_progress(self) -> tuple[float, float | None]:
        remaining = {
            model: sum(max(0, goal - self._count_trials(key, model)) for key in self.training_sets)
            for model, goal in self.target_counts.items()
        }
        fraction = 1 - sum(remaining.values()) / max(1, sum(self.target_counts.values()) * len(self.training_sets))
        seconds = None
        if self.new_trial_counts:
            cost = {model: self.seconds[model] / self.new_trial_counts[model] for model in self.new_trial_counts}
            mean_cost = sum(cost.values()) / len(cost)
            worker_count = self.executor.count_workers(self.resources)
            seconds = sum(count * cost.get(model, mean_cost) for model, count in remaining.items()) / worker_count
        if self.is_timed:
            budget = max(0.0, self._get_remaining_budget())
            return max(fraction, self.elapsed / (self.elapsed + budget)), min(budget, seconds or budget)
        return fraction, seconds

    def finalize_results(self) -> None:
        counts = {
            model: min(goal, *(self._count_trials(key, model) for key in self.training_sets))
            for model, goal in self.target_counts.items()
        }
        self.store.write_final_counts(counts)
        for (key, model), trials in self.trials.items():
            if trials is None or trials.take_first(counts[model]).best is None:
                reason = (
                    f"None of its trials could be trained{' on all samples' if key == FINAL else ''}; check its ranges"
                )
                self.failures.setdefault(f"{model}{VARIANT_SEPARATOR}{TUNED}", reason)

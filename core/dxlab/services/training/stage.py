"""The base of the stages that fit a study's models."""

from collections.abc import Iterable
from dataclasses import replace

from dxlab.execution.executor import Executor
from dxlab.execution.stage import Stage
from dxlab.execution.status import Status
from dxlab.execution.task import Resources
from dxlab.model_selection.cost import require_memory
from dxlab.services.study import Study


class TrainingStage(Stage):
    def __init__(self, study: Study, executor: Executor, previous_status: Status, span: tuple[float, float]) -> None:
        super().__init__(study.folder, executor, previous_status, span)
        self.study = study
        self.settings = study.settings
        memory = require_memory(study.dataset, self.settings, executor, without=self.failures)
        self.resources = Resources(memory=memory, gpu=bool(self.settings.architectures))
        self.plan_tasks()

    def plan_tasks(self) -> None:
        raise NotImplementedError

    def get_resources(self, models: Iterable[str]) -> Resources:
        """Return what a task needs to fit `models`."""
        return replace(self.resources, gpu=any(model in self.settings.architectures for model in models))

    def get_model_title(self, model: str) -> str:
        return self.study.get_model_title(model)

"""A job on a study's data, which may run on a cluster, and ends with the study's report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dxlab.execution.cluster.choice import connect_cluster, get_selected_cluster
from dxlab.execution.cluster.replica import SHARED_DIRECTORY
from dxlab.execution.executor import Executor, LocalExecutor, get_shared_pool
from dxlab.execution.job import Job
from dxlab.execution.stage import ProgressCallback
from dxlab.model_selection.settings import Settings
from dxlab.models.neural.devices import get_network_pool, request_device
from dxlab.models.neural.weights import get_weights_path
from dxlab.services.derived_files import write_derived_files
from dxlab.services.study import Study
from dxlab.utils.faults import translate_faults
from dxlab.utils.workspace import get_owner_workspace

_WORKER_MODULES = ("sklearn.linear_model", "dxlab.services.training.runner")


class StudyJob(Job):
    def __init__(
        self, study: Study, folder: Path, busy_message: str, executor: Executor | None, scheduler: str | Path | None
    ) -> None:
        study.require_writable()
        self.study = study
        self.executor = executor
        self._scheduler = scheduler
        super().__init__(folder, busy_message)

    def _compute_on(self, executor: Executor, report: ProgressCallback) -> None:
        raise NotImplementedError

    def _get_fit_settings(self) -> Settings:
        return self.study.settings

    def _list_input_paths(self) -> list[Path]:
        """Return the study's files that this job's tasks read."""
        return self.study.store.list_training_input_paths()

    def _compute_results(self, report: ProgressCallback) -> None:
        settings, folder = self._get_fit_settings(), self.study.folder
        if self._scheduler is None:
            return self._compute_on(self.executor or LocalExecutor(get_shared_pool(), get_network_pool), report)
        files = {SHARED_DIRECTORY / path.relative_to(folder): path for path in self._list_input_paths()}
        files |= {path.relative_to(get_owner_workspace()): path for path in map(get_weights_path, settings.pretrained)}
        with connect_cluster(self._scheduler) as cluster:
            log_pattern = self.study.store.get_epochs_pattern()
            cluster.replicate_files(
                folder, files, has_live_logs=bool(settings.networks), log_pattern=log_pattern, modules=_WORKER_MODULES
            )
            self._compute_on(cluster, lambda status: report(replace(status, note=cluster.describe_capacity())))

    def _run_post_processing(self) -> None:
        with translate_faults("The results are saved, but their report is not. Resuming writes it."):
            write_derived_files(self.study, thorough=self.study.audit is not None)

    def start(self, on_done: Callable[[], None] | None = None) -> None:
        """Run in the background, on the cluster selected in the dashboard if there is one."""
        if choice := get_selected_cluster():
            self._scheduler = choice.scheduler
        elif self.study.settings.architectures:
            request_device()  # cached for the page; a later query would queue behind the fits
        super().start(on_done)

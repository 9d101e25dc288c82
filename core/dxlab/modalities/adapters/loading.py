"""How a modality reads a source."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dxlab.checks.relations import DuplicatePolicy
from dxlab.datasets.modality import Adapter
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.labelled import Labelled
from dxlab.utils.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame
Names: TypeAlias = str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """The arguments of `dxlab.load` that precede the choice of classes."""

    target: str | None = None
    patient: str | None = None
    features: Names = ()
    ignore: Names = ()
    keep: Names = ()
    labels: Source | None = None
    labels_sheet: str | None = None
    patient_pattern: str | None = None
    split: str | None = None
    channel_names: Names = ()
    progress: Callable[[int, int], None] | None = None
    remedies: DuplicatePolicy = field(default_factory=DuplicatePolicy)
    reading: ReadOptions = field(default_factory=ReadOptions)


class Loader(Adapter):
    module_name = "loading"

    def read_source(self, source: Source, options: LoadOptions) -> Labelled:
        """Read a source that the modality accepts. Raises `InputError` if it cannot be used."""
        raise NotImplementedError

    def group_by_patient(self, labelled: Labelled) -> Labelled:
        """Return `labelled` with one sample for each patient."""
        raise InputError("`sample_unit` is for images. In other data, a patient's samples already share a fold.")

    def remove_cached_files(self, study_directory: Path) -> None:
        """Remove what reading cached for the study in `study_directory`, which is being deleted."""

    def sweep_cache(self) -> None:
        """Remove the cache entries that killed processes left."""

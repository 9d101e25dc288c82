"""`Preprocessor`, which users know as a recipe, and `FittedPreprocessor`, its result on one training set."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import list_modalities
from dxlab.datasets.schema import SamplesT
from dxlab.utils.errors import InputError
from dxlab.utils.serialization import Serializable


class FittedPreprocessor(Serializable, Generic[SamplesT]):
    """A frozen dataclass of arrays. A modality defines its own in its module `steps`, tagged `<package>-steps`."""

    def transform(self, samples: SamplesT) -> np.ndarray:
        """Return the estimator's input, of shape (samples, ...), for any part of a dataset's `inputs`."""
        raise NotImplementedError

    def compute_filter_mask(self, samples: SamplesT) -> np.ndarray:
        """Return a mask of shape (samples,), false for a sample that a filter drops."""
        return np.ones(len(samples), bool)

    @property
    def columns(self) -> np.ndarray:
        """The indices of the named features that `transform` reads, where the schema has any."""
        raise NotImplementedError

    def restrict_to_columns(self, columns: np.ndarray) -> "FittedPreprocessor":
        """Return the same steps for samples that have only the features `columns`, in ascending order."""
        raise NotImplementedError


class PreparedData(NamedTuple):
    """`x` and `held_out` are arrays, or lazy objects that `np.asarray` reads."""

    steps: FittedPreprocessor
    x: np.ndarray  # the training samples, followed by any augmented ones
    y: np.ndarray
    held_out: np.ndarray  # every other sample, in order


class Preprocessor:
    """A frozen dataclass of options, each annotated with a file `Key`. A subclass must implement `fit`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    kind: ClassVar[str]  # of the schemas that it accepts
    tag: ClassVar[str]  # its name in a study's files, which is that of its modality

    # A subclass makes any of these an option by declaring a field of that name.
    select: int = 0  # the number of features that it keeps; 0 is all
    augment: int = 1  # the factor by which augmentation enlarges a training set
    mask: bool | None = False  # whether it removes the background
    own_masks: bool | None = False  # whether it uses the masks that came with the samples

    def fit(self, samples: Dataset, labels: np.ndarray, *, seed: int) -> FittedPreprocessor:
        """Learn from the training `samples` and their `labels`, of shape (samples,), and from nothing else."""
        raise NotImplementedError

    def drop_transforms(self) -> "Preprocessor":
        """Return the preprocessor for a model that needs the features in their own units."""
        return self

    def select_features(self, columns: tuple[int, ...]) -> "Preprocessor":
        """Return the preprocessor that reads only the named features at the indices `columns`."""
        raise InputError(
            "`baseline` names features of a table. For images, clinical columns (--keep) are the baseline."
        )

    def prepare_fold(
        self, dataset: Dataset, train: np.ndarray, labels: np.ndarray, seed: int, view: str
    ) -> PreparedData:
        """Fit on the samples in the mask `train`, whose labels are `labels`, and transform all samples.

        `view` names the form that the estimator takes. An override may share work between folds, but its steps must
        equal those of `fit`.
        """
        steps = self.fit(dataset.select_rows(train), labels, seed=seed)
        matrix = steps.transform(dataset.inputs)
        return PreparedData(steps, matrix[train], labels, matrix[~train])

    def resolve_defaults(self, dataset: Dataset) -> Self:
        """Return a copy with the defaults that depend on `dataset`. Raises `InputError` past a limit."""
        return self

    def describe_steps(self) -> str:
        return "default preprocessing"

    def get_grid_toggles(self) -> dict[str, tuple[Any, Any]]:
        """Return the off and on values of each option that the preprocessing grid varies."""
        return {}

    def count_values(self, dataset: Dataset) -> int:
        """Return the size of the training matrix, or 0 if it is always small enough to batch the models."""
        return 0

    def normalize_for_trees(self) -> Self:
        """Return one representative of all the option sets that give the same trees."""
        return self

    def get_input_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        """Return the height, width and channels of a network's input."""
        raise NotImplementedError


def _import_steps(tag: str) -> None:
    """Import only the package that defines `tag`, since another may load OpenCV."""
    packages = [type(each).__module__.rpartition(".")[0] for each in list_modalities().values()]
    # An image model's feature steps are the only tag that is not named after its package.
    named = [package for package in packages if tag == f"{package.rpartition('.')[2]}-steps"]
    for package in named or (packages if tag.endswith("-steps") else ()):
        if find_spec(f"{package}.steps"):
            import_module(f"{package}.steps")


Serializable.add_type_loader(_import_steps)

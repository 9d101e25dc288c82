"""What the audit and the sensors need from a modality."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import Samples
from dxlab.models.pipeline import FittedPipeline


@dataclass(frozen=True, eq=False)
class AuditCovariate:
    title: str
    inputs: np.ndarray  # shape (samples, values), or one column of category codes
    is_category: bool = False
    strata: np.ndarray | None = None  # by default, samples with similar scores from this covariate
    alike: str = "that it scores alike"  # ends "among samples…"
    code: str | None = "confounder"  # the finding code; None if the covariate may be a legitimate predictor
    can_leave_out: bool = False
    is_input: bool = False


Covariates = dict[
    str, Callable[[], AuditCovariate | None]
]  # each is computed when called, and is None if it is constant


def build_categorical_covariate(title: str, values: np.ndarray, alike: str, **flags: bool) -> AuditCovariate | None:
    codes, distinct = pd.factorize(values)
    if len(distinct) < 2:
        return None
    return AuditCovariate(title, codes[:, None].astype(float), True, values, alike, **flags)  # type: ignore[arg-type]


class AuditAdapter(Adapter):
    """By default, the audit probes the metadata alone, augments by exact duplicates and measures no attention."""

    module_name = "audit"
    max_attention_models = 0  # the number of a study's best networks that are passed to `measure_attention`

    def list_covariates(self, dataset: Dataset, recipe: Preprocessor) -> Covariates:
        """Return the properties of `dataset.inputs` that should not predict the class."""
        return {}

    def augment_samples(self, dataset: Dataset, degree: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray]:
        """Return inputs and labels of up to `degree` times the size, with the original samples first."""
        rows = np.tile(np.arange(len(dataset)), degree)
        return dataset.inputs[rows], dataset.labels[rows]

    def adapt_recipe_to_augmented(self, recipe: Preprocessor) -> Preprocessor:
        """Return the recipe for training on the output of `augment_samples`."""
        return recipe

    def get_sample_noun(self, dataset: Dataset) -> str:
        """Return the noun in the protocol name "Splitting by sample, not by patient", which saved audits contain."""
        return dataset.modality.terms.sample

    def measure_attention(self, member: FittedPipeline, dataset: Dataset, recipe: Preprocessor) -> Iterator[np.ndarray]:
        """Yield for each sample `[[attention outside the subject, all attention], [area outside, whole area]]`."""
        raise NotImplementedError

    def describe_attention(self, recipe: Preprocessor, outside: float, area: float) -> str:
        """Return the phrase for the fractions of the attention and of the area that lie outside the subject."""
        return f"{outside:.0%} of its attention outside the subject, a part that is {area:.0%} of its view"

    def holds_temperatures(self, dataset: Dataset) -> bool:
        """Return whether the inputs are thermograms in °C, from which sensor readings can be sampled."""
        return False

"""What a bundle, a model card and an ONNX file need from a modality."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter
from dxlab.datasets.preprocessor import FittedPreprocessor, Preprocessor
from dxlab.datasets.schema import SamplesT
from dxlab.modalities.adapters.inference import ModelState
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import InputError

if TYPE_CHECKING:  # it loads onnx
    from dxlab.utils.onnx_graph import Graph, Tensor

Feed = dict[str, np.ndarray]  # the arguments of one call of an ONNX session, by input name


class ExportAdapter(Adapter):
    """The defaults give a complete bundle and card."""

    module_name = "export"
    reference_subject: ClassVar[str] = "each feature"  # describes the columns of the model's `Reference`

    def describe_inputs(self, model: ModelState, quote: Callable[[object], str]) -> str:
        """Return the card's section on inputs, in Markdown. `quote` escapes text that comes from the data."""
        return f"Data of the modality {quote(model.schema.modality.name)}, in the same form as in training."

    def describe_stored_values(self, model: ModelState) -> list[str]:
        """Return sentences on what the schema and the fitted preprocessors hold of the patients."""
        return []

    def redact_model(
        self,
        dataset: Dataset,
        predictor: Predictor,
        recipes: Sequence[Preprocessor],
        *,
        is_row_free: bool,
        is_export: bool,
    ) -> tuple[Dataset, Predictor, dict[str, Any]]:
        """Return the training data and the predictor without private values, and entries for `about`.

        `recipes` are the members'. The entry "withheld" is a caution, which precedes the card's scores.
        """
        return dataset, predictor, {}


class OnnxSource(Protocol):
    """A graph's inputs, and the fitted preprocessors on them."""

    def apply_steps(self, steps: FittedPreprocessor) -> "Tensor":
        """Return the ONNX form of `steps.transform`, for the modality's own `FittedPreprocessor`."""

    @property
    def validity_mask(self) -> "Tensor | None":
        """False for a sample that gets no probability. None if every sample gets one."""


class OnnxAdapter(Adapter, Generic[SamplesT]):
    """A modality offers ONNX by implementing `build_source` and `build_feeds`."""

    module_name = "onnx_export"
    batch_size: ClassVar[int | str] = "samples"  # the outputs' first dimension; a name if it is free
    max_checked_samples: ClassVar[int] = 200

    def build_source(
        self, graph: "Graph", model: ModelState, smooth_members: Collection[str], *, features_given: bool
    ) -> OnnxSource:
        """`smooth_members` tolerate rounding in their input. For `features_given`, see `has_precomputed_features`."""
        raise _build_unsupported_error(model)

    def build_feeds(self, model: ModelState, input_names: list[str], inputs: SamplesT) -> Iterable[Feed]:
        """Return the session calls that score the encoded `inputs`, in order."""
        raise _build_unsupported_error(model)

    def build_check_cases(
        self, model: ModelState, inputs: SamplesT
    ) -> tuple[SamplesT, Callable[[list[str]], Iterable[Feed]]]:
        """Return the encoded samples that a file is checked on, and a function from its input names to their feeds."""
        return inputs, lambda input_names: self.build_feeds(model, input_names, inputs)

    def build_decision_conditions(self, model: ModelState, source: OnnxSource) -> Iterable["Tensor"]:
        """Return the masks that must all be true for a sample to get a decision."""
        return ()

    def has_precomputed_features(self, model: ModelState) -> bool:
        """Return whether the graph can take features from dxlab, which is tried if its own fail the check."""
        return False

    def build_metadata(self, model: ModelState) -> dict[str, Any]:
        """Return further entries for the file's metadata, as JSON values."""
        return {}


def _build_unsupported_error(model: ModelState) -> InputError:
    return InputError(f"the modality '{model.schema.modality.name}' has no ONNX converter")

"""An image model's ONNX inputs: one image, its mask, or features that dxlab computes."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from dxlab.datasets.modality import list_modalities
from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.adapters.export import Feed, OnnxAdapter
from dxlab.modalities.adapters.inference import ModelState
from dxlab.modalities.image.onnx.steps import ImageSource, PixelSource, get_pixel_steps
from dxlab.modalities.image.steps import CLINICAL_VIEW, FeatureSteps, ImageSteps
from dxlab.utils.errors import InputError
from dxlab.utils.onnx_graph import Graph


class ImageOnnx(OnnxAdapter[ImageSet]):
    batch_size = 1

    def __init__(self, source_type: type[PixelSource]) -> None:
        self.source_type = source_type

    def build_source(
        self, graph: Graph, model: ModelState, smooth_members: Collection[str], *, features_given: bool
    ) -> PixelSource:
        precomputed = {
            member.steps.to_bytes()
            for name, member in model.predictor.members.items()
            if features_given or _needs_given_features(member.steps, is_smooth=name in smooth_members)
        }
        names = {steps.to_bytes(): name for name, steps in list_feature_inputs(model).items()}
        given = {key: name for key, name in names.items() if key in precomputed}
        steps = next(iter(model.predictor.members.values())).steps
        return _find_source_type(steps)(graph, narrow_type(model.schema, ImageSchema), steps, given)

    def build_feeds(self, model: ModelState, input_names: list[str], inputs: ImageSet) -> Iterator[Feed]:
        source_type = _find_source_type(next(iter(model.predictor.members.values())).steps)
        schema = narrow_type(model.schema, ImageSchema)
        features = list_feature_inputs(model)
        for row in range(len(inputs)):
            one = inputs[[row]]
            yield {
                name: features[name].extract_features(one)
                if name in features
                else source_type.read_input(name, one, schema, model.predictor)
                for name in input_names
            }

    def has_precomputed_features(self, model: ModelState) -> bool:
        """Another processor's OpenCV may round differently from the graph."""
        return bool(list_feature_inputs(model))

    def build_metadata(self, model: ModelState) -> dict[str, Any]:
        return {"channels": narrow_type(model.schema, ImageSchema).channel_names}


def _find_source_type(steps: FittedPreprocessor) -> type[PixelSource]:
    """Search every modality, since images can use the cell recipe, and cells the image recipe."""
    for adapter in map(OnnxAdapter.get, list_modalities().values()):
        if isinstance(adapter, ImageOnnx) and isinstance(get_pixel_steps(steps), adapter.source_type.steps_type):
            return adapter.source_type
    raise InputError(f"the preprocessor '{get_pixel_steps(steps).tag}' has no ONNX converter")


def list_feature_inputs(model: ModelState) -> dict[str, FeatureSteps]:
    """Return each distinct set of image features, keyed by its ONNX input name."""
    all_steps = [member.steps for member in model.predictor.members.values()]
    distinct = {steps.to_bytes(): steps for steps in all_steps if isinstance(steps, FeatureSteps)}
    named, seen = {}, Counter[str]()
    for steps in distinct.values():
        seen[steps.view] += 1
        named[f"{steps.view}_{seen[steps.view]}" if seen[steps.view] > 1 else steps.view] = steps
    return named


def _needs_given_features(steps: FittedPreprocessor, *, is_smooth: bool) -> bool:
    """Whether a step of the model would turn the rounding of a single-precision sum into another probability.

    The check cannot be left to find this, since it may show in only one image of a thousand.
    """
    if not isinstance(steps, FeatureSteps) or steps.view == "asymmetry":
        return False
    if steps.view == CLINICAL_VIEW:  # no function of the pixels
        return True
    if steps.view == "intensity":
        return not getattr(steps.image, "is_double", False) or getattr(steps.image, "standardise", False)
    return isinstance(steps.image, ImageSteps) and steps.image.standardise and not is_smooth


ADAPTER = ImageOnnx(ImageSource)

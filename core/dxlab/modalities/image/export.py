"""An image model's card."""

from collections.abc import Callable

from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.adapters.export import ExportAdapter
from dxlab.modalities.adapters.inference import ModelState
from dxlab.modalities.image.clinical import uses_clinical_columns
from dxlab.modalities.image.supplied_masks import needs_supplied_masks
from dxlab.utils.errors import format_count


class ImageExport(ExportAdapter):
    reference_subject = "a few traits of the images, with their mean image"
    input_title = "Images"

    def describe_inputs(self, model: ModelState, quote: Callable[[object], str]) -> str:
        schema = narrow_type(model.schema, ImageSchema)
        channels = ", ".join(map(quote, schema.channel_names)) if schema.channels > 1 else "one channel"
        masks = " Each image needs its mask." if needs_supplied_masks(model.predictor) else ""
        sentences = [f"{self.input_title} in {quote(schema.units)}: {channels}.{masks}"]
        if schema.views and schema.is_cells:
            sentences.append("All cells of a donor form one sample.")
        elif schema.views:
            views = f" in the views {', '.join(map(quote, schema.views))}" * any(schema.views)
            sentences.append(
                f"A patient's images form one sample, typically of {format_count(schema.frame_count, 'frame')}{views}."
            )
        if schema.clinical and uses_clinical_columns(model.predictor):
            titles = (
                quote(each.title + f" ({', '.join(each.categories)})" if each.categories else each.title)
                for each in schema.clinical
            )
            sentences.append(f"A table must give the clinical columns: {'; '.join(titles)}.")
        return " ".join(sentences)


ADAPTER = ImageExport()

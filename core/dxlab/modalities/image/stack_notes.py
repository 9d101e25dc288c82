"""Statements of how files with slices, time points or positions were read."""

from dxlab.io.images.collection import Collection
from dxlab.io.images.pixels import PAGES, SLICES
from dxlab.utils.errors import format_count


def describe_stacks(collection: Collection) -> list[str]:
    """Return a sentence for each axis that was projected or split. No file is named."""
    sentences = []
    for axis, file_count in collection.axis_file_counts.items():
        lead = f"The {axis} of {format_count(file_count, 'file')}"
        if axis == SLICES:
            sentences.append(
                f"{lead} are reduced to a maximum intensity projection along Z. If they are channels or separate "
                "samples, save them as such."
            )
        elif axis != PAGES:
            sentences.append(f"{lead} are read as one image each.")
    return sentences


def describe_pages(collection: Collection) -> str:
    """Return a sentence on the TIFF pages that were read as channels, or empty text."""
    if not (file_count := collection.axis_file_counts.get(PAGES)):
        return ""
    return f"The pages of {format_count(file_count, 'TIFF file')} have no declared axis, and are read as channels."

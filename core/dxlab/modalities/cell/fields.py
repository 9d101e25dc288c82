"""Replacing each field among new images by the cells in it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.io.images.image_set import ImageRecord, ImageSchema
from dxlab.modalities.cell.detection import cut_thumbnails, find_cells
from dxlab.modalities.image.new_images import FIELD_COLUMNS, NewImages
from dxlab.utils.errors import InputError, format_count, format_list

_MIN_FIELD_SIDES = 3  # in thumbnails
MAX_FIELD_VALUES = 1_000_000_000  # of all thumbnails, which are held in memory


def expand_fields(new: NewImages, schema: ImageSchema) -> NewImages:
    """Return `new` with a sample for each cell of each field, named as in `field.tif@120,64` by its x and y."""
    side = schema.cell_size
    if new.collection is None:
        sizes = np.array([record.read_raw().shape[:2] for record in new.inputs.records])
    else:
        sizes = new.collection.sizes
    is_field = sizes.max(axis=1) >= _MIN_FIELD_SIDES * side
    if not is_field.any():
        return new
    records: list[ImageRecord] = []
    rows: list[tuple] = []
    empty_fields: list[str] = []
    for index, (name, record) in enumerate(zip(new.names, new.inputs.records, strict=True)):
        if not is_field[index]:
            records.append(record)
            rows.append((index, name, None, None, None))
            continue
        field = record.read_raw()
        centres = find_cells(field, schema.channel_names if field.shape[2] == schema.channels else (), side)
        if (len(records) + len(centres)) * side**2 * field.shape[2] > MAX_FIELD_VALUES:
            raise InputError(
                f"The fields hold over {len(records):,} cells, which is past the limit. Score fewer at a time."
            )
        records += map(ImageRecord, cut_thumbnails(field, centres, side))
        rows += [(index, f"{name}@{x},{y}", str(name), x, y) for y, x in centres.tolist()]
        empty_fields += [name] * (not len(centres))
    if not records:
        raise InputError(f"No cell was found in {format_list(empty_fields, 3)}. Check that a channel shows the nuclei.")
    table = pd.DataFrame(rows, columns=["source", "name", *FIELD_COLUMNS]).astype({"x": "Int64", "y": "Int64"})
    notes = [f"Found {format_count(int(table['x'].count()), 'cell')} in {format_count(int(is_field.sum()), 'field')}."]
    if empty_fields:
        notes.append(f"No cell was found in {format_list(empty_fields, 3)}.")
    return replace(
        new,
        names=table["name"].to_numpy(str),
        inputs=replace(new.inputs, records=tuple(records)),
        notes=[*notes, *new.notes],
        source_indices=table["source"].to_numpy(),
        locations=table[list(FIELD_COLUMNS)],
    )

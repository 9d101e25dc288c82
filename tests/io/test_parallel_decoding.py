import io

import numpy as np
import pytest
import tifffile

from dxlab.io.images import collection, parallel_decoding
from dxlab.io.images.files import list_files
from tests.simulated import write_files

CELLS = np.random.default_rng(0).integers(4096, size=(9, 3, 20, 22), dtype=np.uint16)


def encode_tiff(array):
    tifffile.imwrite(content := io.BytesIO(), array, photometric="minisblack")
    return content.getvalue()


@pytest.mark.parametrize("is_by_channel", [False, True])
def test_processes_give_the_same_images_and_skipped_files_as_one_thread(tmp_path, monkeypatch, is_by_channel):
    images = {f"cell{number}.tif": cell for number, cell in enumerate(CELLS)}
    if is_by_channel:
        images = {
            f"cell{number}_{stain}.tif": plane
            for number, cell in enumerate(CELLS)
            for stain, plane in zip(("CD45", "CK", "DAPI"), cell, strict=True)
        }
    entries = [(name, encode_tiff(image)) for name, image in images.items()]
    files = list_files(
        write_files(tmp_path / "cells.zip", [*entries, ("cut.tif", entries[0][1][:99]), ("no.tif", b"")])
    )
    expected = collection.collect_images(files, "cells")
    monkeypatch.setattr(parallel_decoding, "_MIN_FILES_FOR_PROCESSES", 1)
    monkeypatch.setattr(parallel_decoding, "_FILES_PER_TASK", 2)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setattr(parallel_decoding, "decode_cached", None)  # only the workers can decode
    actual = collection.collect_images(files, "cells", folder=tmp_path)
    assert actual.paths == expected.paths and actual.skipped == expected.skipped and len(actual.skipped) == 2
    np.testing.assert_array_equal([each.read_raw() for each in actual.images.records], CELLS.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(("max_bytes", "file_count"), [(CELLS.nbytes, 0), (CELLS.nbytes - 1, len(CELLS))])
def test_images_to_score_stay_in_memory_up_to_the_limit(tmp_path, monkeypatch, max_bytes, file_count):
    entries = [(f"cell{number}.tif", encode_tiff(cell)) for number, cell in enumerate(CELLS)]
    files = list_files(write_files(tmp_path / "cells.zip", entries))
    schema = collection.collect_images(files, "cells").schema
    monkeypatch.setattr(collection, "_MAX_RETAINED_BYTES", max_bytes)
    (directory := tmp_path / "scored").mkdir()
    images = collection.collect_images(files, "cells", expected=schema, folder=directory).images
    assert len(list(directory.iterdir())) == file_count
    np.testing.assert_array_equal([each.read_raw() for each in images.records], CELLS.transpose(0, 2, 3, 1))

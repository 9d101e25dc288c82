import cv2
import numpy as np
import pytest

from dxlab.io.images.manifest import Manifest
from dxlab.io.tables.reading import parse_table
from dxlab.services.loading import read_labelled
from tests.simulated import write_files

LONG_IDS = [str(10**19 + offset) for offset in range(3)]


@pytest.mark.parametrize("by_patient", [False, True])
@pytest.mark.parametrize(
    ("names", "ids", "expected_rows"),
    [
        (["094", "095", "100"], ["100", "94", "95"], [1, 2, 0]),
        (["94", "95"], ["0095", "0094"], [1, 0]),
        (["scan_007", "scan_010"], ["scan_10", "scan_7"], [1, 0]),
        (["07", "7", "8"], ["7", "8", "07"], [2, 0, 1]),
        (["07", "7", "08"], ["7", "8"], [-1, 0, 1]),
        (["07", "007", "08"], ["7", "8"], [-1, -1, 1]),
        (["007", "08"], ["7", "07", "8"], [-1, 2]),
        (["s3.01", "s4.1"], ["s3.1", "s4.1"], [-1, 1]),
        (LONG_IDS, LONG_IDS[::-1], [2, 1, 0]),
        ([f"00{each}" for each in LONG_IDS], LONG_IDS[:2], [0, 1, -1]),
    ],
    ids=range(10),
)
def test_ids_join_across_zero_padding_unless_ambiguous(names, ids, expected_rows, by_patient):
    table = parse_table("\n".join(["id,class", *(f"{each},sick" for each in ids)]).encode(), "labels.csv")
    paths = [f"{name}/front.png" if by_patient else f"{name}.png" for name in names]
    manifest = Manifest(table, paths, paths, [names] if by_patient else [])
    assert manifest.get_first_rows().tolist() == expected_rows


def test_directories_that_differ_by_padding_keep_their_own_labels(tmp_path):
    rng = np.random.default_rng(0)
    classes = {"07": "sick", "7": "well"} | {str(number): ["sick", "well"][number % 2] for number in range(10, 20)}
    files = {
        f"{name}/{view}.png": cv2.imencode(".png", rng.integers(256, size=(9, 9), dtype=np.uint8))[1].tobytes()
        for name in classes
        for view in ("front", "side")
    }
    files["labels.csv"] = "\n".join(["id,class", *map(",".join, classes.items())]).encode()
    labelled = read_labelled(write_files(tmp_path / "a", files))
    assert len(labelled.samples) == 24
    assert list(labelled.values) == [classes[path.split("/")[0]] for path in labelled.samples]

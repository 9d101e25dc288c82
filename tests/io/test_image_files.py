import io
import sys

import numpy as np
import pytest
import tifffile

import dxlab
from benchmarks import image_files
from benchmarks.image_cases import clean_files, encode_image, make_zip
from benchmarks.image_fuzz import KINDS, run_fuzzer
from dxlab.io.images import store
from dxlab.io.images.collection import collect_images
from dxlab.io.images.decoding import decode_images
from dxlab.io.images.files import list_files, list_uploaded_files
from dxlab.io.images.matrix import read_matrix
from tests.simulated import encode_matrix_text, warm_patch, write_files

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("check", image_files.CHECKS.values(), ids=lambda check: check.__name__)
def test_common_image_files_load_and_oversized_files_are_rejected(check, tmp_path):
    if check is image_files.check_refusals and sys.platform != "linux":
        pytest.skip("the caps need Linux")
    outcomes = dict(check(tmp_path))
    assert outcomes and [case for case, is_right in outcomes.items() if not is_right] == []


@pytest.mark.parametrize("kind", KINDS)
def test_fuzzed_image_files_are_loaded_or_rejected(kind, tmp_path):
    assert list(run_fuzzer(kind, range(100), tmp_path)) == []


def test_multi_block_matrix_with_mixed_notation_is_decoded():
    values = warm_patch(0, (300, 400))
    values[150, 7] = -3.5
    np.testing.assert_array_equal(read_matrix(encode_matrix_text(values)), values)


def test_truncated_zip_among_several_aborts_loading():
    whole = make_zip(clean_files())
    with pytest.raises(dxlab.InputError, match=r"'sick\.zip' is damaged or cut short"):
        list_uploaded_files([("healthy.zip", whole), ("sick.zip", whole[:-99])])


def test_directory_symlinks_are_followed_without_cycles(tmp_path):
    data, other = write_files(tmp_path / "data", clean_files()), write_files(tmp_path / "other", {"a.txt": b"x"})
    for link, target in {data / "more": other, other / "back": data, data / "gone.png": tmp_path / "none"}.items():
        link.symlink_to(target)
    skipped = collect_images(list_files(data), "data").skipped
    assert skipped.keys() == {"more/a.txt", "gone.png"} and "broken link" in skipped["gone.png"]


def test_masks_pair_with_images_when_file_names_repeat_across_patients(tmp_path):
    files = {f"images/sick/{n}/front.txt": encode_matrix_text(warm_patch(n)) for n in range(4)}
    files |= {f"masks/sick/{n}/front.png": encode_image(np.ones((24, 32), np.uint8)) for n in range(4)}
    masks = collect_images(list_uploaded_files(files.items()), "data").masks
    assert masks == {f"masks/sick/{n}/front.png": f"images/sick/{n}/front.txt" for n in range(4)}


def test_large_image_storage_does_not_exceed_file_size():
    pixels = np.tile(np.random.default_rng(0).integers(255, size=(1, 2100), dtype=np.uint8), (2000, 1))
    files = {"a.png": encode_image(pixels), "a_mask.png": encode_image(np.pad(np.ones((1000, 1100), np.uint8), 500))}
    ((image, mask),) = collect_images(list_uploaded_files(files.items()), "data").images
    assert (np.rint(255 * image[..., 0]) == pixels).all() and mask.sum() == 1000 * 1100
    assert sum(path.stat().st_size for path in store.get_cache_path().iterdir()) < sum(map(len, files.values())) + 5_000


def test_tiff_with_an_unknown_sample_type_is_rejected():
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, np.ones((24, 32), np.uint16), metadata=None)
    buffer.seek(0)
    with tifffile.TiffFile(buffer, mode="r+") as tiff:
        tiff.pages.first.tags["BitsPerSample"].overwrite(99)
    with pytest.raises(dxlab.InputError, match="damaged"):
        list(decode_images(buffer.getvalue()))

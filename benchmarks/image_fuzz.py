"""Seeded damage to matrices, pictures, zips, stacks and names. Each must load or be refused."""

import signal
import warnings
from contextlib import suppress

import numpy as np

from benchmarks.image_cases import capture_bytes, clean_files, make_file_per_format, make_upright_image, make_zip
from dxlab.datasets.classes import ClassGrouping
from dxlab.io.images.collection import collect_images
from dxlab.io.images.decoding import decode_image, decode_mask
from dxlab.io.images.files import list_uploaded_files
from dxlab.io.images.matrix import read_matrix
from dxlab.modalities.image.labelling import ImageRoles, LabelledImages
from dxlab.utils.errors import InputError
from dxlab.utils.files import to_json_bytes
from tests.simulated import encode_matrix_text, warm_patch

_SCRAPS = [
    b"\0",
    b"\xff\xff\xff\x7f",
    b"\n",
    b" ",
    b",",
    b";",
    b'"',
    b"-",
    b".",
    b"e9",
    b"nan",
    b"inf",
    b"'",
    b"\xb0",
    b"9" * 50,
]
_WORDS = [
    *(
        "sick",
        "healthy",
        "train",
        "masks",
        "images",
        "Matrizes",
        "PAC_1_DN0",
        "T0001.1",
        "p01",
        "P1",
        "2019-11-13",
        "7",
        "007",
    ),
    *(
        "ch1",
        "DAPI",
        "_CK",
        "_mask",
        "-dir",
        "_l",
        "#1",
        ".npy",
        ".",
        "..",
        " ",
        "\\",
        "\n",
        "é",
        "e\u0301",
        "²",
        "ß",
        "İ",
        "(",
        "*",
        "{",
    ),
]
_ENDINGS = [".txt", ".png", ".tif", ".csv", ".npy", ".npz", ".zip", ""]


def corrupt_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(min(len(content), rng.choice([200, 10**9])) + 1))
        at = len(content) - at if rng.random() < 0.3 else at
        new = [rng.bytes(1), _SCRAPS[rng.integers(len(_SCRAPS))], b""][rng.integers(3)]
        content[
            at : at + [len(new), 0, int(rng.integers(40)), len(content)][rng.choice(4, p=[0.6, 0.15, 0.2, 0.05])]
        ] = new
    return bytes(content)


def pick_option(options, rng):
    return options[rng.integers(len(options))]


def fuzz_matrix(rng, folder):
    """Whatever the notation, the values are those that Python's own `float` reads."""
    values = rng.uniform(*pick_option([(10, 99), (20, 38), (-5, 120)], rng), rng.integers(8, 30, 2))
    notations = [
        pick_option(["{:.2f}", "{:.5f}", "{:.0f}", "{:.6f}", "{:.4g}", "{:.18e}", "{:+9.1f}"], rng) for _ in range(2)
    ]
    mixed = pick_option([0, 0.002, 0.1], rng)
    cells = [[notations[rng.random() < mixed].format(value) for value in row] for row in values]
    separator, decimal = pick_option([(" ", "."), ("\t", ","), (";", ","), (",", "."), (";", ".")], rng)
    text = (
        pick_option(["\n", "\r\n", "\r"], rng).join(separator.join(row).replace(".", decimal) for row in cells).encode()
    )
    np.testing.assert_array_equal(read_matrix(text), np.array([[*map(float, row)] for row in cells], np.float32))
    with suppress(InputError):
        assert np.isfinite(decode_image(corrupt_bytes(text, rng)).values).all()


def fuzz_cell(rng, folder):
    """One damaged cell costs no row in silence."""
    rows = [line.split() for line in encode_matrix_text(warm_patch(0)).splitlines()]
    rows[pick_option([0, 1, 12, -1], rng)][pick_option([0, 1, 12, -1], rng)] = pick_option(
        [b"nan", b"#N/A", b"x", b"", b"-", b"31.2.1", b"inf"], rng
    )
    with suppress(InputError):
        assert (read_matrix(b"\n".join(map(b" ".join, rows))) != warm_patch(0)).sum() == 1


def fuzz_picture(rng, folder, formats=list(make_file_per_format().values())):  # noqa: B006, B008
    with suppress(InputError):
        if rng.random() < 0.2:
            assert decode_mask(corrupt_bytes(pick_option(formats, rng), rng)).any()
        else:
            assert np.isfinite(decode_image(corrupt_bytes(pick_option(formats, rng), rng)).values).all()


def _load_uploads(uploads, folder):
    with suppress(InputError):
        collection = collect_images(list_uploaded_files(uploads), "data", folder=folder)
        labelled = LabelledImages(collection, ImageRoles())
        assert len(labelled.tabulate_files()) == len(labelled.files) and to_json_bytes(labelled.files.to_dict())
        dataset = labelled.to_dataset(ClassGrouping())
        assert len(list(dataset.inputs)) == len(dataset.groups)


def fuzz_archive(rng, folder, whole=make_zip(dict(list(clean_files().items())[:6]), "cp850")):  # noqa: B008
    _load_uploads([("data.zip", corrupt_bytes(whole, rng))], folder)


def fuzz_names(rng, folder):
    def generate_word():
        return "".join(pick_option(_WORDS, rng) for _ in range(rng.integers(1, 3)))

    levels = [[generate_word() for _ in range(rng.integers(1, 4))] for _ in range(rng.integers(0, 4))]
    stems, files = [generate_word() for _ in range(4)], {}
    for number in range(rng.integers(1, 12)):
        name = (
            pick_option(stems, rng) + pick_option(["", str(number), generate_word()], rng) + pick_option(_ENDINGS, rng)
        )
        path = "/".join([*(pick_option(level, rng) for level in levels if rng.random() < 0.9), name])
        files[path] = (
            capture_bytes(np.save, make_upright_image(number)[..., 0])
            if rng.random() < 0.5
            else encode_matrix_text(warm_patch(number))
        )
    if rng.random() < 0.3:
        rows = [f'"{path}",{generate_word()},{generate_word()}' for path in files if rng.random() < 0.9]
        files["labels.csv"] = "\n".join(["file,class,patient", *rows]).encode()
    _load_uploads([("data.zip", make_zip(files))] if rng.random() < 0.5 else list(files.items()), folder)


def fuzz_stack(rng, folder):
    count = int(pick_option([0, 1, 3, 10, 12, 70], rng))

    def generate_array(*shapes):
        kind = pick_option(
            ["u1", "u1", "u2", ">u2", "i8", "f2", "f4", "f8", "?", "c8", "U3", "S2", "M8[D]", "u1,u1"], rng
        )
        return (rng.random(pick_option(shapes, rng)) * pick_option([1, 2, 40, 250], rng)).astype(kind)

    shapes = [
        (count, 12, 12),
        (count, 2, 9, 12),
        (count, 9, 12, 3),
        (count, 0, 9, 9),
        (count, 2, 2, 9, 9),
        (12, 12),
        (),
    ]
    arrays = {
        pick_option(["x", "x_train", "x_test", "file"], rng): generate_array(*shapes) for _ in range(rng.integers(1, 3))
    }
    for _ in range(rng.integers(3)):
        arrays[pick_option(["y", "labels", "y_train", "donors", "file", "test"], rng)] = generate_array(
            (count,), (count, 1), (count + 1,)
        )
    uploads = [(f"{name}.npy", capture_bytes(np.save, values)) for name, values in arrays.items()]
    if rng.random() < 0.5:
        uploads = [("cells.npz", make_zip(dict(uploads)))]
    _load_uploads(
        [(name, corrupt_bytes(content, rng) if rng.random() < 0.2 else content) for name, content in uploads], folder
    )


KINDS = {
    kind.__name__.removeprefix("fuzz_"): kind
    for kind in (fuzz_matrix, fuzz_cell, fuzz_picture, fuzz_archive, fuzz_names, fuzz_stack)
}


class _TooLong(BaseException):
    """Of a kind that no reader catches."""


def _raise_timeout(*_):
    raise _TooLong


def run_fuzzer(kind, seeds, folder):
    """Yields each seed that went wrong, with its error. A case may take five seconds of CPU time."""
    signal.signal(signal.SIGPROF, _raise_timeout)
    for seed in seeds:
        signal.setitimer(signal.ITIMER_PROF, 5)
        try:
            with warnings.catch_warnings(action="ignore"):
                KINDS[kind](np.random.default_rng(seed), folder)
        except (Exception, _TooLong) as error:
            yield seed, error
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

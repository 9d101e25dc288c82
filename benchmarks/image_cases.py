"""One small set of simulated images, as different systems and programs save it; and files that must be refused."""

import io
import stat
import struct
import unicodedata
import zipfile
import zlib

import cv2
import numpy as np
import tifffile
from PIL import Image

from tests.image_formats import encode_dicom
from tests.simulated import encode_matrix_text, warm_patch

CLASSES = ("bénin São", "malin")
APPLE_DOUBLE = b"\0\5\26\7\0\2\0\0Mac OS X        " + bytes(50)
# For each EXIF orientation, how the upright picture is stored.
STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def encode_image(picture, kind="PNG", **options):
    content = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(content, kind, **options)
    return content.getvalue()


def capture_bytes(write, *arguments, **options):
    content = io.BytesIO()
    write(content, *arguments, **options)
    return content.getvalue()


def make_zip(files, encoding=None, method=zipfile.ZIP_DEFLATED):
    """With an encoding, the names are in it and the zip does not say so."""

    class Undeclared(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in files.items():
            archive.writestr(Undeclared(name) if encoding else name, member, method)
    return content.getvalue()


def clean_files(classes=CLASSES):
    """Twelve patients, each with a matrix and a mask."""
    files = {}
    for number in range(12):
        mask, name = np.zeros((24, 32), np.uint8), f"scan of patient{number} {2015 + number % 3}-03-04"
        mask[4:20, 2 : 10 + number] = 255
        files[f"{classes[number % 2]}/{name}.txt"] = encode_matrix_text(warm_patch(number))
        files[f"{classes[number % 2]}/{name}_mask.png"] = encode_image(mask)
    return files


def make_archive_cases():
    """By name, a zip and its classes. Each must give the images, masks, patients and years of `clean_files`."""
    clean = clean_files()

    def rename_files(change, files=clean):
        return {change(name): content for name, content in files.items()}

    apple = rename_files(lambda name: unicodedata.normalize("NFD", f"Études/{name}"))
    apple |= {"__MACOSX/{0}/._{2}".format(*name.rpartition("/")): APPLE_DOUBLE for name in apple}
    litter = (
        "Thumbs.db",
        "ehthumbs.db",
        "desktop.ini",
        "~$labels.xlsx",
        "a.txt:Zone.Identifier",
        "$RECYCLE.BIN/$R1.txt",
    )
    windows = clean | {f"malin/{name}": encode_matrix_text(warm_patch(99)) for name in litter}
    same = {
        "macOS Finder": make_zip(apple | {"Études/.DS_Store": b"\0\0\0\1Bud1", "Études/malin/Icon\r": b""}, "utf-8"),
        "NFD, declared": make_zip(apple),
        "Windows Explorer": make_zip(windows, "cp850"),
        "PowerShell's backslashes": make_zip(rename_files(lambda name: name.replace("/", "\\")) | {"malin\\": b""}),
        "leading ./": make_zip(rename_files("./{}".format)),
        "not compressed": make_zip(clean, method=zipfile.ZIP_STORED),
        "folder entries": make_zip({"/": b"", "malin/": b"", "empty/": b""} | clean),
        "a zip inside": make_zip(clean | {"malin/old.zip": make_zip(clean)}),
    }
    for wrapper in ("data", "a/b/c", "cancer", "test", "ROI", "Segmented", "Project P1", "Export 2024-01-05"):
        same[f"wrapped in {wrapper}"] = make_zip(rename_files(f"{wrapper}/{{}}".format))
    yield from ((name, content, CLASSES) for name, content in same.items())
    for encoding, classes in {
        "cp437": ("bénin", "größer"),
        "cp850": ("SAUDÁVEIS", "DOENTES"),
        "cp866": ("здоровые", "больные"),
        "cp932": ("健常者", "がん患者"),
        "gbk": ("健康对照", "乳腺癌患者"),
        "cp949": ("정상", "유방암 환자"),
    }.items():
        yield f"names in {encoding}", make_zip(clean_files(classes), encoding), classes


def make_upright_image(seed=0):
    """Smooth, so that JPEG changes it little, and black in one corner."""
    pixels = cv2.resize(np.random.default_rng(seed).integers(60, 250, (3, 4, 3), np.uint8), (64, 48))
    pixels[:16, :16] = 0
    return pixels


def encode_with_orientation(pixels, orientation, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return encode_image(
        np.ascontiguousarray(STORED[orientation](pixels)), kind, exif=exif, quality=98 if kind == "JPEG" else None
    )


def make_image_cases():
    """By name, a file and the pixels that a viewer shows on black."""
    colour = make_upright_image()
    grey, alpha = colour[..., :1], np.where(colour[..., :1], 255, 0).astype(np.uint8)
    hidden = np.dstack([np.where(alpha, colour, 200), alpha])
    for kind in ("JPEG", "PNG", "TIFF"):
        yield from (
            (f"{kind}, orientation {number}", encode_with_orientation(colour, number, kind), colour)
            for number in STORED
        )
    for kind in ("PNG", "TIFF"):
        yield f"{kind}, opaque alpha", encode_image(np.dstack([colour, alpha | 255]), kind), colour
        yield f"{kind}, transparent corner", encode_image(hidden, kind), colour
        yield f"{kind}, grey with alpha", encode_image(hidden[..., [0, 3]], kind), grey
        yield f"{kind}, turned with alpha", encode_with_orientation(hidden, 6, kind), colour
        yield f"{kind}, palette", encode_image(Image.fromarray(grey[..., 0]).convert("P"), kind), grey
    yield (
        "PNG, 16 bits with alpha",
        cv2.imencode(".png", hidden[..., [2, 1, 0, 3]] * np.uint16(257))[1].tobytes(),
        colour * np.uint16(257),
    )
    yield "PNG, a transparent colour", encode_image(np.where(alpha, colour, 1), transparency=(1, 1, 1)), colour
    yield "BMP, unused alpha", encode_image(np.dstack([colour, 0 * alpha]), "BMP"), colour
    yield "JPEG, progressive", encode_image(colour, "JPEG", progressive=True, quality=98), colour
    yield "JPEG, CMYK", encode_image(Image.fromarray(colour).convert("CMYK"), "JPEG", quality=98), colour
    yield (
        "JPEG, with a second picture",
        encode_image(colour, "MPO", save_all=True, append_images=[Image.new("RGB", (16, 16))], quality=98),
        colour,
    )


def make_file_per_format():
    colour, patch = make_upright_image(), warm_patch(0)
    return {
        "a.png": encode_image(colour),
        "alpha.png": encode_with_orientation(np.dstack([colour, colour[..., 0]]), 6, "PNG"),
        "a.jpg": encode_with_orientation(colour, 6, "JPEG"),
        "progressive.jpg": encode_image(colour, "JPEG", progressive=True),
        "a.bmp": encode_image(colour, "BMP"),
        "a.tif": capture_bytes(tifffile.imwrite, patch),
        "channels.tif": capture_bytes(
            tifffile.imwrite, colour.T, imagej=True, metadata={"axes": "CYX", "Labels": list("abc")}
        ),
        "ome.tif": capture_bytes(tifffile.imwrite, colour.T, ome=True, metadata={"axes": "CYX"}),
        "lzw.tif": encode_image(colour, "TIFF", compression="tiff_lzw"),
        "slices.tif": capture_bytes(tifffile.imwrite, colour.T, imagej=True, metadata={"axes": "ZYX"}),
        "a.dcm": encode_dicom(colour[..., 0], RescaleIntercept=-100),
        "a.ppm": encode_image(colour, "PPM"),
        "a.npy": capture_bytes(np.save, patch),
        "a.npz": capture_bytes(np.savez_compressed, dapi=colour[..., 0], ck=colour[..., 1]),
    }


def _make_raw_zip(name, packed, size, entries=1, method=zipfile.ZIP_DEFLATED, flags=0, mode=stat.S_IFREG):
    """Written by hand, so that it can say anything. All entries share the one member's bytes."""
    facts = struct.pack("<HHHHHIIIHH", 20, flags, method, 0, 33, 0, len(packed), size, len(name), 0)
    member = b"PK\3\4" + facts + name.encode() + packed
    directory = (b"PK\1\2\24\3" + facts + struct.pack("<HHHII", 0, 0, 0, mode << 16, 0) + name.encode()) * entries
    return member + directory + b"PK\5\6" + struct.pack("<HHHHIIH", 0, 0, 1, 1, len(directory), len(member), 0)


def _deflate_zeros(megabytes):
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(b"0 " * 500_000) + packer.flush(zlib.Z_FULL_FLUSH)) * megabytes + packer.flush()


def _make_png_header(width, height):
    small = encode_image(make_upright_image())
    facts = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + facts + struct.pack(">I", zlib.crc32(facts)) + small[33:]


def _make_npy_header(shape):
    return capture_bytes(np.lib.format.write_array_header_1_0, {"descr": "|u1", "fortran_order": False, "shape": shape})


def make_rejection_cases():
    """By file name, its content and words that its refusal must hold."""
    matrix, expands, huge = encode_matrix_text(warm_patch(0)), "times its size", "million pixels"
    yield "4 GB of zeros.zip", _make_raw_zip("sick/a.txt", _deflate_zeros(4_000), 4_000_000_000), expands
    yield "shared bytes.zip", _make_raw_zip("sick/a.txt", _deflate_zeros(50), 50_000_000, entries=500), expands
    yield "false size.zip", _make_raw_zip("sick/a.txt", _deflate_zeros(4_000), 5_000), "damaged"
    yield "3 million entries.zip", _make_raw_zip("a", b"", 0, entries=3_000_000), "1,000,000 files"
    yield "bzip2.zip", make_zip({"sick/a.txt": matrix}, method=zipfile.ZIP_BZIP2), "packed with bzip2"
    yield "deflate64.zip", _make_raw_zip("sick/a.png", b"x", 1, method=9), "packed with deflate64"
    yield "password.zip", _make_raw_zip("sick/a.png", b"x", 1, flags=1), "password"
    yield "link.zip", _make_raw_zip("sick/a.png", b"../elsewhere.png", 16, method=0, mode=stat.S_IFLNK), "a link"
    for number, name in enumerate(["../a.txt", "sick/../../a.txt", "/sick/a.txt", "C:\\sick\\a.txt", "..\\a.txt"]):
        yield f"outside {number}.zip", make_zip(clean_files() | {name: matrix}), "outside itself"
    yield "nested.zip", make_zip({"sick.zip": make_zip({"deeper.zip": make_zip(clean_files())})}), "an archive inside"
    yield "cut short.zip", make_zip(clean_files())[:-200], "cut short"
    for side in (7_100, 12_000, 100_000):
        yield f"{side} pixels a side.png", _make_png_header(side, side), huge
    jpeg = encode_image(make_upright_image(), "JPEG")
    at = jpeg.index(b"\xff\xc0") + 5
    yield "huge.jpg", jpeg[:at] + struct.pack(">HH", 60_000, 60_000) + jpeg[at + 4 :], huge
    bmp, tiff = encode_image(make_upright_image(), "BMP"), encode_image(make_upright_image(), "TIFF")
    yield "huge.bmp", bmp[:18] + struct.pack("<II", 90_000, 90_000) + bmp[26:], huge
    yield "huge.tif", tiff[:18] + struct.pack("<I", 90_000_000) + tiff[22:], huge
    pages = capture_bytes(tifffile.imwrite, make_upright_image().T[:2], photometric="minisblack", metadata=None)
    with tifffile.TiffFile(io.BytesIO(pages)) as opened:
        link = opened.pages.next_page_offset
    yield "circle of pages.tif", pages[:link] + pages[4:8] + pages[link + 4 :], "damaged"
    yield "huge.npy", _make_npy_header((9_000, 9_000)), huge
    yield "stack of zeros.npz", make_zip({"x.npy": _make_npy_header((900_000, 64, 64))}), expands
    yield "stack of nothing.npy", _make_npy_header((10**12, 0, 0, 0)), "1,000,000 files"
    blank = encode_image(np.zeros((5_000, 5_000), np.uint8))
    yield (
        "blank pictures.zip",
        make_zip({f"sick/{n}.png": blank for n in range(20)}, method=zipfile.ZIP_STORED),
        expands,
    )
    yield "one line.txt", b"0 " * 40_000_000, "too long"
    for kind in ("GIF", "WebP"):
        yield f"a.{kind}", encode_image(make_upright_image(), kind), f"a {kind} file"

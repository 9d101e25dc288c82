"""Writers of DICOM, FLIR, TIFF and workbook files for the tests."""

import io
import struct
import zipfile

import numpy as np
import tifffile
import xlsxwriter
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

PLANCK_R1, PLANCK_R2, PLANCK_B, PLANCK_O = 16_000.0, 0.0125, 1_420.0, -500
REFLECTED_KELVIN = 293.15
HEADER = {
    "PatientName": "SENTINEL^NAME",
    "InstitutionName": "SENTINEL Hospital",
    "PatientBirthDate": "19310417",
    "StudyDate": "20190823",
}


def make_item(**elements):
    item = Dataset()
    item.update(elements)
    return item


def encode_dicom(pixels, syntax=uid.ExplicitVRLittleEndian, codec=None, **elements):
    """`pixels` has frames first if `elements` has NumberOfFrames. `codec` compresses one frame."""
    frames = pixels if "NumberOfFrames" in elements else pixels[None]
    is_colour = frames.ndim == 4
    dataset = make_item(
        SOPClassUID=uid.SecondaryCaptureImageStorage,
        SOPInstanceUID="1.2.3",
        Rows=frames.shape[1],
        Columns=frames.shape[2],
        SamplesPerPixel=3 if is_colour else 1,
        PhotometricInterpretation="RGB" if is_colour else "MONOCHROME2",
        PlanarConfiguration=0,
        BitsAllocated=8 * pixels.itemsize,
        BitsStored=8 * pixels.itemsize,
        PixelRepresentation=int(pixels.dtype.kind == "i"),
        PixelData=encapsulate([bytes(codec(frame)) for frame in frames]) if codec else frames.tobytes(),
    )
    dataset.update(elements)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    dataset.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()


def make_scans(get_patient_id=lambda patient: f"SENTINELID{patient}", path="{label}/IM{number:04d}"):
    """Two CT images for each of 20 patients, under shuffled numbers."""
    rng = np.random.default_rng(1)
    files = {}
    for index, number in enumerate(rng.permutation(40)):
        patient = index // 2
        pixels = rng.integers(1000, size=(16, 20), dtype=np.uint16)
        pixels[4:12, 4:12] += 900 * (patient % 2)
        name = path.format(label=["benign", "malignant"][patient % 2], number=number, patient=patient)
        files[name] = encode_dicom(pixels, PatientID=get_patient_id(patient), RescaleIntercept=-1024, **HEADER)
    return files


def encode_dicomdir():
    dataset = make_item(FileSetID="SET", DirectoryRecordSequence=[])
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.MediaStorageSOPClassUID = uid.MediaStorageDirectoryStorage
    dataset.file_meta.MediaStorageSOPInstanceUID = "1.2.3"
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.save_as(content := io.BytesIO(), enforce_file_format=True)
    return content.getvalue()


def encode_tiff(array, **options):
    tifffile.imwrite(content := io.BytesIO(), array, **options)
    return content.getvalue()


def encode_flir_photograph(shape, orientation=1):
    """A JPEG whose EXIF make is FLIR, without temperatures."""
    exif = Image.Exif()
    exif.update({0x010F: "FLIR", 0x0112: orientation})
    Image.new("RGB", shape[::-1], (200, 90, 10)).save(content := io.BytesIO(), "JPEG", exif=exif)
    return content.getvalue()


def encode_flir(celsius, emissivity=0.98, orientation=1, photograph_shape=None):
    """A radiometric JPEG at distance 0, whose counts follow from Planck's law and the reflected temperature."""

    def compute_counts(kelvin):
        return PLANCK_R1 / (PLANCK_R2 * (np.exp(PLANCK_B / kelvin) - 1)) - PLANCK_O

    counts = emissivity * compute_counts(celsius + 273.15) + (1 - emissivity) * compute_counts(REFLECTED_KELVIN)
    raw = struct.pack("<3H26x", 2, *celsius.shape[::-1]) + np.rint(counts).astype("<u2").tobytes()
    camera = bytearray(900)
    struct.pack_into("<6f", camera, 32, emissivity, 0, *[REFLECTED_KELVIN] * 3, 1)
    struct.pack_into("<3f", camera, 88, PLANCK_R1, PLANCK_B, 1)
    struct.pack_into("<if", camera, 776, PLANCK_O, PLANCK_R2)
    directory = struct.pack(">H10x2I12x", 1, 192, len(raw)) + struct.pack(">H10x2I12x", 32, 192 + len(raw), len(camera))
    payload = (
        b"FLIR\0\1\0\0" + struct.pack(">4s16x3I32x", b"FFF", 100, 64, 4) + directory.ljust(128, b"\0") + raw + camera
    )
    jpeg = encode_flir_photograph(photograph_shape or celsius.shape, orientation)
    return jpeg[:2] + b"\xff\xe1" + struct.pack(">H", len(payload) + 2) + payload + jpeg[2:]


def encode_xlsx(*sheets, hidden=(), stray=None):
    """Each sheet is a list of rows. `hidden` holds sheet indices, and `stray` the (row, column) of one more value."""
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:
        for index, rows in enumerate(sheets):
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
            if index in hidden:
                sheet.hide()
            if stray:
                sheet.write(*stray, 1)
    return content.getvalue()


def encode_ods(rows):
    value = '<table:table-cell office:value-type="float" office:value="{}"/>'
    body = "".join(f"<table:table-row>{''.join(map(value.format, row))}</table:table-row>" for row in rows)
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="a">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()

"""Opens tables as people save them, damaged ones and oversized ones, and counts them.

python -m benchmarks.table_files [--real DATA] [--damaged N] [--seed S]

A sound file must give the values that were saved. A damaged one must give a table or a message, and nothing else.
"""

import argparse
import random
import re
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import dxlab
from dxlab.checks.relations import DuplicatePolicy
from dxlab.io.detection import are_tables
from dxlab.io.tables.read_options import SEPARATORS, ReadOptions
from dxlab.io.tables.reading import parse_table
from dxlab.io.tables.table import Table
from dxlab.modalities.table.joining import read_with_labels
from dxlab.modalities.table.labelling import LabelledTable
from dxlab.modalities.table.roles import propose_roles
from tests.oversized_tables import OVERSIZED, load_with_resource_limits, write_oversized
from tests.saved_tables import CLEAN, FORMATS, as_on_a_mac, as_text, assert_reads_as, list_text_styles

Case = tuple[str, Callable[[], None]]

# The target, the positive class, the samples, and the positive ones among them.
REAL = {
    "dataR2.csv": ("Classification", 2, 116, 64),
    "BreastTissue.xls": ("Class", "car", 106, 21),
    "breast-cancer-wisconsin.data": ("column_11", 4, 699, 241),
    "breast-cancer.csv": ("column_10", None, 286, 85),
    "liver.csv": ("Selector", 1, 583, 416),
    "mammographic_masses.data": ("Severity", None, 961, 445),
    "parkinsons.csv": ("status", None, 195, 147),
    "kidney_disease.csv": ("classification", None, 400, 250),
    "hcvdat0.csv": ("Category", "3=Cirrhosis", 615, 30),
    "Mesothelioma.xlsx": ("class of diagnosis", 2, 324, 96),
    "CTG.xls": ("NSP", 3, 2126, 176),
    "omiclearn_Alzheimer.xlsx": ("_clinical AD diagnosis", "AD", 137, 49),
    "as_saved/coimbra.xlsx": ("Classification", 2, 116, 64),
    "as_saved/coimbra_bom.csv": ("Classification", 2, 116, 64),
    "as_saved/coimbra_no_header.txt": ("column_10", 2, 116, 64),
    "as_saved/inflammations_utf16.data": ("column_8", None, 120, 50),
    "as_saved/tissue_semicolon.csv": ("Class", "car", 106, 21),
    "as_saved/tissue_workbook.csv": ("Class", "car", 106, 21),
}
_PIECES = [
    *(mark.encode() for mark in ",;\t| \n\r\"'\0.-+e%<>=\\#{@\x1a\ufeffé−\u0663²"),
    *(b"1,234", b"1.234.567", b"1e999", b"9" * 400, b"<0.5", b"NA", b"\n\n", b"\nTotal\n", b"sep=;\n", b"\xff\xfe"),
    *(b"\nclass,a,b,a,b,a\n", b"2020-01-01", b"10-19", b"007", b"@data\n", b"@attribute x {a}\n", b'="1"'),
]


def check_real(folder: Path, name: str) -> None:
    target, positive, *counts = REAL[name]
    dataset = dxlab.load(folder / name, target=target, positive=positive)
    assert [len(dataset), dataset.labels.sum()] == counts


def generate_real_file_checks(folder: Path) -> Iterator[Case]:
    def check_corruption_detected() -> None:
        table = parse_table((folder / "as_saved/coimbra_damaged.csv").read_bytes(), "")
        assert any(len(column.damaged) for column in table.columns.values())

    yield from ((name, partial(check_real, folder, name)) for name in REAL)
    yield "coimbra_damaged.csv", check_corruption_detected


def generate_valid_file_checks() -> Iterator[Case]:
    def check_content(content: bytes) -> None:
        assert_reads_as(parse_table(content, ""), CLEAN)

    for suffix, write in FORMATS.items():
        yield suffix, partial(check_content, write(CLEAN))
        yield f"{suffix} in a zip", partial(check_content, as_on_a_mac(f"table.{suffix}", write(CLEAN)))
    yield from ((str(style), partial(check_content, as_text(CLEAN, **style))) for style in list_text_styles())


def _corrupt_bytes(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 2, 5, 20])):
        start = rng.randrange(rng.choice([60, len(content) + 1]))
        end = start + rng.choice([0, 0, 1, 1, 4, 50, len(content) * (rng.random() < 0.3)])
        piece = rng.choice([rng.choice(_PIECES), rng.choice(_PIECES), b"", content[start // 2 : end][:300]])
        piece = rng.randbytes(min(end - start, 4)) if rng.random() < 0.1 else piece
        content = content[:start] + piece + content[end:]
    return content


def _run_pipeline(content: bytes, reading: ReadOptions, labels: bytes | None) -> None:
    """All that follows an upload, up to the model's matrix."""
    with suppress(dxlab.InputError), warnings.catch_warnings(action="error", category=RuntimeWarning):

        def read_content(reading: ReadOptions) -> Table:
            return parse_table(content, "", options=reading)

        are_tables([("upload", content)])
        table = (
            read_content(reading)
            if labels is None
            else read_with_labels(read_content, reading, parse_table(labels, ""))
        )
        assert len(table.to_frame()) == len(table) > 0
        labelled = LabelledTable(table, propose_roles(table), DuplicatePolicy())
        assert len(labelled.schema.encode_new(table)) == len(table)


def generate_corrupt_file_checks(count: int, seed: int, formats: tuple[str, ...] = tuple(FORMATS)) -> Iterator[Case]:
    """Most are text, where the parsing is dxlab's own."""
    rng, styles = random.Random(seed), list_text_styles()
    others = [FORMATS[suffix](CLEAN) for suffix in formats] + [as_on_a_mac("t.csv", FORMATS["csv"](CLEAN))]
    turned = CLEAN.T.reset_index().to_csv(index=False, header=False).encode()
    labels = FORMATS["csv"](CLEAN[["patient_id", "diagnosis"]])
    corrections = {
        "separator": list(SEPARATORS),
        "decimal": ["point", "comma"],
        "encoding": ["utf-16", "cp932"],
        "header_row": [0, 1, 3, 500],
        "samples_in": ["rows", "columns"],
        "missing": ["sick", "Age=50", "1,234"],
        "as_number": ["Therapy", "column_2"],
        "as_category": ["Age"],
    }
    for number in range(count):
        text = as_text(CLEAN[: rng.choice([1, 3, 24, 24])], **rng.choice(styles))
        content = rng.choices([text, turned, FORMATS["arff"](CLEAN), rng.choice(others)], [12, 4, 2, 1])[0]
        reading = ReadOptions(
            **{name: rng.choice(values) for name, values in corrections.items() if rng.random() < 0.06}
        )
        second = _corrupt_bytes(labels, rng) if rng.random() < 0.2 else None
        yield f"number {number} of seed {seed}", partial(_run_pipeline, _corrupt_bytes(content, rng), reading, second)


def generate_oversized_file_checks() -> Iterator[Case]:
    def check_message(pattern: str, message: str) -> None:
        assert re.search(pattern, message), message

    with tempfile.TemporaryDirectory() as folder:
        messages = load_with_resource_limits(write_oversized(Path(folder)))
    for (name, (_, pattern)), message in zip(OVERSIZED.items(), messages, strict=True):
        yield name, partial(check_message, pattern, message)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, metavar="DATA", help="the folder that holds tables/")
    parser.add_argument("--damaged", type=int, default=5_000, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    groups = {"Real": generate_real_file_checks(options.real / "tables")} if options.real else {}
    groups |= {
        "Simulated, sound": generate_valid_file_checks(),
        "Simulated, oversized": generate_oversized_file_checks(),
    }
    groups["Simulated, damaged"] = generate_corrupt_file_checks(options.damaged, options.seed)
    total = failures = 0
    for title, cases in groups.items():
        tried = failed = 0
        for name, check in cases:
            tried += 1
            try:
                check()
            except Exception:
                failed += 1
                print(f"{name}:\n{traceback.format_exc(-2)}")
        print(f"{title}: {tried:,} files tried, {failed} failed")
        total, failures = total + tried, failures + failed
    print(f"In all: {total:,} files tried, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())

"""A simulated table, saved in each format and in the many ways that people save one."""

import csv
import gzip
import io
import tempfile
import zipfile
from functools import partial
from itertools import product
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd

from tests.simulated import make_clinic_table

# SPSS and Stata allow only plain names.
CLEAN = make_clinic_table(patients=12).set_axis(
    ["patient_id", "Glucose", "Leptin", "Age", "Therapy", "diagnosis"], axis=1
)
CLEAN["Therapy"] = CLEAN["Therapy"].replace("oral", "oral, journée")


def make_zip(files, level=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=level) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def encode_xlsx(*frames, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer, engine="openpyxl") as writer:
        pd.DataFrame({"About": ["Simulated patients"]}).to_excel(writer, sheet_name="Notes")
        for name, frame in zip(("Data", "Labels"), frames, strict=False):
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return buffer.getvalue()


def make_ods_from_rows(rows):
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    content = (
        f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Data">{rows}'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return make_zip({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def encode_ods(frame):
    def format_cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        return "<table:table-cell" + f' office:value-type="float" office:value="{value}"' * (value == value) + "/>"

    rows = [frame.columns, *frame.itertuples(index=False)]
    return make_ods_from_rows(
        "".join(f"<table:table-row>{''.join(map(format_cell, row))}</table:table-row>" for row in rows)
    )


def encode_arff(frame):
    kinds = {name: "string" if frame[name].dtype.kind == "O" else "numeric" for name in frame}
    head = "".join(f"@ATTRIBUTE '{name}' {kind}\n" for name, kind in (kinds | {"diagnosis": "{healthy,sick}"}).items())
    rows = frame.to_csv(index=False, header=False, na_rep="?", quotechar="'", lineterminator="\n")
    return f"% Simulated\n@RELATION clinic\n\n{head}\n@DATA\n% the rows\n{rows}".encode()


def encode_with_pyreadstat(kind, frame, **options):
    import pyreadstat

    if kind != "xport":  # which has no labels for values
        frame = frame.assign(diagnosis=1 + (frame["diagnosis"] == "sick"))
        options["variable_value_labels"] = {"diagnosis": {1: "healthy", 2: "sick"}}
    with tempfile.TemporaryDirectory() as folder:
        getattr(pyreadstat, f"write_{kind}")(frame, f"{folder}/file", **options)
        return Path(folder, "file").read_bytes()


FORMATS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "tsv": lambda frame: frame.to_csv(index=False, sep="\t").encode(),
    "csv.gz": lambda frame: gzip.compress(frame.to_csv(index=False).encode(), mtime=0),
    "xlsx": partial(encode_xlsx, startrow=2, startcol=1),
    "ods": encode_ods,
    "parquet": lambda frame: frame.set_axis(np.arange(len(frame)) ** 2).to_parquet(),
    "arff": encode_arff,
    "sav": partial(encode_with_pyreadstat, "sav"),
    "zsav": partial(encode_with_pyreadstat, "sav", compress=True),
    "dta": partial(encode_with_pyreadstat, "dta"),
    "xpt": partial(encode_with_pyreadstat, "xport"),
}


def as_on_a_mac(name, content):
    return make_zip({f"study/{name}": content, f"__MACOSX/study/._{name}": "\0" * 9999, "study/README.txt": "a" * 9999})


def list_text_styles():
    """The options of `as_text`, in every combination."""
    choices = {
        "separator": ",;\t|",
        "decimal": ".,",
        "encoding": ["utf-8", "utf-8-sig", "utf-16", "cp1252"],
        "line_end": ["\n", "\r\n", "\r"],
        "quoting": [csv.QUOTE_MINIMAL, csv.QUOTE_ALL],
        "missing": ["", "?", "n/a"],
        "around": [("", ""), ("Blood tests, spring\n\n", "\nSource: the lab\n")],
    }
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def as_text(frame, *, separator, decimal, encoding, line_end, quoting, missing, around):
    options = {"sep": separator, "decimal": decimal, "quoting": quoting, "na_rep": missing, "lineterminator": "\n"}
    return frame.to_csv(index=False, **options).join(around).replace("\n", line_end).encode(encoding)


def assert_reads_as(table, frame):
    assert list(table.columns) == list(frame)
    for name, values in frame.items():
        if values.dtype.kind == "O":
            assert table[name].to_strings().tolist() == values.tolist()
        else:
            np.testing.assert_allclose(table[name].numbers, values, rtol=1e-14)  # SAS has floats of its own

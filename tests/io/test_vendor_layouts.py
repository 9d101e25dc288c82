"""Simulated exports in the layouts that vendors and public databases describe. All hold the same measurements."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.io.tables.reading import parse_table

IDS = [f"P{index:03d}" for index in range(24)]
CLASSES = np.random.default_rng(1).permutation(["healthy", "sick"] * 12)
NAMES = ["ALT", "CRP", "IL6", "TNF", "NA1", "HGB"]
WIDE = pd.DataFrame(np.random.default_rng(0).normal([30, 12, 4, 9, 140, 14], 1, (24, 6)).round(2), IDS, NAMES)
LONG = WIDE.rename_axis(index="id", columns="name").stack().rename("value").reset_index()
SAMPLE, ANALYTE = np.divmod(np.arange(len(LONG)), 6)
UNITS = np.array(["U/L", "mg/L", "pg/mL", "pg/mL", "mmol/L", "g/dL"])[ANALYTE]
DATES = pd.date_range("2024-01-03", periods=24, freq="5D").strftime("%Y-%m-%d").to_numpy()[SAMPLE]
FLAGS = np.where(LONG["value"] > LONG.groupby("name")["value"].transform("median") + 1, "HIGH", "NORMAL")
LABELS = pd.DataFrame({"sample": IDS, "diagnosis": CLASSES})


def format_olink_explore():
    columns = {
        "SampleID": LONG["id"],
        "Index": SAMPLE + 1,
        "OlinkID": [f"OID2{index:04d}" for index in ANALYTE],
        "UniProt": [f"Q{index:05d}" for index in ANALYTE],
        "Assay": LONG["name"],
        "MissingFreq": ANALYTE / 50,
        "Panel": np.where(ANALYTE < 3, "Inflammation", "Oncology"),
        "PlateID": np.where(SAMPLE < 12, "plate1", "plate2"),
        "QC_Warning": np.where((SAMPLE == 5) & (ANALYTE < 3), "WARN", "PASS"),
        "LOD": ANALYTE / 7 + (SAMPLE < 12) / 9,
        "NPX": LONG["value"],
        "Normalization": "Intensity",
    }
    return pd.DataFrame(columns).to_csv(sep=";", index=False), LABELS


def format_mimic_labevents():
    columns = {
        "labevent_id": LONG.index + 1,
        "subject_id": 10_000_032 + 97 * SAMPLE,
        "hadm_id": np.where(SAMPLE % 3, (22_595_853 + 1_013 * SAMPLE).astype(str), ""),
        "specimen_id": 45_421_181 + 7_919 * (2 * SAMPLE + (ANALYTE > 3)),
        "itemid": 50_861 + 13 * ANALYTE,
        "charttime": DATES + " 11:51:00",
        "storetime": [f"{date} 15:{index:02d}:00" for date, index in zip(DATES, ANALYTE, strict=True)],
        "value": LONG["value"],
        "valuenum": LONG["value"],
        "valueuom": UNITS,
        "ref_range_lower": ANALYTE,
        "ref_range_upper": 40 + ANALYTE,
        "flag": np.where(FLAGS == "HIGH", "abnormal", ""),
        "priority": "ROUTINE",
    }
    labels = pd.DataFrame({"subject_id": 10_000_032 + 97 * np.arange(24), "diagnosis": CLASSES})
    return pd.DataFrame(columns).to_csv(index=False), labels


def format_cdisc_laboratory():
    columns = {
        "STUDYID": "S1",
        "DOMAIN": "LB",
        "USUBJID": LONG["id"],
        "LBSEQ": ANALYTE + 1,
        "LBTESTCD": LONG["name"],
        "LBTEST": "Serum " + LONG["name"],
        "LBCAT": np.where(ANALYTE < 5, "CHEMISTRY", "HEMATOLOGY"),
        "LBORRES": LONG["value"],
        "LBORRESU": UNITS,
        "LBSTRESN": LONG["value"],
        "LBSTRESU": UNITS,
        "LBNRIND": FLAGS,
        "VISITNUM": 1,
        "VISIT": "SCREENING",
        "LBDTC": DATES,
    }
    return pd.DataFrame(columns).to_csv(index=False), LABELS


def format_synthea_observations():
    columns = {
        "DATE": DATES + "T20:03:25Z",
        "PATIENT": LONG["id"],
        "ENCOUNTER": "e-" + LONG["id"],
        "CATEGORY": "laboratory",
        "CODE": [f"{4548 + index}-4" for index in ANALYTE],
        "DESCRIPTION": LONG["name"] + " in Blood",
        "VALUE": LONG["value"],
        "UNITS": UNITS,
        "TYPE": "numeric",
    }
    return pd.DataFrame(columns).to_csv(index=False), LABELS


def format_quantstudio_results():
    wells = LONG.loc[LONG.index.repeat(2)].reset_index(drop=True)
    columns = {
        "Well": wells.index + 1,
        "Well Position": [f"{chr(65 + index // 24)}{index % 24 + 1}" for index in wells.index],
        "Omit": "false",
        "Sample Name": wells["id"],
        "Target Name": wells["name"],
        "Task": "UNKNOWN",
        "Reporter": "FAM",
        "CT": (wells["value"] + np.tile([-0.1, 0.1], len(LONG))).round(2),
        "Ct Mean": wells["value"],
        "Ct SD": 0.14,
    }
    header = "* Block Type = 384-Well Block\n* Chemistry = TAQMAN\n* Instrument Type = QuantStudio 7\n\n[Results]\n"
    return header + pd.DataFrame(columns).to_csv(sep="\t", index=False), LABELS


def format_diann_matrix():
    annotations = {"Protein.Group": NAMES, "Protein.Names": "X_HUMAN", "Genes": NAMES, "N.Sequences": range(3, 9)}
    runs = {f"D:\\raw\\{name}.raw": row.to_numpy() for name, row in WIDE.iterrows()}
    return pd.DataFrame(annotations | runs).to_csv(sep="\t", index=False), LABELS


def format_fragpipe_proteins():
    columns = {"Protein": NAMES, "Protein ID": NAMES, "Gene": NAMES, "Protein Length": range(300, 306)}
    columns |= {"Protein Probability": 1.0, "Combined Spectral Count": range(50, 56)}
    for suffix, factor in (("Spectral Count", 0), ("Intensity", 2), ("MaxLFQ Intensity", 1)):
        columns |= {f"{name} {suffix}": factor * row.to_numpy() for name, row in WIDE.iterrows()}
    return pd.DataFrame(columns).to_csv(sep="\t", index=False), LABELS


def format_cbioportal_expression():
    matrix = WIDE.T.rename_axis("Hugo_Symbol").reset_index()
    matrix.insert(1, "Entrez_Gene_Id", range(2875, 2881))
    header = "#Sample Identifier\tDiagnosis\n#A unique identifier\tThe diagnosis\n#STRING\tSTRING\n#1\t1\n"
    labels = header + LABELS.set_axis(["SAMPLE_ID", "DIAGNOSIS"], axis=1).to_csv(sep="\t", index=False)
    return matrix.to_csv(sep="\t", index=False), labels


def format_qualtrics_responses():
    frame = WIDE.rename_axis("ResponseId").reset_index().assign(diagnosis=CLASSES)
    texts = ["Response ID", *(f"What was the {name}?" for name in NAMES), "What is the diagnosis?"]
    rows = pd.DataFrame([texts, [f'{{"ImportId":"QID{index}"}}' for index in range(8)]], columns=frame.columns)
    return pd.concat([rows, frame]).to_csv(index=False), None


def format_somascan_adat():
    lines = ["^HEADER", "!Version\t1.2", "^COL_DATA", "!Name\tSeqId\tTarget", "!Type\tString\tString", "^ROW_DATA"]
    lines += ["!Name\tSampleId\tSampleType", "!Type\tString\tString", "^TABLE_BEGIN"]
    lines += ["\t".join(["", "", "SeqId", *(f"1000{index}-7" for index in range(6))])]
    lines += ["\t".join(["", "", "Target", *NAMES]), "SampleId\tSampleType" + "\t" * 7]
    lines += ["\t".join([name, "Sample", "", *map(str, row)]) for name, row in WIDE.iterrows()]
    return "\n".join(lines) + "\n", LABELS


EXPORTS = [function for name, function in list(globals().items()) if name.startswith("format_")]


@pytest.mark.parametrize("format_export", EXPORTS)
def test_export_gives_the_measurements_and_classes(format_export, tmp_path):
    text, labels = format_export()
    (tmp_path / "export.txt").write_text(text)
    if isinstance(labels, str):
        (tmp_path / "labels.txt").write_text(labels)
        labels = tmp_path / "labels.txt"
    dataset = dxlab.load(tmp_path / "export.txt", labels=labels)
    assert np.array(dataset.classes)[dataset.labels].tolist() == CLASSES.tolist()
    # Columns that describe a sample, such as its plate, may be features too.
    np.testing.assert_allclose(dataset.inputs[:, -6:], WIDE)
    assert (pd.DataFrame(dataset.inputs[:, :-6]).nunique() <= 2).all(), dataset.schema.names


@given(st.sampled_from(EXPORTS), st.integers(0, 2**32 - 1))
def test_damaged_export_gives_a_table_or_an_input_error(format_export, seed):
    rng, lines = np.random.default_rng(seed), format_export()[0].splitlines()
    for index in rng.integers(len(lines), size=rng.integers(8)):
        cells = re.split("([,;\t])", lines[index])
        cells[2 * rng.integers((len(cells) + 1) // 2)] = rng.choice(["", "Na", "-", "1/2", "3 kg", "2-1j", "x", "-999"])
        lines[index] = "".join(cells)
    with suppress(dxlab.InputError):
        table = parse_table("\n".join(lines[: rng.choice([2, 3, 5, 9, 20, 999])]).encode(), "t.txt")
        assert {len(column.numbers) for column in table.columns.values()} == {len(table)}

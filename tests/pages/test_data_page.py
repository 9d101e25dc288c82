import numpy as np

from dxlab.utils import workspace
from tests.io.test_layouts import CLASSES, WIDE, make_long_table
from tests.simulated import make_clinic_table


def test_shared_server_user_cannot_load_server_paths(visitor, thermogram_zip, tmp_path, monkeypatch):
    visitor.find_widget("text_input", "Or, quicker").set_value(str(thermogram_zip))
    monkeypatch.setattr(workspace, "_resolvers", [lambda: tmp_path / "visitor"])
    assert not visitor.run().app.text_input
    assert "source" not in visitor.app.session_state


def test_data_page_read_options_fix_unreadable_file(visitor):
    table = make_clinic_table().assign(Age=lambda t: t["Age"] * 1000 + 1)[["Age", "Therapy", "diagnosis"]]
    visitor.upload("t.csv", table.assign(Age=table["Age"].map("{:,}".format)).to_csv(index=False).encode())
    assert "thousands or decimals" in visitor.text
    visitor.find_widget("selectbox", "Decimal mark").set_value("point")
    dataset = visitor.click("Read again").app.session_state["dataset"]
    assert dataset.inputs[:, 0].tolist() == table["Age"].tolist()
    visitor.find_widget("multiselect", "Read as categories").set_value(["Age"])
    origin = visitor.click("Read again").app.session_state["dataset"].origin
    assert (origin["decimal"], origin["as_category"]) == ("point", ["Age"])


def test_data_page_adds_labels_to_transposed_table(visitor):
    table = make_clinic_table(40, 1).set_index("patient_id").rename("S{}".format)
    visitor.upload("t.csv", table.iloc[:, :3].T.to_csv().encode())
    visitor.app.file_uploader[0].upload("labels.csv", table[["diagnosis"]][::-1].to_csv().encode())
    dataset = visitor.click("Read again").app.session_state["dataset"]
    assert dataset.labels.tolist() == (table["diagnosis"] == "sick").tolist()
    assert "40 of 40 samples found in labels.csv" in visitor.text


def test_data_page_undoes_and_repeats_a_reshaping(visitor):
    visitor.upload("t.csv", make_long_table().to_csv(index=False).encode())
    assert "120 rows became 30 samples" in visitor.text
    assert len(visitor.click("Undo reshaping").app.session_state["dataset"]) == 120
    assert len(visitor.click("Reshape again").app.session_state["dataset"]) == 30


def test_data_page_remedies_missing_codes_and_category_codes(visitor):
    table = WIDE.assign(CRP=WIDE["CRP"].mask(WIDE.index < "S03", -999), region=[1, 2, 3] * 10, diagnosis=CLASSES)
    visitor.upload("t.csv", table.to_csv().encode())
    dataset = visitor.click("Treat as missing").click("Treat as categories").app.session_state["dataset"]
    assert (dataset.origin["missing"], dataset.origin["as_category"]) == (["CRP=-999"], ["region"])
    assert np.isnan(dataset.inputs).sum() == 3

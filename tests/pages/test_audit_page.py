import shutil

import numpy as np
import pandas as pd

import dxlab
from tests.simulated import make_clinic_table
from tests.waiting import wait_until


def test_audit_page_runs_audit_and_results_page_shows_verdict(visitor, audited, workspace):
    saved = dxlab.open_study(shutil.copytree(audited.folder, workspace / "audited"))
    (saved.folder / "audit.json").unlink()
    next(saved.store.audit_directory.glob("test-*")).unlink()
    assert "better than chance" not in visitor.open_page("results", saved).text
    visitor.open_page("audit").click("Resume the audit")
    wait_until(lambda: saved.audit_status.state == "done")
    assert audited.audit["verdict"] in visitor.run().text and visitor.charts == 2
    assert "Never quote these" in visitor.select_tab("audit-view", "Data leakage").text
    assert (
        len(visitor.select_tab("audit-view", "Subgroups").set("selectbox", "By", "marker").app.dataframe[0].value) == 3
    )
    assert (
        "A width of 0.05 takes about"
        in visitor.select_tab("audit-view", "Sample size").set("slider", "Target width", 0.05).text
    )
    assert audited.audit["verdict"] in visitor.open_page("results").text


def test_each_audit_remedy_applies_in_one_click_and_can_be_undone(visitor):
    table = make_clinic_table(60).assign(ward=lambda t: np.where(t["diagnosis"] == "sick", "A", "B"))
    table = pd.concat([table, table[:1]])
    table.iloc[5, -2] = "sick" if table.iloc[5, -2] == "healthy" else "healthy"
    visitor.upload("clinic.csv", table.to_csv(index=False).encode())

    def get_dataset_state():
        dataset = visitor.app.session_state["dataset"]
        return len(dataset), dataset.patient_count, "ward" in dataset.schema.names

    assert get_dataset_state() == (121, 60, False)
    for do, changed, undo in [
        ("Use as a feature", (121, 60, True), "Leave it out"),
        ("Drop the duplicates", (120, 60, False), "Keep in one fold"),
        ("Leave them out", (119, 59, False), "Take them back"),
        ("Use this", (121, 121, False), "Use this"),
    ]:
        visitor.click(do)
        assert get_dataset_state() == changed
        visitor.click(undo)
        assert get_dataset_state() == (121, 60, False)

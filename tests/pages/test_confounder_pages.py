import numpy as np

import dxlab
from dxlab.services.study_list import list_studies
from tests.confounded import simulate_sites
from tests.pages.visitor import Visitor
from tests.waiting import wait_until


def test_results_lead_with_stratified_auc_and_retraining_keeps_the_test_set():
    table = simulate_sites().assign(part=np.arange(300) // 60)
    table["patient"] = 2 * (np.arange(300) // 4) + table["y"] + 1000 * (np.arange(300) % 2)
    study = dxlab.train(dxlab.load(table, target="y"), models="logistic", repeats=1, test_set="part=0")
    visitor = Visitor().open_page("results", study)
    assert list(visitor.tiles.items())[:2] == [
        ("Stratified AUC", f"{study.summary['adjusted_estimate']['auc']:.2f}"),
        ("Pooled AUC", f"{study.estimate['auc']:.2f}"),
    ]
    visitor.set("button_group", "Scores", "By patient")
    assert visitor.tiles["Pooled AUC"] == f"{study.summary['by_patient'][0]['auc']:.2f}"
    assert visitor.open_page("studies").app.dataframe[0].value["Stratified"].tolist() == ["within each 'site'"]

    visitor.open_page("train", study).set("selectbox", "Adjust for", "site").click("Train 1 model")
    retrained = list_studies()[0]
    wait_until((retrained.folder / "report.html").exists)
    assert (retrained.settings.adjust_for, retrained.summary["test_estimate"]["samples"]) == ("site", 60)

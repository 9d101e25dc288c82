import shutil

import dxlab
from dxlab.datasets.corrections import list_corrections
from dxlab.services.study_list import list_studies
from tests.pages.visitor import Visitor
from tests.services.test_corrections import OPTIONS, WRONG_ROWS, make_table
from tests.waiting import wait_until


def test_corrections_survive_a_reload_and_train_a_new_study(visitor, workspace):
    study = dxlab.train(dxlab.load(make_table()), out=workspace / "first", **OPTIONS)
    visitor.open_page("review", study)
    assert visitor.find_widget("button", "Train again").disabled
    assert "1 sample excluded from training" in visitor.set("selectbox", "Action", -1).text

    reloaded = Visitor().open_page("review", study)
    assert reloaded.app.selectbox[0].value == -1
    reloaded.click("Train again")
    (corrected,) = (each for each in list_studies() if each.id != study.id)
    wait_until(lambda: corrected.status.state == "done")
    ((row, correction),) = list_corrections(corrected.dataset).items()
    assert row in WRONG_ROWS and correction.label == -1
    assert "That is optimistic" in reloaded.open_page("review", corrected).text
    assert "Corrections:" not in reloaded.click("Undo all").text


def test_rejected_mask_is_excluded(visitor, image_study, workspace):
    saved = dxlab.open_study(shutil.copytree(image_study.folder, workspace / "images"))
    visitor.open_page("review", saved).select_tab("review", "Masks")
    assert len(visitor.app.checkbox) == 8
    visitor.app.session_state["review"] = "Masks"
    assert "1 image excluded from training" in visitor.set("checkbox", "Reject", True).text

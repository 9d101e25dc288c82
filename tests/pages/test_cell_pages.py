import shutil

import dxlab


def get_preview_spec(visitor):
    return visitor.app.get("plotly_chart")[0].proto.spec


def test_simulated_cells_are_named_previewed_and_filtered(visitor):
    visitor.app.button(key="example-cells").click()
    assert "Simulated cells: 720 cells from 16 donors, in 3 channels" in visitor.run().text
    assert "'DNA', 'Keratin', 'CD45'" in visitor.set("text_input", "Channel 2", "Keratin").text
    assert "differ most in Keratin" in visitor.open_page("explore").text

    seen = {get_preview_spec(visitor.open_page("train"))}
    seen.add(get_preview_spec(visitor.set("multiselect", "**Channels", ["DNA", "Keratin"])))
    for step, value in [("Pad and crop", False), ("12 to 8 bits", True), ("Augment", False)]:
        seen.add(get_preview_spec(visitor.set("toggle", f"**{step}", value)))
    assert len(seen) == 5 and visitor.charts == 1
    assert visitor.set("toggle", "**Activity", True).charts == 3
    assert 0 < visitor.app.dataframe[0].value["Dropped"].sum() < 40
    assert "do not suit these cells" in visitor.set("number_input", "Cut-off", 250.0).text

    visitor.set("button_group", "Start from", "Cell study")
    assert [visitor.find_widget("number_input", name).value for name in ("Side", "Level", "Cut-off", "Crop")] == [
        60,
        60,
        75,
        40,
    ]
    assert visitor.find_widget("multiselect", "Networks").value == ["cell_study"] and not visitor.app.error
    assert "not on this machine" in visitor.set("multiselect", "Pretrained", ["resnet18_frozen"]).text
    assert visitor.find_widget("button", "Train").disabled


def test_cell_study_shows_donors_galleries_and_channels(visitor, cell_study, workspace):
    saved = dxlab.open_study(shutil.copytree(cell_study.folder, workspace / "cells"))
    assert "On new donors" in visitor.open_page("results", saved).text and visitor.charts == 4
    called = visitor.app.dataframe[0].value["Called tumour cell"].sum()
    assert called == saved.predictions.query("model == 'auto'")["decision"].sum()
    visitor.open_page("threshold").select_tab("threshold-view", "Cells and donors").release_slider(0.95)
    assert visitor.app.dataframe[0].value["Called tumour cell"].sum() < called
    assert visitor.open_page("explain").charts == 2
    assert visitor.select_tab("image-view", "One image").set("selectbox", "Channel", 1).charts == 2
    assert not visitor.open_page("train").app.error

from dxlab.services.exporting import Export


def get_download_labels(visitor):
    return [each.label for each in visitor.app.get("download_button") if each.label.startswith("Download")]


def open_export_menu(visitor):
    """AppTest forgets an open popover at each run."""
    return visitor.select_tab("export", True)


def test_export_menu_defers_work_until_opened(visitor, saved, monkeypatch):
    monkeypatch.setattr(Export, "__init__", None)
    assert "Download model" not in get_download_labels(visitor.open_page("threshold", saved))


def test_export_menu_omits_training_rows_by_default_and_offers_verified_onnx(visitor, saved):
    open_export_menu(visitor.open_page("threshold", saved))
    assert "training rows" not in visitor.text and get_download_labels(visitor) == [
        "Download model",
        "Download native files",
    ]
    visitor.find_widget("selectbox", "Model").set_value("knn")
    assert (
        "embeds training rows" not in open_export_menu(visitor).text
        and "No training rows" in visitor.app.success[0].value
    )
    visitor.find_widget("toggle", "Include the training rows").set_value(True)
    assert "embeds training rows" in open_export_menu(visitor).text

    visitor.find_widget("selectbox", "Model").set_value("logistic")
    open_export_menu(visitor).find_widget("button", "Convert to ONNX").click()
    assert "Checked with onnxruntime on 290 cases" in open_export_menu(
        visitor
    ).text and "Download ONNX" in get_download_labels(visitor)
    assert not visitor.app.warning and visitor.find_widget("download_button", "Download native").proto.disabled

import dxlab
from dxlab.utils.serialization import from_record
from tests.masked_images import make_files, remove_masks
from tests.simulated import write_files


def open_train_page(visitor, path, files):
    return visitor.set("text_input", "Or, quicker", str(write_files(path / "data.zip", files))).open_page("train")


def get_recipe(visitor):
    values = visitor.app.session_state["saved-state"].values
    (saved,) = (value for key, value in values.items() if key.startswith("training-choices"))
    return from_record(dxlab.ImageRecipe, saved["choices"]["recipe"])


def test_own_masks_toggle_is_hidden_without_masks(visitor, tmp_path):
    open_train_page(visitor, tmp_path, remove_masks(make_files()))
    labels = [toggle.label for toggle in visitor.app.toggle]
    assert "**Mask**" in labels
    assert "**Own masks**" not in labels


def test_own_masks_toggle_is_off_by_default_and_turns_masking_on(visitor, tmp_path):
    open_train_page(visitor, tmp_path, make_files())
    assert "not available for a new patient" in visitor.find_widget("toggle", "**Own masks").help
    default = get_recipe(visitor)
    assert (default.mask, default.own_masks) == (False, False)
    recipe = get_recipe(visitor.set("toggle", "**Own masks", True))
    assert (recipe.mask, recipe.own_masks) == (True, True)
    assert get_recipe(visitor.set("toggle", "**Own masks", False)) == default


def test_missing_mask_error_leaves_the_toggle_usable(visitor, tmp_path):
    files = make_files()
    del files["benign/patient0_mask.png"]
    open_train_page(visitor, tmp_path, files)
    assert "missing or empty for 1 of 12 images" in visitor.set("toggle", "**Own masks", True).text
    assert not visitor.set("toggle", "**Own masks", False).app.error

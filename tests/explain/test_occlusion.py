import numpy as np

from dxlab.explain.occlusion import compute_occlusion_map
from dxlab.plots.images import prepare_display
from dxlab.plots.style import escape_label


def test_occlusion_map_marks_only_pixels_that_raise_class_score():
    frame = np.ones((24, 40, 1), np.float32)

    def score_frames(frames):
        score = frames[:, 6:9, 27:30].sum(axis=(1, 2, 3))
        return np.column_stack([-score, score])

    other, evidence = compute_occlusion_map(score_frames, frame, 0 * frame)
    assert not other.any()
    assert evidence[7, 28] == evidence.max() > 0
    assert not evidence[:, :22].any() and not evidence[12:].any()


def test_colour_image_is_displayed_in_colour():
    image = np.zeros((2, 2, 3)) + np.array([1, 0.5, 0])
    assert prepare_display(image, "brightness")[0, 0].tolist() == [255, 128, 0]
    assert prepare_display(image[..., :1], "brightness").shape == (2, 2)


def test_shortened_label_keeps_its_end():
    assert escape_label("Treatment arm at the first visit = control", 26) == "Treatment ar…sit = control"

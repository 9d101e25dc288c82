"""Records docs/demo.gif from the example studies: python -m tools.record_demo"""

import io
import os
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.browser import open_dashboard
from dxlab.services.example_studies import build_examples, get_examples_directory

_SIZE = (1000, 659)


def record_frames(tab):
    """Yield each frame with its duration in milliseconds."""
    page = tab.page

    def capture_frame(milliseconds):
        return Image.open(io.BytesIO(page.screenshot())).convert("RGB").resize(_SIZE, Image.LANCZOS), milliseconds

    def drag_slider(name, fractions):
        box = page.get_by_role("slider", name=name).bounding_box()
        for index, fraction in enumerate(fractions):
            page.mouse.move(box["x"] + fraction * box["width"], box["y"] + box["height"] / 2)
            if not index:
                page.mouse.down()
            yield capture_frame(130)
        page.mouse.up()

    yield capture_frame(1_800)
    tab.time_until_paint(page.get_by_role("button", name="Open the study").nth(1).click, "AUC")
    yield capture_frame(2_200)
    tab.open_page("Threshold")
    yield capture_frame(900)
    yield from drag_slider("Threshold", np.r_[np.linspace(0.5, 0.8, 7), np.linspace(0.75, 0.25, 11)])
    yield from drag_slider("Prevalence", np.linspace(0.93, 0.66, 9))
    yield capture_frame(1_500)
    tab.open_page("Explain", "Mean maps")
    yield capture_frame(3_000)


if __name__ == "__main__":
    build_examples(print)
    with tempfile.TemporaryDirectory() as directory:
        os.environ |= {"DXLAB_EXAMPLES": str(get_examples_directory().parent), "DXLAB_WORKSPACE": directory}
        with open_dashboard(Path(directory)) as tab:
            frames, durations = zip(*record_frames(tab), strict=True)
    path = Path(__file__).parents[1] / "docs" / "demo.gif"
    # One palette without dithering, so that a frame stores only what moved.
    palette = Image.fromarray(np.concatenate([frames[index] for index in (0, 1, -2, -1)])).quantize(
        255, Image.Quantize.FASTOCTREE
    )
    frames = [frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0, optimize=True)

"""`dxlab train` with its defaults on simulated cooling tests: AUC, seconds and peak memory. Linux only.

    python -m benchmarks.series [CASE ...] [--seed N] [--by-image] [--weights download]

reversed  No patient has a tumour. One class has its frames in reverse order.
swapped   Likewise, but with the middle third of the frames moved to the end.
tumours   Small, deep tumours against none.
thesis    56 patients with 20 text matrices of 480 × 640 each, as in the thesis.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import dxlab
from benchmarks.timing import PeakMemory, prepare_benchmark, time_process
from dxlab.simulation.thermograms import add_camera_noise, simulate_thermograms

FRAME_COUNT = 20
CELL_TEXTS = np.array([b"%05.2f " % (hundredths / 100) for hundredths in range(10_000)])
ORDERS = {"reversed": np.arange(FRAME_COUNT)[::-1], "swapped": np.r_[:7, 13:FRAME_COUNT, 7:13]}
SIMULATIONS = {
    **{name: {"patients": 56, "diameter_mm": (0, 0)} for name in ORDERS},
    "tumours": {"patients": 80, "diameter_mm": (12, 22), "cover_mm": (3, 10)},
    "thesis": {"patients": 56},
}


def encode_text(temperatures):
    """`np.savetxt` would take minutes."""
    cells = CELL_TEXTS[np.rint(100 * temperatures).astype(int)]
    return b"\n".join(row.tobytes()[:-1] for row in cells)


def write_case(directory, case, seed):
    simulation = simulate_thermograms(frames=FRAME_COUNT, seed=seed, is_cooling_test=True, **SIMULATIONS[case])
    rng = np.random.default_rng(seed)
    for index, (image, label) in enumerate(zip(simulation.images, simulation.truth["class"], strict=True)):
        patient, frame = divmod(index, FRAME_COUNT)
        if case in ORDERS and label == "sick":
            frame = np.argsort(ORDERS[case])[frame]
        path = directory / label / f"PAC_{patient:02d}_DN{frame}"
        path.parent.mkdir(parents=True, exist_ok=True)
        if case == "thesis":
            path.with_suffix(".txt").write_bytes(encode_text(add_camera_noise(cv2.resize(image, (640, 480)), rng)))
        else:
            cv2.imwrite(str(path.with_suffix(".tif")), image)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(SIMULATIONS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--by-image", action="store_true", help="score single frames, for comparison")
    options, training_options = parser.parse_known_args()
    prepare_benchmark()
    for case in options.cases:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["DXLAB_WORKSPACE"] = directory
            write_case(Path(directory) / "simulated", case, options.seed)
            command = [sys.executable, "-m", "dxlab", "train", "simulated", "--out", "study", *training_options]
            command += ["--sample-unit", "image" if options.by_image else "patient"]
            with PeakMemory(os.getpid(), children_only=True) as memory:
                seconds, _ = time_process(command, directory)
            study = dxlab.open_study(Path(directory) / "study")
            assert not study.summary["failures"], study.summary["failures"]
            scores = ", ".join(f"{name} {auc:.3f}" for name, auc in study.leaderboard["auc"].items())
            print(f"{case}: {seconds:.0f} s, {memory.peak / 1e9:.2f} GB at most. AUC: {scores}", flush=True)


if __name__ == "__main__":
    main()

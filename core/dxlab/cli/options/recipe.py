"""The preprocessing options."""

import argparse
import re


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    recipe, toggle = parser.add_argument_group("table preprocessing"), argparse.BooleanOptionalAction
    recipe.add_argument("--scale", action=toggle, help="mean 0 and standard deviation 1 (default: on)")
    recipe.add_argument(
        "--unskew", action=toggle, help="Yeo-Johnson transform, which pulls in long tails (default: on)"
    )
    recipe.add_argument("--select", type=int, metavar="N", help="keep the N most useful features, chosen in each fold")
    recipe.add_argument(
        "--augment",
        type=int,
        metavar="N",
        help="N training samples for each real one; 1 is off (default: 1, and 2 for images)",
    )
    recipe.add_argument("--expand", action=toggle, help="add seven statistics of each row")
    recipe.add_argument("--polynomial", type=int, metavar="N", help="add all products up to degree N")
    images = parser.add_argument_group("image preprocessing")
    images.add_argument("--recipe", choices=("images", "cells"), help="default: cells for thumbnails")
    images.add_argument(
        "--size", type=_parse_size, metavar="HxW", help="default: about 4,600 pixels, in the images' shape"
    )
    images.add_argument(
        "--backbone-size", type=_parse_size, metavar="HxW", help="for frozen backbones (default: from the data)"
    )
    images.add_argument("--temperatures", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: 22 38")
    for name, effect in {
        "mask": "keep the breasts only (default: on for temperatures); on other images with masks, implies --own-masks",
        "own-masks": "use the supplied masks, which every new image then needs too (default: off)",
        "register": "with --sample-unit patient, align each view's frames (default: on)",
        "crop": "to the mask (default: on)",
        "standardise": "each image to mean 0 and standard deviation 1",
        "normalise": "the range of --temperatures to -1 to 1 (default: on)",
        "flip": "augment by horizontal flips (default: on)",
        "vertical-flip": "augment by vertical flips (default: if the images have that symmetry)",
        "rotate": "augment by 90° rotations (default: likewise)",
        "random-crop": "augment by zooming in (default: on)",
        "noise": "augment by Gaussian noise (default: on)",
        "salt-pepper": "augment by salt-and-pepper noise",
    }.items():
        images.add_argument(f"--{name}", action=toggle, help=effect)
    cells = parser.add_argument_group(
        "cell preprocessing",
        "Also takes --size, --backbone-size, --normalise, --augment, --flip, --random-crop, --noise, "
        "and --rotate by any angle.",
    )
    cells.add_argument(
        "--preset", choices=["cell-study"], help="that study's preprocessing and network, for CellSearch"
    )
    cells.add_argument("--channels", metavar="A,B", help="those to use, by name or number (default: all)")
    cells.add_argument("--binning", type=int, metavar="N", help="average N × N pixels (default: down to 64 a side)")
    cells.add_argument("--window", type=int, metavar="N", help="the side of the random crop")
    cells.add_argument("--activity", type=float, nargs=2, metavar=("LEVEL", "CUTOFF"), help="turns the filter on")
    for name, effect in {
        "pad-crop": "about the centre, and not resize (default: on)",
        "mirror-padding": "pad by mirroring, and not with the background",
        "eight-bit": "12 or 16 bits to 8",
        "filter": "drop faint cells, by --activity",
    }.items():
        cells.add_argument(f"--{name}", action=toggle, help=effect)


def _parse_size(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(\d+)(?:\s*[xX×,]\s*(\d+))?", text):
        return int(match[1]), int(match[2] or match[1])
    raise argparse.ArgumentTypeError(f"'{text}' is no size; write height x width, as in 250x300")

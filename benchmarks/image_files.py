"""Image files as people have them, files that must be refused, and damaged ones. Prints how many were tried.

python -m benchmarks.image_files [--fuzz N]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import dxlab
from benchmarks import image_cases as cases
from benchmarks.image_fuzz import KINDS, run_fuzzer
from dxlab.io.images.decoding import decode_image, decode_mask
from dxlab.services.loading import read_labelled
from dxlab.utils.errors import InputError

SECONDS, MEGABYTES = 5, 500  # for each refusal: of CPU time, and of memory beyond that of the libraries
_CAPPED = f"""
import json, math, resource, sys, time
from pathlib import Path
import psutil
from dxlab.io.images.collection import collect_images
from dxlab.io.images.files import list_files
from dxlab.utils.errors import InputError

resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + {MEGABYTES} * 10**6,) * 2)
for path in map(Path, sys.argv[1:]):
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(time.process_time()) + {SECONDS - 1}, resource.RLIM_INFINITY))
    try:
        outcome = f"loaded {{collect_images(list_files(path), path.name).paths}}"
    except (InputError, MemoryError) as error:
        outcome = repr(error)
    print(json.dumps(outcome), flush=True)
"""


def summarize_archive(path, content):
    path.write_bytes(content)
    dataset = dxlab.load(path, positive=sorted(read_labelled(path).class_counts)[0])
    masks = [mask.tobytes() for _, mask in dataset.inputs]
    digests = [picture.digest for picture in dataset.inputs.records]
    classes = [dataset.classes[label] for label in dataset.labels]
    return sorted(zip(digests, masks, dataset.patients, dataset.metadata["year"], classes, strict=True))


def check_archives(folder):
    """Each check yields the name of every file tried, and whether it went as it should."""
    for name, content, classes in cases.make_archive_cases():
        clean = summarize_archive(folder / "clean.zip", cases.make_zip(cases.clean_files(classes)))
        yield (
            name,
            summarize_archive(folder / "data.zip", content) == clean and {row[-1] for row in clean} == set(classes),
        )


def check_pictures(folder):
    for name, content, expected in cases.make_image_cases():
        values = decode_image(content).values
        yield (
            name,
            values.shape == expected.shape and np.abs(values.astype(int) - expected).mean() <= 2 * ("JPEG" in name),
        )
    mask = cases.make_upright_image()[..., 0] > 0
    for kind in ("JPEG", "PNG", "TIFF"):
        for number in cases.STORED:
            content = cases.encode_with_orientation(mask * np.uint8(255), number, kind)
            yield f"{kind} mask, orientation {number}", np.array_equal(decode_mask(content), mask)


def check_truncated(folder):
    matrix = next(iter(cases.clean_files().values()))
    for name, content in (cases.make_file_per_format() | {"a.txt": matrix}).items():
        for share in (0.01, 0.3, 0.6, 0.9):
            try:
                decode_image(content[: int(share * len(content))])
            except InputError:
                yield f"{share:.0%} of {name}", True
            else:
                yield f"{share:.0%} of {name}", False


def check_refusals(folder):
    """In a process that the system stops past the caps. Linux only."""
    wanted = {}
    for name, content, words in cases.make_rejection_cases():
        (folder / name).write_bytes(content)
        wanted[name] = words
    printed = subprocess.run(
        [sys.executable, "-c", _CAPPED, *(folder / name for name in wanted)], capture_output=True, text=True
    )
    outcomes = [*map(json.loads, printed.stdout.splitlines()), *[printed.stderr[-300:]] * len(wanted)]
    for (name, words), outcome in zip(wanted.items(), outcomes, strict=False):
        (folder / name).unlink()
        yield f"{name}: {outcome}", outcome.startswith("InputError") and words in outcome


CHECKS = {
    "archives as systems make them": check_archives,
    "pictures and masks, turned or transparent": check_pictures,
    "truncated files": check_truncated,
    f"refusals within {SECONDS} s and {MEGABYTES} MB": check_refusals,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuzz", type=int, default=2_000, metavar="N", help="cases of each kind")
    count, tried, wrong = parser.parse_args().fuzz, 0, 0
    with tempfile.TemporaryDirectory() as name:
        os.environ["DXLAB_WORKSPACE"], folder = name, Path(name)

        def print_failures(title, total, faults):
            nonlocal tried, wrong
            tried, wrong = tried + total, wrong + len(faults)
            print(f"{total:7,} {title}: {len(faults)} wrong", *faults[:20], sep="\n          ", flush=True)

        for title, check in CHECKS.items():
            outcomes = list(check(folder))
            print_failures(title, len(outcomes), [case for case, is_right in outcomes if not is_right])
        for kind in KINDS:
            print_failures(
                f"fuzzed ({kind})",
                count,
                [f"seed {n}: {error!r:.200}" for n, error in run_fuzzer(kind, range(count), folder)],
            )
    print(f"{tried:7,} in all: {wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())

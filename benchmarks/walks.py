"""Random walks through the pages.

python -m benchmarks.walks [--walks N] [--steps N] [--first SEED]
"""

import argparse
import os
import tempfile
import traceback
from pathlib import Path

from tests.pages.walking import run_random_walk, train_edge_case_studies, write_edge_case_files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--walks", type=int, default=30)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--first", type=int, default=1)
    options, failed = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DXLAB_WORKSPACE"] = str(folder / "cache")
        files = write_edge_case_files(folder)
        studies = train_edge_case_studies(files, folder / "studies")
        for seed in range(options.first, options.first + options.walks):
            os.environ["DXLAB_WORKSPACE"] = str(folder / str(seed))
            try:
                run_random_walk(seed, options.steps, files, studies)
            except Exception:
                failed += 1
                traceback.print_exc(-2)
    print(f"{options.walks} walks of {options.steps} steps; {failed} failed.")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()

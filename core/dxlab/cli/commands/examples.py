"""dxlab examples"""

from argparse import Namespace

from dxlab.services.example_studies import build_examples, get_examples_directory


def run(options: Namespace) -> None:
    build_examples(lambda study: print(f"Built {study.name}.", flush=True))
    print(f"The example studies are ready in {get_examples_directory()}.")

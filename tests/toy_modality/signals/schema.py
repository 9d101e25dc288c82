import hashlib
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.checks.duplicate_samples import find_duplicate_rows
from dxlab.datasets.schema import Schema
from dxlab.utils.files import read_npz, to_npz_bytes, write_atomically
from dxlab.utils.serialization import Key


@dataclass(frozen=True)
class SignalSchema(Schema[np.ndarray]):
    length: Annotated[int, Key("length")]
    kind = "signals"

    def find_duplicates(self, inputs):
        return find_duplicate_rows(inputs)

    def format_identity(self):
        return f"signals of length {self.length}"

    def hash_inputs(self, inputs):
        return hashlib.sha256(inputs.tobytes()).digest()

    def save_inputs(self, inputs, directory):
        write_atomically(directory / "signals.npz", to_npz_bytes({"signals": inputs}))

    def load_inputs(self, directory):
        return read_npz(directory / "signals.npz")["signals"]

from pathlib import Path

import numpy as np

from dxlab.modalities.adapters.loading import Loader
from dxlab.modalities.labelled_samples import LabelledSamples
from dxlab.utils.files import read_json

from .schema import SignalSchema


def read_arrays(source):
    return {key: np.array(values) for key, values in read_json(Path(source)).items()}


class SignalLoader(Loader):
    def read_source(self, source, options):
        arrays = read_arrays(source)
        return LabelledSamples(
            Path(source).name,
            SignalSchema(arrays["signals"].shape[1]),
            arrays["signals"],
            classes=arrays["classes"],
            sample_names=arrays["names"],
            descriptors=arrays["signals"],
            patient_ids=arrays.get("patients"),
            remedies=options.remedies,
        )


ADAPTER = SignalLoader()

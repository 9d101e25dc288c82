from pathlib import Path

from dxlab.modalities.adapters.inference import InferenceAdapter, NewSamples
from dxlab.utils.errors import InputError

from .loading import read_arrays


class SignalInference(InferenceAdapter):
    def read_samples(self, source, schema, reading, labels):
        arrays = read_arrays(source)
        if (length := arrays["signals"].shape[1]) != schema.length:
            raise InputError(f"The signals must have the length {schema.length}; received {length}.")
        return NewSamples(Path(source).name, arrays["names"], arrays["signals"], [])


ADAPTER = SignalInference()

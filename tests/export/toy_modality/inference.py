import numpy as np

from dxlab.io.tables.reading import convert_frame
from dxlab.modalities.adapters.inference import InferenceAdapter, NewSamples


class ToyInference(InferenceAdapter):
    def read_samples(self, source, schema, reading, labels):
        table = convert_frame(source.drop(columns=schema.names), "toy")
        return NewSamples("toy", np.arange(len(source)), source[schema.names].to_numpy(float), [], lambda: table)


ADAPTER = ToyInference()

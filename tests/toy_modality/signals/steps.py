from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dxlab.datasets.preprocessor import FittedPreprocessor, Preprocessor
from dxlab.utils.serialization import Key


@dataclass(frozen=True, eq=False)
class SignalSteps(FittedPreprocessor, tag="signals-steps"):
    mean_spectrum: Annotated[np.ndarray, Key("mean_spectrum")]

    def transform(self, samples):
        return np.abs(np.fft.rfft(samples))[:, : len(self.mean_spectrum)] / self.mean_spectrum - 1


@dataclass(frozen=True)
class SignalRecipe(Preprocessor):
    frequency_count: Annotated[int, Key("frequency_count")] = 8
    kind = "signals"
    tag = "signals"

    def fit(self, samples, labels, *, seed):
        return SignalSteps(np.abs(np.fft.rfft(samples.inputs))[:, : self.frequency_count].mean(axis=0))

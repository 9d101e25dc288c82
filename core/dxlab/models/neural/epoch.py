"""The metrics of one training epoch."""

from dataclasses import dataclass
from typing import Annotated

from dxlab.utils.serialization import Key


@dataclass(frozen=True)
class Epoch:
    epoch: Annotated[int, Key("epoch")]
    epochs: Annotated[int, Key("epochs")]
    loss: Annotated[float, Key("loss")]
    auc: Annotated[float, Key("auc")]
    validation_loss: Annotated[float, Key("validation_loss")]
    validation_auc: Annotated[float, Key("validation_auc")]
    images: Annotated[int, Key("images")]
    seconds: Annotated[float, Key("seconds")]
    probabilities: Annotated[list[float], Key("probabilities")]  # of the second class, for the validation images
    labels: Annotated[list[int], Key("labels")]

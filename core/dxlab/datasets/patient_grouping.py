"""How the samples were grouped into patients, as it is shown and saved."""

from dataclasses import dataclass
from typing import Annotated, Literal

from dxlab.utils.serialization import Key

# "identifier": by a column or a part of the paths. "inferred": from the measurements or the row order.
# "none": each sample is its own patient.
Method = Literal["identifier", "inferred", "none"]


@dataclass(frozen=True)
class PatientGrouping:
    method: Annotated[Method, Key("method")]
    source: Annotated[str, Key("source")]  # a column's name, a part of the paths, or a description of the inference
    evidence: Annotated[str, Key("evidence")]  # sentences without patient ids

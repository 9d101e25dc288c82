"""`Schema` and `Samples`: the description and the values of a dataset's inputs, for any modality."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from dxlab.datasets.modality import Modality, get_modality
from dxlab.utils.errors import InputError
from dxlab.utils.serialization import Key, from_record, to_record
from dxlab.utils.value_text import format_cell

MAX_CATEGORIES = 30  # the most frequent in a column; the rest are treated as missing


class Samples(Protocol):
    """Inputs indexed by sample, such as a NumPy array or an `ImageSet`."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray | slice | list[int], /) -> Self: ...


SamplesT = TypeVar("SamplesT", bound=Samples)
Expected = TypeVar("Expected")


@dataclass(frozen=True)
class Feature:
    """A named column of the inputs."""

    name: Annotated[str, Key("name")]
    categories: Annotated[tuple[str, ...] | None, Key("categories")] = None  # None for a number
    # missing-value codes, such as -999
    missing: Annotated[tuple[str, ...], Key("missing", since=3)] = field(default=(), repr=False, compare=False)
    # empty if the table gave none; None in formats that did not read units
    unit: Annotated[str | None, Key("unit", since=4)] = field(default=None, repr=False, compare=False)
    # What the user calls it, and its unit. Neither affects how a file is read.
    label: Annotated[str, Key("label", since=5)] = field(default="", repr=False, compare=False)
    label_unit: Annotated[str, Key("label_unit", since=5)] = field(default="", repr=False, compare=False)

    @property
    def display_name(self) -> str:
        return self.label or self.name

    @property
    def display_unit(self) -> str:
        return self.label_unit or self.unit or ""

    @property
    def title(self) -> str:
        """The name, and the unit if it is known."""
        name, unit = self.display_name, self.display_unit
        return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]")) else name

    @property
    def kind(self) -> str:
        return "number" if self.categories is None else "category"

    def format_value(self, value: float) -> str:
        if np.isnan(value):
            return "missing"
        if self.categories is None:
            return f"{format_cell(float(value))} {self.display_unit}".strip()
        return self.categories[int(value)]


class Schema(ABC, Generic[SamplesT]):
    """What a model expects of its inputs. A subclass is a frozen dataclass whose fields carry `Key`."""

    kind: ClassVar[str]  # in saved files, the name of the modality that parses the schema
    features: tuple[Feature, ...] = ()  # if there are any, the inputs are a matrix with one column for each

    @property
    def modality(self) -> Modality:
        return get_modality(self.kind)

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def is_category(self) -> np.ndarray:
        return np.array([feature.categories is not None for feature in self.features], bool)

    @property
    def takes_side_table(self) -> bool:
        """Whether a second table with new samples may hold inputs, and so need not hold their classes."""
        return False

    @property
    def display_names(self) -> dict[str, str]:
        return {feature.name: feature.display_name for feature in self.features}

    def get_title(self, name: str) -> str:
        """Return the title of the feature `name`, or `name` itself if it is no feature."""
        return next((feature.title for feature in self.features if feature.name == name), name)

    def replace_features(self, features: Iterable[Feature]) -> Self:
        return replace(self, features=tuple(features))  # type: ignore[type-var]

    def get_mask_boxes(self, inputs: SamplesT, /) -> dict[int, tuple[float, ...]]:
        """Return the boxes of `replace_mask_boxes`, by row."""
        return {}

    def replace_mask_boxes(self, inputs: SamplesT, boxes: Mapping[int, tuple[float, ...]], /) -> SamplesT:
        """Return `inputs` with the mask of each row in `boxes` restricted to its box, and no other."""
        if boxes:
            raise InputError("This kind of data has no masks to adjust. Remove the mask columns.")
        return inputs

    @abstractmethod
    def find_duplicates(self, inputs: SamplesT, /) -> np.ndarray:
        """Return an integer for each sample, equal for exact duplicates."""

    @abstractmethod
    def format_identity(self) -> str:
        """Return the text that a dataset's fingerprint hashes. Studies store the hash, so the text is fixed."""

    @abstractmethod
    def hash_inputs(self, inputs: SamplesT, /) -> bytes:
        """Return a hash of the values of `inputs`."""

    @abstractmethod
    def save_inputs(self, inputs: SamplesT, directory: Path, /) -> None: ...

    @abstractmethod
    def load_inputs(self, directory: Path, /) -> SamplesT: ...

    def to_json(self) -> dict:
        return {"kind": self.kind, **to_record(self)}

    @classmethod
    def from_json(cls, saved: dict) -> Self:
        return from_record(cls, saved)


def parse_schema(saved: dict) -> Schema:
    """Parse the result of `Schema.to_json`, for any modality."""
    schema_type: type[Schema] = get_modality(saved["kind"]).get_schema_type()
    return schema_type.from_json(saved)


def narrow_type(value: object, expected_type: type[Expected]) -> Expected:
    """Return a schema or samples as the type of one modality, as in `narrow(dataset.inputs, ImageSet)`."""
    if not isinstance(value, expected_type):
        raise TypeError(f"`value` must be of type {expected_type.__name__}; received {type(value).__name__}.")
    return value

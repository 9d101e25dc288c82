"""`Modality`: what differs between kinds of data, and the registry that finds each kind's package."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Self

from dxlab.utils.errors import InputError, format_list

_PACKAGE = "dxlab.modalities"


@dataclass(frozen=True)
class Terms:
    """Singular nouns for messages and labels."""

    sample: str = "sample"
    patient: str = "patient"


class Modality:
    """A kind of data. A package under `dxlab.modalities` registers one as `MODALITY` in its module `modality`.

    That module must import no heavy library, since the registry loads every one. Reading is the `Loader` adapter.
    """

    name: ClassVar[str]
    terms: ClassVar[Terms] = Terms()
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the files that `can_read` recognises, in lower case
    detection_order: ClassVar[int] = 0  # the lowest that can read a source is chosen
    feature_files: ClassVar[tuple[str, ...]] = ()  # the .npz or .json files that `Schema.save_inputs` writes
    feature_directories: ClassVar[tuple[str, ...]] = ()
    default_models: ClassVar[tuple[str, ...]] = ()  # if empty, the registry's defaults for a matrix
    has_patient_classes: ClassVar[bool] = True  # whether a class describes the patient, unless the data shows otherwise
    max_merged_names: ClassVar[int] = 3  # a negative class that merges more is titled "other"

    def can_read(self, source: object) -> bool:
        """Whether this modality reads `source`, the first argument of `dxlab.load`."""
        return isinstance(source, str | Path) and str(source).lower().endswith(self.suffixes)

    # Both base classes depend on this module. `parse_schema` and `get_recipe_type` are the typed accessors.
    def get_schema_type(self) -> type:
        """Import and return the modality's subclass of `Schema`."""
        raise NotImplementedError

    def get_preprocessor_type(self) -> type:
        """Import and return the default subclass of `Preprocessor`."""
        raise NotImplementedError


class Adapter:
    """Base of what one layer, such as the audit or the export, needs from a modality.

    A direct subclass declares the methods and their defaults. A modality overrides them with an instance named
    `ADAPTER` in its module `module_name`, which is imported on first use.
    """

    module_name: ClassVar[str]

    @classmethod
    @cache
    def get(cls, modality: Modality) -> Self:
        """Return the adapter of `modality`, or of the modality that it extends, or else the default one."""
        for base in type(modality).__mro__[: type(modality).__mro__.index(Modality)]:
            module_name = f"{base.__module__.rpartition('.')[0]}.{cls.module_name}"
            if find_spec(module_name):
                return import_module(module_name).ADAPTER
        return cls()


@cache
def list_modalities() -> dict[str, Modality]:
    """Return every registered modality by name, in detection order."""
    packages = pkgutil.iter_modules(import_module(_PACKAGE).__path__, f"{_PACKAGE}.")
    module_names = [f"{package.name}.modality" for package in packages if package.ispkg]
    modalities = [import_module(name).MODALITY for name in module_names if find_spec(name)]
    return {modality.name: modality for modality in sorted(modalities, key=lambda each: each.detection_order)}


def detect_modality(source: object) -> Modality:
    """Return the first modality that accepts `source`."""
    return next(modality for modality in list_modalities().values() if modality.can_read(source))


def get_modality(name: str) -> Modality:
    """Return the modality `name`. Raises `InputError` if none is registered under it."""
    modalities = list_modalities()
    if name not in modalities:
        raise InputError(f"The modality '{name}' is not installed. This installation has {format_list(modalities)}.")
    return modalities[name]

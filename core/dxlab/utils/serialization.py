"""Dataclasses as JSON records and as named arrays, under file keys that do not depend on Python names."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar, get_origin

from dxlab.utils.files import read_json, read_npz, to_npz_bytes, translate_read_errors

_Record = TypeVar("_Record")


@dataclasses.dataclass(frozen=True)
class Key:
    """The file key of a dataclass field, given as `Annotated[int, Key("name")]`.

    `since` is the format that added the key. Files of earlier formats lack it and get the field's default; the
    absence of any other key is an error.
    """

    name: str
    since: int | None = None


def get_keys(cls: type) -> dict[dataclasses.Field[Any], Key]:
    """Return the key of each field of the dataclass `cls`. Raises `TypeError` if a field has none."""
    keys = {}
    for field in dataclasses.fields(cls):
        key = next((each for each in getattr(field.type, "__metadata__", ()) if isinstance(each, Key)), None)
        if key is None:
            raise TypeError(f"`{cls.__name__}.{field.name}` is saved, so it must be annotated with a `Key`.")
        keys[field] = key
    return keys


def to_record(value: Any) -> Any:
    """Return `value` with each dataclass in it, at any depth of mappings, as a dict by file key."""
    if isinstance(value, Mapping):
        return {name: to_record(each) for name, each in value.items()}
    if dataclasses.is_dataclass(value):
        return {key.name: to_record(getattr(value, field.name)) for field, key in get_keys(type(value)).items()}
    return value


def from_record(cls: type[_Record], record: Mapping[str, Any]) -> _Record:
    """Build the dataclass `cls` from values by file key. Raises `KeyError` if a required key is missing."""
    arguments = {}
    for field, key in get_keys(cls).items():
        if key.name in record:
            value = record[key.name]
            is_list_field = get_origin(field.type.__origin__) is list  # type: ignore[union-attr]
            arguments[field.name] = tuple(value) if isinstance(value, list) and not is_list_field else value
        elif key.since is None:
            raise KeyError(key.name)
    return cls(**arguments)


def read_record(cls: type[_Record], path: Path) -> _Record:
    """Load the dataclass `cls` from a JSON file. Raises an `InputError` that names a damaged or missing file."""
    with translate_read_errors(path):
        return from_record(cls, read_json(path))


class Serializable:
    """Base of frozen dataclasses whose fields are arrays, scalars or other such objects, saved without pickle.

    The `tag` and each field's `Key` are part of the file format. The class and its fields can be renamed freely.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _types: ClassVar[dict[str, type["Serializable"]]] = {}
    _type_loaders: ClassVar[list[Callable[[str], object]]] = []
    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str = "") -> None:
        super().__init_subclass__()
        if tag:
            cls.tag = tag
            Serializable._types[tag] = cls

    @staticmethod
    def add_type_loader(load_type: Callable[[str], object]) -> None:
        """Call `load_type(tag)` for a tag that is not yet known, to import the module that may define it."""
        Serializable._type_loaders.append(load_type)

    def to_bytes(self) -> bytes:
        return to_npz_bytes(self._flatten_fields(""))

    @staticmethod
    def from_bytes(content: bytes) -> Any:
        return Serializable._build_object(read_npz(content), "")

    @staticmethod
    def from_file(path: Path) -> Any:
        """Load the object saved at `path`. Raises an `InputError` that names the file if it is damaged or missing."""
        with translate_read_errors(path):
            return Serializable.from_bytes(path.read_bytes())

    def _flatten_fields(self, prefix: str) -> dict[str, Any]:
        arrays = {f"{prefix}tag": self.tag}
        for field, key in get_keys(type(self)).items():
            name = prefix + key.name
            value = getattr(self, field.name)
            arrays |= value._flatten_fields(f"{name}.") if isinstance(value, Serializable) else {name: value}
        return arrays

    @staticmethod
    def _build_object(arrays: dict[str, Any], prefix: str) -> Any:
        def get_value(name: str) -> Any:
            if name not in arrays:
                return Serializable._build_object(arrays, f"{name}.")
            return arrays[name].item() if arrays[name].ndim == 0 else arrays[name]

        tag = arrays[f"{prefix}tag"].item()
        for load_type in Serializable._type_loaders:
            if tag not in Serializable._types:
                load_type(tag)
        keys = {name.removeprefix(prefix).partition(".")[0] for name in arrays if name.startswith(prefix)}
        return from_record(Serializable._types[tag], {key: get_value(prefix + key) for key in keys})

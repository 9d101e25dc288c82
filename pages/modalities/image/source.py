"""Images on the Data page. This module must not load OpenCV."""

import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st

from dxlab.io.images.files import File, list_files, list_uploaded_files
from dxlab.services.setups import read_uploads, save_uploads
from dxlab.utils.errors import prefix_errors

if TYPE_CHECKING:
    from dxlab.io.images.collection import Collection


@dataclass(frozen=True, eq=False)
class ImageSource:
    collection: "Collection"
    location: dict[str, str]  # the `path` of the files, or the key of the saved `uploads`
    positive: tuple[str, ...] = ()  # proposed
    is_by_patient: bool = False  # proposed
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def modality_name(self) -> str:
        return self.collection.schema.modality.name

    def save_files(self) -> dict[str, Any]:
        proposals = {"positive": self.positive, "is_by_patient": self.is_by_patient}
        return {"name": self.collection.name, "location": self.location, **proposals}


def _read_images(files: list[File], name: str) -> "Collection":
    from dxlab.io.images.collection import collect_images

    bar = st.progress(0.0, "Reading…")

    def show_progress(done: int, total: int) -> None:
        if done % max(1, total // 100) == 0:
            bar.progress(done / total, f"Reading: {done:,} of {total:,} files")

    try:
        with prefix_errors(name):
            return collect_images(files, name, progress=show_progress)
    finally:
        bar.empty()


def read_uploaded_images(uploads: list[tuple[str, bytes]], name: str, **proposals: Any) -> ImageSource:
    collection = _read_images(list_uploaded_files(uploads), name)
    return ImageSource(collection, {"uploads": save_uploads(uploads)}, **proposals)


def read_image_path(path: Path) -> ImageSource:
    with prefix_errors(path):
        files = list_files(path)
    return ImageSource(_read_images(files, path.resolve().name), {"path": str(path.resolve())})


def restore_image_source(record: dict[str, Any]) -> ImageSource:
    location = record["location"]
    if "path" in location:
        collection = read_image_path(Path(location["path"])).collection
    else:
        collection = _read_images(list_uploaded_files(read_uploads(location["uploads"])), record["name"])
    return ImageSource(collection, location, record["positive"], record["is_by_patient"], record["token"])

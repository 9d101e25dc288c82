"""Writing a study's manuscript files to a directory or a zip."""

import io
import zipfile
from pathlib import Path

from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import InputError
from dxlab.utils.files import write_atomically


def _build_files(study: ScoredStudy) -> dict[str, bytes]:
    from dxlab.reporting.manuscript.files import build_manuscript_files  # lazy, since it loads Matplotlib

    return build_manuscript_files(study)


def write_manuscript(study: ScoredStudy, output_directory: Path) -> list[Path]:
    """Raises `InputError` unless `output_directory` is new or empty, since authors edit these files."""
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InputError(f"'{output_directory}' exists and is not an empty folder. Name a new one for the manuscript.")
    files = {output_directory / name: content for name, content in _build_files(study).items()}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content, durable=False)
    return list(files)


def zip_manuscript(study: ScoredStudy) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in _build_files(study).items():
            archive.writestr(name, content)
    return buffer.getvalue()

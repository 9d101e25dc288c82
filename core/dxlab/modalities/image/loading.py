"""Reading images, and removing them from the cache of decoded images."""

import time
from contextlib import suppress
from pathlib import Path

from dxlab.datasets.schema import narrow_type
from dxlab.io.images.files import list_files
from dxlab.io.images.image_set import ImageSet
from dxlab.io.tables.reading import read_table
from dxlab.modalities.adapters.loading import Loader, LoadOptions, Names, Source
from dxlab.modalities.labelled import Labelled
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.files import read_json
from dxlab.utils.workspace import get_workspace, use_workspace

_ABANDONED_SECONDS = 60
_PENDING_SUFFIX = ".pending-deletion"  # of an empty file beside a cached one that was in use


class ImageLoader(Loader):
    def read_source(self, source: Source, options: LoadOptions) -> Labelled:
        # These load OpenCV, which sweeping the cache must not.
        from dxlab.io.images.collection import collect_images
        from dxlab.modalities.image.labelling import ImageRoles, LabelledImages

        if options.features:
            raise InputError("`features` is for tables. To add a clinical column to images, use `keep`.")
        manifest = None
        if options.labels is not None:
            with prefix_errors(options.labels):
                manifest = read_table(options.labels, sheet=options.labels_sheet, options=options.reading)
        with prefix_errors(source):
            collection = collect_images(
                list_files(Path(source)), Path(source).resolve().name, progress=options.progress
            )
            channel_names = _split_names(options.channel_names)
            roles = ImageRoles(
                manifest,
                options.target,
                options.patient,
                options.patient_pattern,
                channel_names,
                options.remedies,
                options.split,
                _split_names(options.keep),
            )
            images = LabelledImages(collection, roles)
        images.origin |= manifest.origin if manifest else {}
        return images

    def group_by_patient(self, labelled: Labelled) -> Labelled:
        from dxlab.modalities.image.labelling import LabelledImages
        from dxlab.modalities.image.patient_samples import group_by_patient

        return group_by_patient(narrow_type(labelled, LabelledImages))

    def remove_cached_files(self, study_directory: Path) -> None:
        with suppress(FileNotFoundError, ValueError):
            cached = tuple(read_json(study_directory / "images.json")["cached"])
            _remove_cached_images(cached, family := ImageSet((), 0, cached).cache_prefix)
            for visitors in get_workspace().glob(".visitors/*"):  # who may have derived files from a published study
                with use_workspace(visitors):
                    _remove_cached_images((), family)

    def sweep_cache(self) -> None:
        for draft in get_workspace().glob(".images/.*.draft"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()
        for pattern in (f".images/*{_PENDING_SUFFIX}", f".visitors/*/.images/*{_PENDING_SUFFIX}"):
            for marker in get_workspace().glob(pattern):
                with suppress(OSError):
                    marker.with_suffix("").unlink(missing_ok=True)
                    marker.unlink()


def _split_names(names: Names | None) -> tuple[str, ...]:
    parts = names.split(",") if isinstance(names, str) and names else names or ()
    return tuple(" ".join(str(part).split()) for part in parts)


def _remove_cached_images(names: tuple[str, ...], family: str) -> None:
    """Windows cannot delete a file that a process has memory-mapped, so such a file is marked for a later sweep."""
    from dxlab.io.images.store import get_cache_path, remove_cached_images

    try:
        remove_cached_images(names, family)
    except PermissionError:
        cache = get_cache_path()
        for path in [*(cache / Path(name).name for name in names), *cache.glob(f"{family}.*")]:
            try:
                if path.suffix != _PENDING_SUFFIX:
                    path.unlink(missing_ok=True)
            except PermissionError:
                path.with_name(path.name + _PENDING_SUFFIX).touch()


ADAPTER = ImageLoader()

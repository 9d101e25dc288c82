"""Decoding many files: in threads if they are large, and in processes if they are small."""

import io
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import loky
import numpy as np

from dxlab.execution.executor import LocalPool
from dxlab.io.images.files import File
from dxlab.io.images.store import DecodedImage, decode_cached, is_cached, read_file
from dxlab.utils.errors import InputError

_MAX_WORKERS = 4
_SMALL_FILE_BYTES = 50_000  # decoding a smaller file mostly holds the GIL
_MIN_FILES_FOR_PROCESSES = 3_000  # fewer do not repay the second that the workers take to start
_FILES_PER_TASK = 200

DecodeResult = list[DecodedImage] | str  # a file's images, or the reason to skip it


@dataclass(frozen=True)
class Decoder:
    cache_directory: Path
    mask_paths: frozenset[str]
    max_retained_bytes: int = 0  # as in `decode_cached`

    def decode_file(self, file: File) -> DecodeResult:
        try:
            return decode_cached(
                file,
                self.cache_directory,
                as_mask=file.path in self.mask_paths,
                max_retained_bytes=self.max_retained_bytes,
            )
        except InputError as error:
            return str(error)

    def iter_results(self, files: Sequence[File]) -> Generator[DecodeResult, None, None]:
        """Yield in the order of `files`. Closing the iterator cancels the rest."""
        worker_count = min(_MAX_WORKERS, loky.cpu_count())
        # Once a block this large has been freed, glibc keeps smaller ones for the next file instead of asking the
        # system for each again, which would take a third of the time.
        np.empty(2**24, np.uint8)
        if sum(file.size for file in files) > _SMALL_FILE_BYTES * len(files):
            threads = ThreadPoolExecutor(worker_count)
            try:
                yield from threads.map(self.decode_file, files)
            finally:
                threads.shutdown(cancel_futures=True)
        elif worker_count > 1 and len(files) >= _MIN_FILES_FOR_PROCESSES and not self._is_mostly_cached(files):
            yield from self._iter_from_processes(files, worker_count)
        else:
            yield from map(self.decode_file, files)

    def _is_mostly_cached(self, files: Sequence[File]) -> bool:
        sample = files[::_FILES_PER_TASK]
        hits = sum(is_cached(file, self.cache_directory, as_mask=file.path in self.mask_paths) for file in sample)
        return 2 * hits > len(sample)

    def _iter_from_processes(self, files: Sequence[File], worker_count: int) -> Iterator[DecodeResult]:
        """The pool is private, since the shared one may be busy with fits that take minutes."""
        with closing(LocalPool(worker_count)) as pool:
            running: deque[Future] = deque()
            for start in range(0, len(files), _FILES_PER_TASK):
                chunk = files[start : start + _FILES_PER_TASK]
                decoder = replace(self, mask_paths=self.mask_paths & {file.path for file in chunk})
                running.append(pool.submit(decoder._decode_chunk, list(map(_load_content, chunk))))
                if len(running) > 2 * worker_count:
                    yield from running.popleft().result()
            for future in running:
                yield from future.result()

    def _decode_chunk(self, files: Sequence[File | str]) -> list[DecodeResult]:
        return [file if isinstance(file, str) else self.decode_file(file) for file in files]


def _load_content(file: File) -> File | str:
    """Return `file` with its content in memory, which an open zip cannot pass to a worker; or the reason to skip it."""

    def load_part(part: File) -> File:
        content = b"" if part.channels else read_file(part)
        channels = tuple((name, load_part(each)) for name, each in part.channels)
        return replace(part, open=partial(io.BytesIO, content), channels=channels)

    try:
        return load_part(file)
    except InputError as error:
        return str(error)

"""Parquet files."""

import re

import pyarrow as pa

from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.limits import require_readable_shape, require_readable_size
from dxlab.utils.errors import InputError, format_list


def read_parquet(content: bytes) -> Content:
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(pa.BufferReader(content))
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        require_readable_shape(sum(group.num_rows for group in groups), metadata.num_columns)
        require_readable_size(sum(group.total_byte_size for group in groups))
        fields = [each for each in metadata.schema.to_arrow_schema() if not _is_old_row_number(each)]
        unusable = [each.name for each in fields if pa.types.is_nested(each.type) or "binary" in str(each.type)]
        names = list(dict.fromkeys(each.name for each in fields if each.name not in unusable))
        # As a dictionary, text that repeats takes no memory before its size is known.
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=names).read(names)
        table.validate(full=True)
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True, split_blocks=True)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"The Parquet file cannot be opened ({str(error).strip()}). Export it again.") from error
    notes = (f"{format_list(unusable)} left out, for holding lists or raw bytes.",) if unusable else ()
    return Content(frame, "a Parquet file", has_native_numbers=True, notes=notes)


def _is_old_row_number(field: pa.Field) -> bool:
    """Detect the integer index that pandas saves for a filtered or sorted frame."""
    return bool(re.fullmatch(r"__index_level_\d+__", field.name)) and pa.types.is_integer(field.type)

"""A guard against text that was decoded with the wrong code page."""

import re
from collections import defaultdict
from collections.abc import Sequence

from dxlab.io.tables.column import Column
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value

# What the bytes of a two-byte letter often decode to: signs and loose accents, but no unit, degree or quotation mark.
_SYMBOL = re.compile(r"[{}|~^`\\\xa1-\xa9\xac\xae\xaf\xb4\xb6\xb8\xbf‰†‡—]")
_MIN_GARBLED_LENGTH = 4


def require_plausible_text(columns: Sequence[Column], encoding: str) -> None:
    """Raise `InputError` if a column's words look garbled in `encoding`, which was detected and not named.

    Under a wrong code page, two different words can decode to symbols that differ only in case, and so merge.
    """
    if encoding.lower().startswith(("utf", "ascii")):
        return
    for column in columns:
        spellings = column.non_numeric_cells.unique().to_pylist() if len(column.non_numeric_rows) else []
        words = [word for word in spellings if 2 * sum(map(str.isascii, word)) <= len(word)]
        garbled = [word for word in words if len(word) >= _MIN_GARBLED_LENGTH and _SYMBOL.search(word)]
        if suspects := _find_merging_words(words) or (garbled if 2 * len(garbled) >= len(spellings) else []):
            raise InputError(
                f"Column '{column.name}' has {format_list(sorted(suspects))} when read as {encoding}, which is "
                "probably not its encoding. Name that (--encoding on the command line), or save the file as UTF-8."
            )


def _find_merging_words(words: list[str]) -> list[str]:
    """Return words that ignoring case would merge, although they are not the usual spellings of one word."""
    by_key = defaultdict(set)
    for word in words:
        by_key[normalize_value(word)].add("".join(word.split()).rstrip("."))
    return next((list(each) for each in by_key.values() if len(each) > 1 and not all(map(_has_natural_case, each))), [])


def _has_natural_case(word: str) -> bool:
    return word.replace("-", "").isalpha() and word in (word.lower(), word.upper(), word.capitalize())

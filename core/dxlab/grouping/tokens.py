"""The parts of composite names, such as `S01` in `phon_S01_3`, that could identify a patient."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.utils.value_parsing import match_pattern

_TOKEN, _SEPARATOR = r"[\pL\pN]+", r"[^\pL\pN]+"
_START = r"^[^\pL\pN]*"
_MAX_TOKENS = 12


def split_names(names: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Each part's title and its text in every name, null where a name has no such part. Prefixes come first."""
    token_count, number_count = (
        min(_MAX_TOKENS, int(np.quantile(pc.count_substring_regex(names[:: len(names) // 500 + 1], pattern), 0.75)))
        for pattern in (_TOKEN, r"\d+")
    )
    patterns = {}
    for index in range(1, number_count + 1):
        patterns[f"up to number {index}"] = rf"^(?P<part>(?:\D*\d+\D){{{index - 1}}}\D*\d+)"
    for index in range(1, token_count):
        title = "token 1" if index == 1 else f"tokens 1-{index}"
        patterns[title] = rf"{_START}(?P<part>(?:{_TOKEN}{_SEPARATOR}){{{index - 1}}}{_TOKEN})"
    if token_count > 1:
        patterns["without last token"] = rf"^(?P<part>.*[\pL\pN]){_SEPARATOR}{_TOKEN}[^\pL\pN]*$"
    for index in range(2, token_count + 1):
        patterns[f"token {index}"] = rf"{_START}(?:{_TOKEN}{_SEPARATOR}){{{index - 1}}}(?P<part>{_TOKEN})"
    for index in range(1, number_count + 1):
        patterns[f"number {index}"] = rf"^(?:\D*\d+\D){{{index - 1}}}\D*(?P<part>\d+)"
    if number_count:
        patterns["last number"] = r"(?P<part>\d+)\D*$"
    for title, pattern in patterns.items():
        yield title, pc.struct_field(pc.extract_regex(names, pattern), "part")


def encode_part(texts: pa.Array) -> tuple[np.ndarray, np.ndarray, bool]:
    """Codes (-1 for null), the distinct values, and whether they are numbers, which are then in numeric order.

    Letter case, separators and leading zeros do not distinguish values: `P_01` and `p1` are equal.
    """
    encoded = texts.dictionary_encode()
    spellings = encoded.dictionary
    keys = pc.replace_substring_regex(pc.utf8_lower(spellings), r"(^|\D)0+(\d)", r"\1\2")
    keys = pc.replace_substring_regex(keys, rf"(\pL){_SEPARATOR}(\d)", r"\1\2")
    is_numeric = bool(match_pattern(keys, r"^\d+$").all())
    if is_numeric:
        keys = pc.utf8_lpad(keys, 24, "0")
    key_codes = pd.factorize(pd.array(keys, "str"), sort=is_numeric)[0]
    first_indices = np.unique(key_codes, return_index=True)[1]
    codes = np.append(key_codes, -1)[encoded.indices.fill_null(-1).to_numpy()]
    return codes, spellings.take(first_indices).to_numpy(zero_copy_only=False), is_numeric

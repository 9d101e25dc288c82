"""Rows that were entered more than once."""

import numpy as np
import pandas as pd

_MAX_CHANCE_MATCHES = 0.01
_BLOCK_SIZE = 200_000


def find_duplicate_rows(inputs: np.ndarray) -> np.ndarray:
    """Return, for each row, the index of the first row that it duplicates, or its own index.

    Two patients can share a few coarse values by chance, so equal rows are duplicates only where the
    frequencies of their values make a match unlikely.
    """
    rows = np.arange(len(inputs))
    _, first, inverse = np.unique(_hash_rows(inputs), return_index=True, return_inverse=True)
    if len(first) == len(inputs):
        return rows
    log_matches = np.full(len(first), np.log(len(first)))
    for column in inputs.T:
        # Values go missing in whole panels, so being missing or present is no evidence.
        codes = pd.factorize(column[first] + 0.0)[0]
        present = codes[codes >= 0]
        # Subtracting 0.5, not 1, gives a value that occurs once a nonzero match probability.
        log_matches[codes >= 0] += np.log((np.bincount(present)[present] - 0.5) / max(len(present), 1))
    return np.where(log_matches[inverse] < np.log(_MAX_CHANCE_MATCHES), first[inverse], rows)


def _hash_rows(inputs: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits, to avoid copying or sorting `inputs`. All NaNs are equal, as are 0 and -0."""
    weights = pd.util.hash_array(np.arange(1, inputs.shape[1] + 1)) | np.uint64(1)
    blocks = np.array_split(inputs, inputs.size // _BLOCK_SIZE + 1)
    normalized = (np.where(np.isnan(block), np.nan, block + 0.0) for block in blocks)
    return np.concatenate([pd.util.hash_array(block.ravel()).reshape(block.shape) @ weights for block in normalized])

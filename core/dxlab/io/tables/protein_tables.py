"""The protein tables of MaxQuant, FragPipe and DIA-NN, which have a block of columns for each kind of quantity."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dxlab.io.tables.column import Column
from dxlab.utils.errors import format_count

_PROTEIN_HEADING = re.compile(r"(majority )?protein([ .](ids?|group))?", re.IGNORECASE)
# Best first. The group is the sample's id.
_QUANTITY_HEADINGS = (
    r"LFQ intensity (.+)",
    r"(.+) MaxLFQ intensity",
    r"Reporter intensity corrected (.+)",
    r"Intensity (.+)",
    r"(.+) intensity",
    r"(?:.*[\\/])?(.+)\.(?:raw|d|dia|mzML|wiff)",
)
_ARTEFACT_HEADINGS = {"reverse", "potential contaminant", "contaminant", "only identified by site"}


def select_protein_quantities(columns: Sequence[Column]) -> tuple[list[Column], str] | None:
    """Return the proteins' ids and a column for each sample, with a note. None if this is no such table."""
    ids = next((column for column in columns[:3] if _PROTEIN_HEADING.fullmatch(column.name)), None)
    if ids is None or ids.kind != "category" or ids.distinct_count < 0.9 * len(ids.numbers):
        return None
    for pattern in _QUANTITY_HEADINGS:
        samples = {match[1]: c for c in columns if (match := re.fullmatch(pattern, c.name, re.IGNORECASE))}
        if samples:
            break
    else:
        return None
    is_artefact = np.zeros(len(ids.numbers), bool)
    for column in columns:
        if column.name.casefold() in _ARTEFACT_HEADINGS:
            is_artefact |= column.to_strings() == "+"
    rows = np.flatnonzero(~is_artefact)
    note = f"The proteins' quantities were read from the columns like '{next(iter(samples.values())).name}'."
    if is_artefact.any():
        note += f" {format_count(int(is_artefact.sum()), 'decoy or contaminant row')} left out."
    return [ids.take(rows), *(replace(column.take(rows), name=name) for name, column in samples.items())], note

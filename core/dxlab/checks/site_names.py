"""Headers that name a site, a batch or an instrument."""

import re
import unicodedata

from dxlab.io.tables.headings import split_words

# Stems, so that most European spellings match. A header is the only evidence for a site whose data looks like the rest.
_SITE_PATTERN = re.compile(
    r"site|[cz]ent(re|er|ro|rum)|h?o[s]?p[ie][td]al\w*|[ck]lini([ck]a?|que)|krankenhaus|lab(or|oratory|oratoire|oratorio)?"
    r"|[ck]ohorte?|country|set|year|batch|plate|scanner|machine|device|instrument|operator|camera|institution|run"
    r"|directory|token"
)
_QUALIFIERS = {"id", "name", "code", "no", "nr", "number", "of", "collection", "study", "recruitment", "exam"}


def is_site_name(name: str) -> bool:
    """Whether `name` denotes a site, time or instrument of acquisition, unlike "tumour site" or "years smoking"."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    if not _SITE_PATTERN.search(plain.casefold()):  # tokenising thousands of headers is slow
        return False
    words = {word for word in split_words(plain) if not word.isdigit()} - _QUALIFIERS
    return len(words) == 1 and _SITE_PATTERN.fullmatch(words.pop()) is not None

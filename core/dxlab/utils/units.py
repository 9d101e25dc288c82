"""Units of measurement and laboratory flags, as they are written after a number."""

import re
import unicodedata
from functools import lru_cache

_SI_SYMBOL = r"(mega|[kdcmunpf])?(g|l|mol|m|s|hz|ω|u|iu|eq|kat|pa|v|osm|cal)(\^?[23])?"
_TIME_SYMBOL = r"sec|min|hr?|hour|d|day|wk|week|mo|month|yr?|year"
_SYMBOL = rf"{_SI_SYMBOL}|{_TIME_SYMBOL}|%|‰|°[cf]?|mmhg|cmh2o|bpm|lb|oz|in|ft|ppm"
_FRACTION = rf"(?!/\d)[\w%°^*.×]{{0,10}}(/[\d.]*({_SYMBOL}|[hl]pf|[rw]bc|cumm|cmm))+"  # as in 10^9/L and cells/hpf
_UNIT = re.compile(f"{_SYMBOL}|{_FRACTION}")
FLAG = r"[(\[]?(?:HH?|LL?|[AN]|(?i:high|low|hi|lo|abnormal|critical))[)\]]?[*!]*|[*!↑↓▲▼]+"


@lru_cache(maxsize=1024)
def normalize_unit(unit: str) -> str:
    """Return a key that is equal for spellings of one unit, such as µg/L, ug/l and mcg/L."""
    key = re.sub(r"\bM(?=Ω|(?i:ohm|hz))", "mega", unicodedata.normalize("NFKC", unit)).casefold()
    key = re.sub(r"\s|^[(\[]?[x×*]?\s*(?=10)|^[(\[]|[)\].]+$", "", key)
    key = re.sub(r"μ|\bmc(?=g|mol|l)", "u", re.sub("ohms?", "ω", key))
    key = re.sub(r"(?<=^10)[*e^]", "", key)
    return re.sub(r"(?<=[a-z]{2})s$", "", key)


def is_unit(text: str) -> bool:
    """Whether `text` has the form of a unit, unlike the word after the number in "2 moderate" or "101 left"."""
    return _UNIT.fullmatch(normalize_unit(text)) is not None


def is_time_unit(text: str) -> bool:
    return re.fullmatch(_TIME_SYMBOL, normalize_unit(text)) is not None

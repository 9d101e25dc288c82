"""What the words of a column's heading suggest."""

import re

_PERSON = {"patient", "subject", "participant", "person", "donor", "subj", "paciente"}
_PERSON_ABBREVIATIONS = {"pat", "pt"}  # alone they can be a measurement, such as prothrombin time
_PERSON_ID = {"mrn", "pid", "ptid", "subjid", "usubjid"}
RECORD_WORDS = {"case", "sample", "specimen", "record", "row", "study", "serial", "unnamed", "accession", "file"}
_ID = {"id", "identifier", "uuid", "barcode"}
NUMBERING_WORDS = {"no", "nr", "num", "number", "#", "code", "name", "index", "idx", "0"}
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_JOINED_ID = re.compile(rf"\b({'|'.join(sorted(_PERSON | _PERSON_ABBREVIATIONS | RECORD_WORDS))})id\b")
_WORD = re.compile(r"[^\W_]+|#")


def split_words(name: str) -> list[str]:
    return _WORD.findall(_JOINED_ID.sub(r"\1 id", _CASE_CHANGE.sub(" ", name).casefold()))


def is_person_header(name: str) -> bool:
    words = set(split_words(name))
    person_words = _PERSON | _PERSON_ID | (_PERSON_ABBREVIATIONS if len(words) > 1 else set())
    return bool(words & person_words) and words <= person_words | _ID | NUMBERING_WORDS | RECORD_WORDS


def is_person_id_header(name: str) -> bool:
    """Whether `name` says that it numbers people, unlike "patient", which may be a flag of two values."""
    return is_person_header(name) and bool(set(split_words(name)) & (_PERSON_ID | _ID | NUMBERING_WORDS))


def is_identifier_header(name: str) -> bool:
    words = split_words(name)
    return is_person_header(name) or bool(_ID & {*words[:1], *words[-1:]})


def is_bare_identifier_header(name: str) -> bool:
    """Whether `name` has no word but those of an identifier, unlike "lumen ID", which is a diameter."""
    words = set(split_words(name))
    return is_person_header(name) or bool(words & _ID and words <= _ID | RECORD_WORDS | NUMBERING_WORDS)

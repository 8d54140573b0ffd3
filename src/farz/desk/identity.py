"""When two questions are one case, and how a patient is known. Stored keys depend on this, so it must not change."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping

from farz.desk.values import storable

_CONTACT_BYTES = 2
"""Enough to tell two patients apart, and too few to work a phone number out from."""
_LONGEST_ID = 200
_EXPORTED_ID = re.compile(r"review-([1-9][0-9]{0,14})")
_DIGIT = re.compile(r"\d")


def _digest(content: object, size: int = 16) -> bytes:
    return hashlib.blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=size).digest()


def plain_id(id: object) -> str | None:
    """An id as text, without padding and in Latin digits. None where there is none, or where it is a whole text."""
    text = "" if id is None or len(str(id)) > _LONGEST_ID else storable(str(id)).strip()
    return _DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0])), text) or None


def patient_key(patient: object) -> str | None:
    """A patient is stored as a hash, because platforms also know theirs by a name or a phone number."""
    plain = plain_id(patient)
    return _digest(plain).hex() if plain else None


def case_key(case_id: str | None, patient: str | None, masked_text: str, context: Mapping[str, object]) -> str:
    """With an id, a case may be sent again with more details. Without one, another age means another patient."""
    return _digest([case_id, None if case_id else patient, masked_text.split(), {} if case_id else context]).hex()


def contact_key(hidden: str) -> int:
    """From the letters and digits that masking took out of a text."""
    return int.from_bytes(_digest(plain_id(hidden), _CONTACT_BYTES))


def draw(key: str) -> float:
    """A case's place between 0 and 1, as if drawn at random. Sending the case again does not draw again."""
    return int(key[:8], 16) / 16**8


def exported_id(number: int) -> str:
    """What a question is called if its sender gave it no id."""
    return f"review-{number}"


def number_in(id: str) -> int | None:
    """The reverse of `exported_id`."""
    match = _EXPORTED_ID.fullmatch(id)
    return int(match[1]) if match else None

"""Values on their way into the store and out of it."""

import re
from datetime import UTC, datetime

from farz.data.labels import Label

DAY = 86_400
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def storable(text: str) -> str:
    """PostgreSQL refuses the null character, and no database takes half of a surrogate pair."""
    return text.replace("\0", " ").encode(errors="replace").decode()


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def day_of(seconds: float) -> str:
    return timestamp(seconds)[:10]


def typed_label(label: str, predicted: Label) -> Label:
    """A stored label is a number again if the model's labels are numbers."""
    return int(label) if isinstance(predicted, int) and _WHOLE_NUMBER.fullmatch(label) else label

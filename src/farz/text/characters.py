"""Ranges of characters, written to go between the square brackets of a regular expression."""

INVISIBLE = "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
"""Soft hyphens, joiners, direction marks and the byte-order mark."""
ARABIC_MARKS = "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u08d3-\u08ff"
"""Diacritics, Quranic signs and the tatweel."""
DIGITS = "0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19"
"""Western, Arabic-Indic, Persian and full-width."""

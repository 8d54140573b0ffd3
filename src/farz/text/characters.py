"""Sets of characters. The strings go between the square brackets of a regular expression."""

INVISIBLE = "\u00ad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
"""Soft hyphens, joiners, direction marks and the byte-order mark."""
ARABIC_MARKS = "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u08d3-\u08ff"
"""Diacritics, Quranic signs and the tatweel."""
TO_ASCII_DIGITS = {zero + digit: str(digit) for zero in (0x30, 0x660, 0x6F0, 0xFF10) for digit in range(10)}
"""For `str.translate`: each Western, Arabic-Indic, Persian and full-width digit, by its code point."""
DIGITS = "".join(map(chr, TO_ASCII_DIGITS))

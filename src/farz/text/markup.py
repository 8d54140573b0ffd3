"""Take out what web forms and exports put into a text. Saved models depend on this: see normaliser.py.

With `keep_length`, each replacement is padded, so that every other character keeps its position.
"""

import html
import re
from collections.abc import Callable

_BLOCK_TAGS = "p|br|div|li|ul|ol|tr|td|th|table|tbody|h[1-6]|hr|blockquote|pre|html|body|o:p"
_INLINE_TAGS = "span|b|i|u|a|em|strong|font|sub|sup|small|bdi|bdo"
# Only known tags count, and only with true attributes, because patients also write "<5" and "a<b or c>d".
_TAG = re.compile(
    rf"(?:<|&lt;)/?(?:(?P<block>{_BLOCK_TAGS})|{_INLINE_TAGS})(?:\s[\w:-]{{1,30}}=[^<>]{{0,600}}?)?\s?/?(?:>|&gt;)",
    re.IGNORECASE,
)
_ESCAPE = re.compile(
    r"&(?:amp;){0,3}(?P<entity>#\d{1,7};|#[xX][0-9a-fA-F]{1,6};|[a-zA-Z]{2,8};)"
    r"|_x(?P<excel>00[01][0-9A-Fa-f])_"
    r"|\\u(?P<json>0[0-9a-fA-F]{3})"
    r"|\\(?P<letter>[nrt])"
)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_WORD_JOINER = "\u2060"
"""It is invisible and parts no word, so it can pad a letter."""


def without_tags(text: str, keep_length: bool = False) -> str:
    """A tag that starts or ends a paragraph becomes a line break."""
    if "<" not in text and "&lt;" not in text:
        return text
    return _replaced(_TAG, lambda tag: "\n" if tag["block"] else "", text, keep_length)


def unescaped(text: str, keep_length: bool = False) -> str:
    r"""With the characters that `&nbsp;`, `&#1593;`, Excel's `_x000D_` and a typed-out `\n` stand for."""
    if "&" not in text and "\\" not in text and "_x" not in text:
        return text
    return _replaced(_ESCAPE, _character, text, keep_length)


def _character(escape: re.Match[str]) -> str:
    if escape["entity"]:
        return html.unescape(f"&{escape['entity']}")
    return _CONTROLS[escape["letter"]] if escape["letter"] else chr(int(escape["excel"] or escape["json"], 16))


def _replaced(pattern: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str, keep_length: bool) -> str:
    def padded(match: re.Match[str]) -> str:
        replacement = replace(match)
        return replacement.ljust(len(match[0]), _WORD_JOINER if replacement.isalnum() else " ")

    return pattern.sub(padded if keep_length else replace, text)

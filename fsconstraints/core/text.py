"""Decodes the text of users' files, and makes it safe to show in a terminal or a spreadsheet."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fsconstraints.core.errors import Error

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NAMES_SHOWN = 8


def decode(data: bytes) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252, without its byte order mark."""
    import charset_normalizer

    # The library's own ranking can take valid UTF-8, such as "3 €", for Windows-1252.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise Error("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)


def inert(text: str) -> str:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(' "\t\r\n').startswith(("=", "+", "-", "@")) else text


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def listed(names: Sequence[str]) -> str:
    """Join the first few names for a message, and say how many more there are."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more

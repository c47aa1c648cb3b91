"""Bytes to text, for every file that a user hands over."""

from __future__ import annotations

from fsconstraints.errors import Error


def decode(data: bytes) -> str:
    """The text of a file saved as UTF-8, UTF-16 or Windows-1252, without its byte order mark."""
    import charset_normalizer

    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if match is None:
        raise Error("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)

"""Sizes beyond which rules are refused at once, instead of exhausting time or memory."""

TEXT = 2_000_000
"""Bytes of a file, or characters of a text."""
NESTING = 50
DIGITS = 40
"""On either side of a written number's decimal point."""
PRODUCT_DIGITS = 200
REPEATS = 100_000
"""Passes of all `for` statements together."""
MEMBERS = 20_000_000
"""Members of all distinct groups and sums together."""
PATTERN_SECONDS = 2
PATTERN_REPEATS = 100_000
"""The product of a regex's `{n}` counts, which are unrolled when it is compiled."""

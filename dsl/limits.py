"""Sizes beyond which rules are refused at once, instead of exhausting time or memory."""

TEXT = 2_000_000
"""Bytes of a file, or characters of a text."""
NESTING = 50
DIGITS = 40
"""On either side of a written number's decimal point."""
PRODUCT_DIGITS = 200
REPEATED = 1_000_000
"""Names, numbers and operations that all `for` statements together expand to."""
MEMBERS = 20_000_000
"""Members of all distinct groups and sums together."""
ARITHMETIC = 20
"""How many members one exact addition or multiplication counts as, since it is far slower."""
PATTERN_SECONDS = 2
PATTERN_REPEATS = 100_000
"""The product of a regex's `{n}` counts, which are unrolled when it is compiled."""

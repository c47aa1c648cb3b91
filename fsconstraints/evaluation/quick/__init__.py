"""Cross-validates many feature sets in milliseconds each, for the default quality."""

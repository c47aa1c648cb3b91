"""The default search: proposers offer valid sets, cross-validation races them, and swaps refine."""

"""The searches: one best set, and alternatives one by one or all at once."""

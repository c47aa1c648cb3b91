"""Reading and writing files: tables, and the envelope of every stored format."""

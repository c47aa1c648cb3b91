"""Reads tables as people save them, and writes them back.

`reader.py` is the way in. `files.py` unpacks a file and recognises its format. Formats that store
their types become a frame in `formats.py`, and a workbook becomes delimited text in `sheets.py`.
In a text, `layout.py` finds the table, `parsing.py` splits it into columns, and `column_types.py`
gives each column its type. `folder_files.py` finds the Parquet files in a folder, and
`folders.py` opens them as a Dask DataFrame.
"""

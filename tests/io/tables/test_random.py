"""A random table, saved in a random form, reads back equal."""

import csv
import gzip
import io
import random

import numpy as np
import pandas as pd
import pytest

import fsconstraints as fs
from fsconstraints.io.tables import layout as reader_layout

WORDS = ["red", "Señor", "None", "NA", "a, b", "c;d", 'say "hi"', "two\nlines", "x|y", "3 €?"]


def random_table(rng):
    rows = rng.randint(8, 40)

    def cells(make, first, gaps=0.15):
        return [first, *(None if rng.random() < gaps else make() for _ in range(rows - 1))]

    day, days = pd.Timestamp("2024-01-31"), lambda: pd.Timedelta(days=rng.randint(0, 900))
    kinds = [
        lambda: cells(lambda: rng.randint(-5000, 5000), 7, gaps=0),
        lambda: cells(lambda: rng.randint(-(10**6), 10**6) / 100, 0.25),
        lambda: cells(lambda: rng.choice(WORDS), "red"),
        lambda: cells(lambda: rng.random() < 0.5, True, gaps=0),
        lambda: np.array(cells(lambda: day + days(), day), "datetime64[us]"),
    ]
    columns = [(f"größe {j}", rng.choice(kinds)()) for j in range(rng.randint(2, 6))]
    columns.insert(rng.randint(0, len(columns)), ("y", [j % 2 for j in range(rows)]))
    return pd.DataFrame(dict(columns))


def random_form(rng, table):
    gap, point, pad = rng.choice(["", "?", "n/a", "NaN"]), rng.choice(".,"), rng.choice(["", " "])
    date = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])

    def spelled(value):
        if pd.isna(value):
            return gap
        if isinstance(value, bool):
            return rng.choice([("no", "yes"), ("NO", "Yes"), ("FALSE", "true")])[value]
        if isinstance(value, pd.Timestamp):
            return value.strftime(date)
        return str(value).replace(".", point) if isinstance(value, float) else str(value)

    rows = [list(table), *([spelled(v) + pad for v in row] for row in table.itertuples(False))]
    if rng.random() < 0.3:
        rows = [[str(number or ""), *row] for number, row in enumerate(rows)]
    if rng.random() < 0.3:
        rows = [[*row, ""] for row in rows]
    for _ in range(rng.choice([0, 0, 3])):
        rows.insert(rng.randint(0, len(rows)), rng.choice([[], [""] * len(rows[-1])]))
    if rng.random() < 0.3:
        rows.insert(0, ["Study 7"])
    if rng.random() < 0.1:
        content = io.BytesIO()
        pd.DataFrame(map(dict, map(enumerate, rows))).to_excel(content, header=False, index=False)
        return content.getvalue()
    text, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t|"), quoting=quoting).writerows(rows)
    text = text.getvalue().replace("\r\n", rng.choice(["\n", "\r\n", "\r"]))
    text = text.rstrip("\r\n") if rng.random() < 0.3 else text
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content


def test_random_tables_in_random_forms(tmp_path, monkeypatch):
    for seed in range(200):
        rng = random.Random(seed)
        table = random_table(rng)
        monkeypatch.setattr(reader_layout, "_BLOCK", rng.choice([1, 100, 10_000]))
        (tmp_path / "table").write_bytes(random_form(rng, table))
        found = fs.read_table(tmp_path / "table", "y")
        pd.testing.assert_frame_equal(found, table, obj=f"seed {seed}")


@pytest.mark.parametrize("block", [1, 50, 10_000])
@pytest.mark.parametrize("fault", ["1,x\n1,x,0,0\n", '"1,x",0\n', '1,"x,0\n', "oops,x,0\n"])
def test_a_fault_is_found_on_its_line_in_any_block(tmp_path, monkeypatch, block, fault):
    monkeypatch.setattr(reader_layout, "_BLOCK", block)
    sound = '1,"x",0\n' * 30
    (tmp_path / "table").write_text("a,b,y\n" + sound + '2,"x\ny",1\n,,\n' + sound + fault + sound)
    with pytest.raises(fs.Error, match="Line 65 "):
        fs.read_table(tmp_path / "table", "y")

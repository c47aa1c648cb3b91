"""Input past a stated limit is refused in a child process whose memory and CPU time are capped."""

import gzip
import io
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsconstraints as fs
from fsconstraints.dsl import limits

capped = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({gib} * 2**30, {gib} * 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from pathlib import Path
import fsconstraints as fs
path = Path(sys.argv[1])
try:
    {action}
except fs.Error as error:
    print(error)
"""
BIND = (
    "from dsl_support import Table, bound; "
    "bound(path, Table(['a' * 70 + '!', *(f'x{j}' for j in range(20_000))]))"
)


def refusal(action, path, gib=1):
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-c", CHILD.format(action=action, gib=gib), path]
    done = subprocess.run(
        command,
        cwd=Path(__file__).parents[1] / "support",
        env=os.environ | threads,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


RULES = {
    "over 2,000,000 bytes": lambda: "x1\n" * limits.TEXT,
    "nested more than 50": lambda: "not " * 50_000 + "x1",
    "at most 40 on either side": lambda: f"x1 < {'9' * 10**6}\nx1 < 1e999999999",
    "more than 200 digits": lambda: "x1" + " * 1e39" * 10_000 + " < 1",
    "more than 1,000,000 parts": lambda: "for g in [x1, x2]: " * 45 + "any(g)",
    "more than 20,000,000 members": lambda: "".join(f"any(features - x{j})\n" for j in range(9999)),
    "more than 2 seconds": lambda: "forbid /^(a|aa)+$/\n" * 100,
    "multiply to over 100,000": lambda: "forbid /((a{9999}){9999}){9999}/",
}


@capped
@pytest.mark.parametrize("message", RULES)
def test_rules_past_a_limit(tmp_path, message):
    (tmp_path / "r.fsc").write_text(RULES[message]())
    assert message in refusal(BIND, tmp_path / "r.fsc", gib=3 if "members" in message else 1)


def workbook(**cells):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for place, value in {"A1": "a", "B1": "y", "A2": 1, "B2": 0, **cells}.items():
        book.active[place].number_format = "0"
        book.active[place] = value
    book.save(content)
    return content.getvalue()


def padded_workbook():
    """Its directory claims a part of 3 GiB."""
    content = bytearray(workbook())
    size = content.index(b"PK\x01\x02") + 24
    content[size : size + 4] = (3 * 2**30).to_bytes(4, "little")
    return content


def long_parquet():
    """Only the footer is made long: copies of one group of a million rows."""
    one, content = io.BytesIO(), io.BytesIO()
    pq.write_table(pa.table({"y": pa.nulls(10**6, pa.int8())}), one)
    footer, group = pq.read_metadata(one), pq.read_metadata(one)
    for _ in range(2000):
        footer.append_row_groups(group)
    footer.write_metadata_file(content)
    return content.getvalue()


TABLES = {
    "gzip": (lambda: gzip.compress(b"0,0\n" * 2**20) * 1024, "unpacks to more than 2 GiB"),
    "xlsx": (padded_workbook, "unpacks to more than 2 GiB"),
    "sparse xlsx": (lambda: workbook(XFD1048576=1), "spans over 50,000,000 cells"),
    "parquet": (long_parquet, "over 2,000,000,000 cells"),
    "columns": (lambda: (b"a," * 2_000_000 + b"y\n") * 2, "the limit is 200,000"),
}


@capped
@pytest.mark.parametrize("kind", TABLES)
def test_tables_past_a_limit(tmp_path, kind):
    make, message = TABLES[kind]
    (tmp_path / "table").write_bytes(make())
    assert message in refusal("fs.read_table(path, 'y')", tmp_path / "table")


@capped
def test_a_result_past_its_limit(tmp_path):
    with (tmp_path / "r.json").open("wb") as file:
        file.truncate(2**32)
    assert "over 128 MiB" in refusal("fs.load_result(path)", tmp_path / "r.json")


def test_what_is_only_large_on_paper_is_read(tmp_path):
    (tmp_path / "formatted").write_bytes(workbook(XFD1048576=None))
    assert fs.read_table(tmp_path / "formatted").shape == (1, 2)
    (tmp_path / "packed").write_bytes(gzip.compress(b"a,y\n" + b"0,0\n" * 50_000))
    assert fs.read_table(tmp_path / "packed").shape == (50_000, 2)


@pytest.mark.parametrize(
    "rules", ["open('made', 'w')", "eval(\"open('made', 'w')\")", "__import__('os').mkdir('made')"]
)
def test_rules_run_no_code(tmp_path, monkeypatch, rules):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(fs.Error):
        fs.Problem.from_scores({"a": 1}, rules=rules)
    assert not list(tmp_path.iterdir())

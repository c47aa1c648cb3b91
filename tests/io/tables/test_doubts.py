"""Rows that are no data, and cells that could be read in two ways."""

import csv

import numpy as np
import pandas as pd
import pytest

from fsconstraints import Error, read_table
from fsconstraints.cli.app import run
from fsconstraints.data.attributes import attribute_values
from fsconstraints.io.tables import layout as reader_layout
from fsconstraints.io.tables.cells import Spelling
from fsconstraints.io.tables.dates import first_year
from fsconstraints.io.tables.reader import read_data
from fsconstraints.io.tables.table import ReadOptions


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, target=None, **options):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table("t.csv", target, **options)

    return read


HEADER = "shop,a,b,y\n"
NORTH, SOUTH = "p,1.5,20,1\nq,2,31,0\nr,4,12,1\n", "s,3,44,0\nt,7.5,15,1\nu,6,27,1\n"
TOTALS = {
    "before a note": f"{NORTH}{SOUTH}Total,24,149,4\nSource: survey,,,\n",
    "before short notes": f"{NORTH}{SOUTH}TOTAL:,24,149,4\n\n* rounded\nSource: survey, 2020\n",
    "first": f"Total,24,149,4\n{NORTH}{SOUTH}",
    "subtotals": f"{NORTH}Total,7.5,63,2\n{SOUTH}Total,16.5,86,2\nGrand total,24,149,4\n",
    "named subtotals": f"{NORTH}North total,7.5,63,2\n{SOUTH}Total South,16.5,86,2\n",
    "subtotals above": f"Summe,7.5,63,2\n{NORTH}Summe,16.5,86,2\n{SOUTH}",
    "mean and sum": f"{NORTH}{SOUTH}Sum,24,149,4\nAverage,4,24.83,0.67\n",
    "of more rows": f"{NORTH}Total,240,1490,40\n{SOUTH}",
    "in any language": f"{NORTH}Yhteensä,24,149,4\n{SOUTH}",
    "without a label": f",24,149,4\n{NORTH}{SOUTH}",
    "with a mean": f"{NORTH}{SOUTH}Total 2023,24,24.8,0.667\n",
    "overall": f"{NORTH}{SOUTH}Overall,4,24.8,0.667\n",
    "rounded": f"{NORTH}{SOUTH}Country,24.1,149.2,4\n",
    "with a gap": f"{NORTH}{SOUTH}Median,3.5,23.5,\n",
    "with other statistics": f"{NORTH}{SOUTH}Mean,4,24.83,0.67\nSD,2.3,11.7,0.52\nMax,7.5,44,1\n",
}


@pytest.mark.parametrize("form", TOTALS)
def test_totals_are_left_out_wherever_they_stand(read, form, caplog):
    pd.testing.assert_frame_equal(read(HEADER + TOTALS[form], "y"), read(HEADER + NORTH + SOUTH))
    assert "left out" in caplog.text
    saved, _ = read_data("t.csv", ReadOptions("y"))
    assert saved.cells(["shop"]).shop.tolist() == list("pqrstu")


def test_a_total_among_numbers_is_left_out_of_the_written_table(read):
    assert read("a,y\n1,5\n2,6\nSubtotal,11\n3,7\n4,1\n").a.tolist() == [1, 2, 3, 4]
    assert read_data("t.csv", ReadOptions("y"))[0].cells(["y"]).y.tolist() == list("5671")


@pytest.mark.parametrize("name", ["Total", "Total Recall", "average", "Sum 41", "all"])
def test_a_row_that_is_only_called_so_stays(read, name, caplog):
    assert len(read(f"{HEADER}{NORTH}{name},5,33,0\n{SOUTH}")) == 7
    assert len(read(f"{HEADER}{NORTH}{SOUTH}Average,5,33,0\n")) == 7
    assert not caplog.text


def test_random_rows_are_never_taken_for_totals_or_their_header_for_data(read):
    rng = np.random.default_rng(0)
    for _ in range(60):
        table = pd.DataFrame(rng.integers(rng.choice([-3, 0]), 4, (40, rng.integers(2, 5))))
        table.insert(0, "grade", rng.choice(["good", "average", "total loss", "all"], 40))
        assert len(read(table.to_csv(index=False))) == 40


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("5.2,3.4,1.5,a\n4.9,3.0,1.4,b\n6.1,2.8,4.7,a\n5.8,2.7,5.1,b\n", None),
        ("5.2,3.4,1.5,a\n4.9,3.0,1.4,b\n6.1,2.8,4.7,c\n5.8,2.7,5.1,d\n", "a"),
        ("5.2,3.4,1.5,b\n4.9,3.0,1.4,a\n6.1,2.8,4.7,c\n5.8,2.7,5.1,d\n", "a"),
        ("1;0;1\n0;0;1\n1;1;0\n0;1;1\n", "y"),
        ("Ann,2024-01-31,?\nBo,2024-02-01,3\nCy,2024-03-01,4\nDi,2024-03-02,5\n", None),
        ("5%,yes,a\n7%,no,b\n9%,yes,c\n1%,no,d\n", None),
        ("p,x,s\ne,x,y\np,b,s\ne,x,s\n", None),
    ],
)
def test_a_table_without_a_header(read, text, target):
    with pytest.raises(Error, match="--no-header"):
        read(text, target)
    table = read(text, "x2", header=False)
    assert len(table) == 4 and list(table)[:3] == ["x0", "x1", "x2"]
    assert run(["check", "t.csv", "--target", "x1", "--no-header", "--size", "1"]) == 0


@pytest.mark.parametrize("names", ["0,1,2,kind", "850,852,854,kind", "2021,2019,2020,kind"])
def test_numbers_can_be_names(read, names):
    rows = "".join(f"{i}.5,2.{i}5,3.5,{'ab'[i % 2]}\n" for i in range(12))
    assert list(read(f"{names}\n{rows}")) == names.split(",")
    assert list(read(f"1.5,2.1,3,a\n{rows}", header=True)) == ["1.5", "2.1", "3", "a"]


def test_attributes_without_a_header(read):
    read("a,1\nb,2\nc,3\n", header=False)
    with pytest.raises(Error, match="Add a header"):
        attribute_values("t.csv", list("abc"))


@pytest.mark.parametrize("mark", ["NA", '"NA"', "n.a.", ".", "-"])
def test_a_missing_label_is_no_class(read, mark):
    text = f"a,y\n1,good\n2,bad\n3,{mark}\n4,good\n"
    assert read(text, "y").y.isna().tolist() == [False, False, True, False]
    assert read(text, "y", categorical="y").y.nunique() == 3


@pytest.mark.parametrize("labels", ["+ - +", "EU NA AS", "None Mild Severe", "+ - +/-"])
def test_a_class_that_resembles_a_gap_stays(read, labels):
    text = "a,y\n" + "".join(f"1,{label}\n" for label in labels.split())
    assert read(text, "y").y.tolist() == labels.split()


@pytest.mark.parametrize(
    ("dates", "years"),
    [
        ("5/23/76|1/15/77|7/16/68", [1976, 1977, 1968]),
        ("23-May-76|15-Jan-45|16-Jul-03", [1976, 1945, 2003]),
        ("23.05.76|15.01.99|16.07.68", [1976, 1999, 1968]),
        ("05-23-76 10:30|01-15-77 11:00|07-16-68 09:15", [1976, 1977, 1968]),
        ("23MAY76|15JAN1977|16 May 68", [1976, 1977, 1968]),
        ("5/23/1912|1/15/09|7/16/1921", [1912, 1909, 1921]),
    ],
)
def test_two_digit_years(read, dates, years, caplog):
    table = read("born,y\n" + "".join(f"{date},1\n" for date in dates.split("|")))
    assert table.born.dt.year.tolist() == years
    assert f"{min(years)} to {max(years)}" in caplog.text


@pytest.mark.parametrize("years", [range(1921, 2015, 3), range(2019, 2031), range(1935, 1960)])
def test_years_lie_together(years):
    start = first_year({year % 100 for year in years}, (), 2026)
    assert start <= min(years) and max(years) < start + 100


def test_a_model_remembers_the_century(read):
    read("born,y\n5/23/26,1\n1/15/55,0\n7/16/68,1\n")
    earlier = Spelling.of(read_data("t.csv", ReadOptions())[0].spelling.to_dict())
    read("born,y\n5/23/26,1\n")
    assert read_data("t.csv", ReadOptions(earlier=earlier))[0].frame.born[0].year == 1926


def test_the_rest_of_the_file_settles_dates_and_numbers(read, caplog):
    assert read("a,b\n01/02/2024,25/02/2024\n03/04/2024,01/05/2024\n").a[0].month == 2
    late = read("a;b\n" + "1.234;1\n" * 70 + "2.500;0,5\n")
    assert late.a.unique().tolist() == [1234, 2500] and not caplog.text
    assert read("a;b\n1.234;1\n950;2\n").a[0] == 1.234 and "--decimal" in caplog.text
    assert read("code,y\n20-45-77,1\n01-02-03,0\n11-10-09,1\n").code[1] == "01-02-03"


def test_percent_signs_on_only_some_numbers_are_refused(read):
    with pytest.raises(Error, match=r"Line 3 has '7'.*'5%'"):
        read("a,y\n5%,0\n7,1\n9%,0\n")
    assert read("a,y\n5%,0\n0,1\n").a.tolist() == [0.05, 0]


@pytest.mark.parametrize("start", [2**53, 10**22])
def test_long_integers_stay_apart(read, start):
    table = read(f"id,y\n{start},0\n{start + 1},1\n,0\n")
    assert [int(value) for value in table.id.dropna()] == [start, start + 1]


def test_leading_zeros_lose_no_digits(read):
    assert read("a,y\n0.000000000000000000123,0\n1,1\n").a[0] == 1.23e-19
    assert read("a;y\n0,000000000000000000123;0\n1,5;1\n").a[0] == 1.23e-19


@pytest.mark.parametrize("rows_before", [0, 80])
def test_a_long_cell(read, rows_before, monkeypatch):
    cell, limit = 'say "hi",\n' * 20_000 + "end", csv.field_size_limit()
    text = "a,y\n" + "x,0\n" * rows_before + '"' + cell.replace('"', '""') + '",1\nz,0\n'
    assert read(text, "y").a[rows_before] == cell
    assert csv.field_size_limit() == limit
    monkeypatch.setattr(reader_layout, "MAX_CELL_LENGTH", 1000)
    with pytest.raises(Error, match="over 1,000 characters"):
        read(text, "y")


def test_names_that_add_up_by_chance_stay(read):
    rng = np.random.default_rng(0)
    names = [f"Total Care {i}" if i % 3 == 2 else f"Soap {i}" for i in range(300)]
    assert len(read(pd.DataFrame({"name": names, "y": rng.integers(0, 4, 300)}).to_csv())) == 300
    assert len(read("pool,heads,y\n" + "sum,,0.5\nmax,2,0.7\nfirst,4,0.9\n" * 9)) == 27


def test_a_code_that_becomes_a_number_is_pointed_out(read, caplog):
    assert read("padded,month\n00202,01\n12000,12\n").padded[0] == 202
    assert read("code,y\n007,1\n7,0\n", categorical="code").code.nunique() == 2
    assert not caplog.text
    assert read("code,y\n007,1\n7,0\n").code[0] == 7 and "--categorical" in caplog.text


def test_a_model_stored_without_centuries_reads_years_as_in_its_training(read):
    earlier = Spelling.of({"decimal": None, "day_first": False, "missing": []})
    read("born,y\n5/23/68,1\n")
    assert read_data("t.csv", ReadOptions(earlier=earlier))[0].frame.born[0].year == 2068


def test_a_last_row_of_small_signed_numbers_is_no_total(read):
    assert len(read("a,y\n1,u\n-1,v\n1,u\n1,v\n-1,u\n1,v\n")) == 6


NUMBERS = pd.DataFrame(np.random.default_rng(0).integers(100, 999, (30, 4)), columns=list("abcy"))


@pytest.mark.parametrize("rows", [[29], [0], [3, 9, 14], range(0, 30, 2), range(10, 30)])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_category_called_total_stays_though_its_rows_have_gaps(read, rows, place, caplog):
    table = NUMBERS.assign(b=NUMBERS.b.mask(is_total := NUMBERS.index.isin(rows)))
    table.insert(place, "loss", np.where(is_total, "Total", "Partial"))
    assert read(table.to_csv(index=False)).loss.equals(table.loss) and not caplog.text


def test_one_small_sum_or_a_constant_is_no_evidence(read):
    assert len(read("feature,cost\nmean,1\nstd,1\nmin,1\nmax,1\nmedian,1\n")) == 5
    assert len(read("feature,cost\nhdl,5\nldl,5\ntotal cholesterol,10\nage,1\n")) == 4
    assert len(read("feature,cost\ntotal,3\nhdl,2\nldl,4\nage,0\n")) == 4


@pytest.mark.parametrize("label", ["Total", "United States", None])
@pytest.mark.parametrize("format", ["csv", "parquet", "stata"])
@pytest.mark.parametrize("sums", ["a", "ab"])
def test_a_last_row_of_sums_and_rates(tmp_path, label, format, sums, caplog):
    pytest.importorskip("pyarrow")
    table = NUMBERS.assign(state=[f"s{i}" for i in range(30)])
    last = dict.fromkeys(NUMBERS, 500) | NUMBERS[list(sums)].sum().to_dict() | {"state": label}
    whole = pd.concat([table, pd.DataFrame([last])], ignore_index=True)
    options = {"write_index" if format == "stata" else "index": False}
    getattr(whole, f"to_{format}")(tmp_path / "t", **options)
    assert read_table(tmp_path / "t").a.tolist() == table.a.tolist() and "left out" in caplog.text


def test_subtotals_of_two_levels_after_other_text(read):
    rows = []
    for region in range(3):
        for town in range(2):
            part = NUMBERS[10 * region + 5 * town :][:5]
            rows += [["u", "v", f"r{region}", f"t{town}", *row] for row in part.to_numpy()]
            rows.append(["", "", f"r{region}", "Total", *part.sum()])
        rows.append(["", "", f"r{region} total", "", *NUMBERS[10 * region :][:10].sum()])
    rows.append(["", "", "Grand total", "", *NUMBERS.sum()])
    text = pd.DataFrame(rows, columns=list("pqrtabcy")).to_csv(index=False)
    assert read(text).a.tolist() == NUMBERS.a.tolist()


def test_codes_that_differ_in_a_last_zero_are_pointed_out(read, caplog):
    read("price,dose\n2.50,1.5\n2.75,1.25\n3.10,2.20\n")
    assert not caplog.text
    read("icd,y\n" + "250.10,1\n401.9,0\n" * 40 + "250.1,0\n")
    assert "'250.10' in the column 'icd'" in caplog.text and "--categorical" in caplog.text


def test_numbers_in_order_are_names_beside_other_signs_of_a_header(read):
    rows = "".join(f"s{i},{a},{b},{c},{'ab'[i % 2]}\n" for i, a, b, c, _ in NUMBERS.itertuples())
    assert read("sample,450,550,650,label\n" + rows).shape == (30, 5)
    assert read("1,2,3,4,5,6\n" + "3,1,4,1,5,2\n2,5,3,5,4,4\n" * 9, "6").shape == (18, 6)
    assert read("1,2,3\n" + "3,1,4\n2,5,3\n" * 9, "3").shape == (18, 3)

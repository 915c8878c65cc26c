import datetime as dt
import io
import random

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.tabular import table_reader, table_writer
from core.tabular.table_reader import BadTable, Column

COLUMNS = [Column("id", ["账号", "Account ID"], required=True, is_id=True), Column("name", ["昵称"])]
EXPECTED = [{"id": "007", "name": "张三的账号", "城市": "北京"}, {"id": "12", "name": "李四, 第二", "城市": ""}]


def cells(content, **options):
    return [row.cells for row in table_reader.read(content, COLUMNS, **options)]


def workbook(*rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_table_reads_the_same_however_it_was_saved(encoding, separator, ending):
    lines = ["一月名单, 第一版", "", " ACCOUNT_ID |昵称|城市", "007|张三的账号|北京", "||", '12|"李四, 第二"']

    assert cells(ending.join(lines).replace("|", separator).encode(encoding)) == EXPECTED


def test_a_workbook_keeps_its_row_numbers_and_warns_of_numeric_ids():
    rows = [[], [None, "名单"], [None, "账号", "name"], [None, 12, dt.date(2026, 1, 2)], [], [None, "007", 0.1 + 0.2]]
    table = table_reader.read(workbook(*rows), COLUMNS)

    assert [(row.number, row["id"], row["name"]) for row in table] == [(4, "12", "2026-01-02"), (6, "007", "0.3")]
    assert "row 4" in str(table.warnings[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(["id"], [7234567890123456789]), "Row 2.*lost digits"),
        ("id,name\n1,a\n7.23457E+18,b", "Row 3.*lost digits"),
        ("id,name\n1,a,b", "Row 2 has more cells"),
        ('id,name\n1,"a\n2,b\n', "Row 2 opens a quote"),
        ("id,ID\n1,2", "Two columns"),
        ("who,name\n1,2", "needs these columns: id / 账号"),
        (b"", "empty"),
        (workbook(), "empty"),
        (b"PK\x03\x04 cut off", "can't be opened"),
        (bytes(range(256)) * 4, "neither text nor"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_a_table_that_cannot_be_trusted_is_refused_with_the_cause(content, cause):
    with pytest.raises(BadTable, match=cause):
        cells(content)


def test_a_stray_cell_far_away_is_refused_before_it_fills_the_memory():
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD9000"] = "id", "x"
    book.save(content)

    with pytest.raises(BadTable, match="XFD9000"):
        cells(content.getvalue())


def test_a_lenient_table_yields_the_bad_row_with_its_fault():
    assert [bool(row.fault) for row in table_reader.read("id\n1.2E+18\n5", COLUMNS, lenient=True)] == [True, False]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("'=+-@ \t\n\x1b\",;_x0041早", max_size=8).map(str.strip), min_size=1, max_size=20))
def test_what_is_written_reads_back_the_same_and_is_never_a_formula(values):
    like_escapes = ["_x0041_", "_x0041_x0042_", "_x0041\x1bb", "\ufdd0_x0041_x0042\x1b_x0043_"]
    rows = [["007", value] for value in [*values, *like_escapes, "<r>a</r>", "=1+1", "'=1"]]
    as_csv, as_xlsx = b"".join(table_writer.csv_chunks(["id", "name"], rows)), table_writer.xlsx(["id", "name"], rows)

    for content in (as_csv, as_xlsx):
        assert [list(row.values()) for row in cells(content)] == rows
    assert b",=" not in as_csv.splitlines()[-2]
    assert "f" not in {cell.data_type for row in openpyxl.load_workbook(io.BytesIO(as_xlsx)).active for cell in row}


def test_an_id_that_pandas_wrote_with_a_point_is_the_whole_number():
    assert cells("id,name\n10001.0,10002.0\n2.0,a") == [{"id": "10001", "name": "10002.0"}, {"id": "2.0", "name": "a"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id\n1" + "," * table_reader.LONGEST_LINE, "Line 2: It is longer than"),
        ("id\n" + "x" * 200_000, "Row 2 has a cell of over 131072"),
        ("id" + "\n" * 200, "more than 500000 rows"),
    ],
    ids=["line", "cell", "empty rows"],
)
def test_what_is_too_long_is_refused_before_it_is_split(text, cause, monkeypatch):
    monkeypatch.setattr(table_reader, "MAX_LINES", 100)

    with pytest.raises(BadTable, match=cause):
        cells(text)


def test_a_workbook_whose_directory_points_outside_it_is_refused():
    content = workbook(["id"], ["a"])

    with pytest.raises(BadTable, match="can't be opened"):
        cells(content[:-6] + b"\xff\xff\xff\x00" + content[-2:])


def test_a_damaged_file_is_read_or_refused_and_never_crashes():
    chance, outcomes = random.Random(1), set()
    for good in [workbook(["id", "name"], ["a", 1]), 'id,name\r\n007,"张三"\r\n'.encode("gbk")] * 150:
        content = bytearray(good)
        content[chance.randrange(len(good))] = chance.choice(b'\0\xff\x80",\n')
        try:
            outcomes.add(type(cells(bytes(content))))
        except BadTable:
            outcomes.add(BadTable)

    assert outcomes == {list, BadTable}

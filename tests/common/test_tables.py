import gzip
from pathlib import Path

import pytest

from synapse.errors import InputError
from synapse_common.tables import json_lines, number_column, open_bytes, read_table

KNOWN = ["id", "true_label", "weight"]
CLEAN = 'id,true_label,weight\n007,"café, 猫",0.5\nNA,null,\n'
ROWS = [
    {"id": "007", "true_label": "café, 猫", "weight": "0.5"},
    {"id": "NA", "true_label": "null", "weight": None},
]


def saved(content):
    Path("table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path("table.csv")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(",\n"),
        gzip.compress(CLEAN.encode(), mtime=0),
        "sep=;\nid;true_label;weight\n007;café, 猫;0.5\nNA;null;\n",
        "ID\tTrue Label \tWeight\n007\tcafé, 猫\t0.5\nNA\tnull\t\n",
        "id| true_label| weight\n007| café, 猫| 0.5\nNA| null|\n",
        'id true_label weight\n007 "café, 猫"  0.5\nNA null\n',
        'id, true_label, weight,\n007, "café, 猫", 0.5,\n\n  \nNA, null,,\n,,,\n',
        'Weight and id for the 5" study\nid,12\n\n' + CLEAN,
        ',id,true_label,weight\n0,007,"café, 猫",0.5\n1,NA,null,\n',
        CLEAN + "id,true_label,weight\n",
    ],
)
def test_tables_as_people_save_them(content):
    assert read_table(saved(content), KNOWN).to_dicts() == ROWS


def test_one_column_keeps_its_commas_and_other_columns_their_names():
    assert read_table(saved("id\na, b\n"), KNOWN).to_dicts() == [{"id": "a, b"}]
    assert read_table(saved("ID,Right AUX\n"), KNOWN).columns == ["id", "Right AUX"]


def test_line_numbers_count_titles_gaps_and_line_breaks_in_cells():
    table = read_table(saved('Title\nid,weight\n"a\nb",1\n\nc,2\n'), KNOWN, "line")
    assert table["line"].to_list() == [3, 6]


def test_a_long_table_loses_no_row_between_batches():
    table = read_table(saved("id,weight\n" + "a,1\n" * 100_001), KNOWN, "line")
    assert table["line"].to_list() == list(range(2, 100_003))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n", "no header row with any of: id, true_label, weight"),
        ("id,ID\n", "two columns named id"),
        ("id,weight\na,1\nb,0,5\n", "line 3: 3 cells under 2 column names"),
        ('id,weight\n"a,1\nb,2\n', "line 2: a cell does not end"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("id\ncafé\n".encode("cp1252"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "truncated or damaged gzip"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-8] + bytes(8), "truncated or damaged gzip"),
    ],
)
def test_an_unreadable_table_names_the_cause(content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_table(saved(content), KNOWN)


def weights(*cells):
    table = read_table(saved("\n".join(["weight", *cells])), KNOWN, "line")
    return number_column(table, "weight", "table.csv").to_list()


def test_numbers_with_decimal_commas():
    assert weights("0,5", "2,828", "1e1", "-2.5") == [0.5, 2.828, 10, -2.5]


@pytest.mark.parametrize("cell", ["heavy", "NaN", "inf", "#DIV/0!", "1,234.5", "1,234"])
def test_a_bad_or_ambiguous_number_names_its_line(cell):
    with pytest.raises(InputError, match=f"line 3: weight is '{cell}'"):
        weights("1", cell)


def read_json_lines(path):
    with open_bytes(path) as stream:
        yield from json_lines(stream, path)


def test_json_lines():
    path = saved('\ufeff{"a": 1}\r\n\r\n{"a": "x\u2028y"}')
    assert list(read_json_lines(path)) == [(1, {"a": 1}), (3, {"a": "x\u2028y"})]


@pytest.mark.parametrize("line", ['{"a": ', "[1]", "[" * 5000])
def test_a_bad_json_line_is_named(line):
    with pytest.raises(InputError, match="line 2: not"):
        list(read_json_lines(saved("{}\n" + line)))

"""Sniffing and parsing, without Spark."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.pipeline.config.settings import InputSettings
from kmeans_spark.pipeline.input.csv import records as records_module
from kmeans_spark.pipeline.input.csv.layout import Layout, sniff
from kmeans_spark.pipeline.input.csv.records import parse

CLEAN = "id,name,x,y\n01,Ann Lee,1.5,7\n02,Bo,2.5,8\n03,Cy,3.5,9\n"
ROWS = [("01", "Ann Lee", "1.5", "7"), ("02", "Bo", "2.5", "8"), ("03", "Cy", "3.5", "9")]


def rows_of(texts, layout):
    rows, flaws = [], []
    for records in parse(texts, layout, layout.skip):
        rows += zip(*(column.to_pylist() for column in records.columns), strict=True)
        flaws += records.flaws.to_pylist()
    return rows, flaws


def read(text, **options):
    layout = sniff(text, InputSettings(**options))
    return layout.names, *rows_of([text], layout)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",Bo,", ', "Bo",'),
        CLEAN.replace(",", "\t").replace("Bo\t", "Bo\t\t"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        "Sales, 2024\nMade by the shop\n\n" + CLEAN,
        "Sales,,,\n,,,\n" + CLEAN,
        "Sales,,,\nRows:,3,,\n" + CLEAN,
        "Who,,Values,\n" + CLEAN,
        "Who,Who,Values,Values\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# exported today\n" + CLEAN,
        CLEAN.replace("02", "\n   \n,,,\n02") + ",,,\n\n",
        CLEAN.replace("03", "\ufeffid,name,x,y\n03"),
        CLEAN.replace(",8\n", ",8,\n"),
        'id  name   x  y\n 01 "Ann Lee" 1.5 7\n 02 Bo    2.5 8 \n 03 Cy    3.5 9\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(text) == (("id", "name", "x", "y"), ROWS, [None] * 3)


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("1,2\n1.5,1.8\n5,8\n", ("_c0", "_c1"), ("1", "2")),
        ("1,5;2,5\n4,1;5,1\n", ("_c0", "_c1"), ("1,5", "2,5")),
        ("5.1,3.5,setosa\n4.9,3,setosa\n", ("_c0", "_c1", "_c2"), ("5.1", "3.5", "setosa")),
        ("NA,?,3\n4,5,6\n7,8,9\n", ("_c0", "_c1", "_c2"), ("NA", "?", "3")),
        ("Points\n\n1 2 3\n4 5 7\n", ("_c0", "_c1", "_c2"), ("1", "2", "3")),
        ("# x y\n1.0 2.0\n3.0 4.0\n", ("x", "y"), ("1.0", "2.0")),
        ("land,2019,2020\nFI,1.5,2\nSE,3,4\n", ("land", "2019", "2020"), ("FI", "1.5", "2")),
        ("0,1\n0.5,2.5\n1.5,3.5\n", ("0", "1"), ("0.5", "2.5")),
        (",x\n0,5.5\n1,6.5\n", ("_c0", "x"), ("0", "5.5")),
        ('"x" "y"\n"1" 5.5 3\n"2" 6.5 4\n', ("_c0", "x", "y"), ("1", "5.5", "3")),
        (",n,text\n0,1,Bad.\n1,5,Good.\n2,4,Fine.\n", ("_c0", "n", "text"), ("0", "1", "Bad.")),
        (",n,text\n0,1,Bad.\n7,5,Good.\n9,4,Fine.\n", ("_c0", "n", "text"), ("0", "1", "Bad.")),
        (",0\n0,5\n1,6\n", ("_c0", "0"), ("0", "5")),
        ("0,1,2\n50,70,30\n51,75,90\n", ("0", "1", "2"), ("50", "70", "30")),
        ("# made today, by us\nx,y\n1,2\n", ("x", "y"), ("1", "2")),
        ("# a long remark, as a title\nx y\n1 2\n", ("x", "y"), ("1", "2")),
        ("#,name,x\n1,Ann,2.5\n2,Bo,3.5\n", ("#", "name", "x"), ("1", "Ann", "2.5")),
        ('x,t\n1,"a \\"b\\" \\\\c"\n', ("x", "t"), ("1", 'a "b" \\c')),
        ('t\tx\n"Best" shop\t1\n', ("t", "x"), ('"Best" shop', "1")),
        ("x,t\n1,a\0b\n2\n", ("x", "t"), ("1", "a\0b")),
        ("x,X,x_2\n1,2,4\n", ("x", "X_3", "x_2"), ("1", "2", "4")),
        ('"Income\n(k$)",y\n1,2\n', ("Income (k$)", "y"), ("1", "2")),
        ("Report,2024\nSource:,shop\nx,y\n1,2\n3,4\n5,7\n", ("x", "y"), ("1", "2")),
        ("x\n1.5\n2.5\n", ("x",), ("1.5",)),
        ("name\nAnn Lee\nBo Di\n", ("name",), ("Ann Lee",)),
        ("x,t\n" + "1,a;b\n2,c;d\n" * 20, ("x", "t"), ("1", "a;b")),
        ("x,y,note\n" + "1,2\n4,5,a b\n" * 9, ("x", "y", "note"), ("1", "2", None)),
        ('x,t\n1,"a \\"b\\", c"\n', ("x", "t"), ("1", 'a "b", c')),
        ('x,t\n1,"C:\\a\\"\n2,5" pipe\n', ("x", "t"), ("1", "C:\\a\\")),
    ],
)
def test_the_header_and_the_first_row_are_told_apart(text, names, first):
    found, rows, flaws = read(text)
    assert (found, rows[0]) == (names, first)
    assert not any(flaws)


def test_flags_override_what_would_be_sniffed():
    assert read("1,2\n3,4\n", header=True)[:2] == (("1", "2"), [("3", "4")])
    assert read("a,b\n3,4\n", header=False)[1] == [("a", "b"), ("3", "4")]
    assert read("9,9\na,b\n3,4\n", skip_rows=1)[:2] == (("a", "b"), [("3", "4")])
    assert read("a:b\n3:4\n", separator=":")[0] == ("a", "b")
    assert read("x\n1,5\n2,5\n", separator="none")[1] == [("1,5",), ("2,5",)]
    assert read('t\tx\n"a\t1\n', quote="none")[1] == [('"a', "1")]


@pytest.mark.parametrize(
    ("line", "flaw"),
    [
        ("04,Lee, Di,4.5,1", 'the row does not have 4 cells: "04,Lee,Di,4.5,1"'),
        ("04,4.5,1", 'the row does not have 4 cells: "04,4.5,1"'),
    ],
)
def test_a_row_that_does_not_fit_is_kept_with_its_text(line, flaw):
    _, rows, flaws = read(f"{CLEAN}{line}\n")
    assert rows[:3] == ROWS
    assert flaws == [None, None, None, flaw]


def test_comments_are_neither_a_header_nor_rows():
    text = "# first group\n0.1 0.2\n0.2 0.1\n# second group\n9.0 9.1\n#old\n# 5 5\n9.1 9.0\n"
    rows = [("0.1", "0.2"), ("0.2", "0.1"), ("9.0", "9.1"), ("9.1", "9.0")]
    assert read(text) == (("_c0", "_c1"), rows, [None] * 4)


def test_a_row_may_start_with_a_hash():
    rows = [("#1", "5.5"), ("#ff0000", "6.5"), ("# 2", "7.5"), ("#N/A", "8.5"), ("#a", None)]
    text = "tag,x\n" + "".join(f"{tag},{x or ''}\n" for tag, x in rows)
    assert read(text) == (("tag", "x"), rows, [None] * 5)


def test_stray_quotes_between_spaces_are_characters():
    words = ["sun", '"so', "moon", 'end"', '"', "cod"]
    _, rows, flaws = read("".join(f"{w} {n * n}.1 {n * n}.5\n" for n, w in enumerate(words)))
    assert ([row[0] for row in rows], flaws) == (words, [None] * 6)


def test_a_row_that_equals_a_header_of_numbers_is_kept():
    assert read("0,1,2\n0.5,1.5,2.5\n0,1,2\n7.5,1.5,3.5\n")[1][1] == ("0", "1", "2")
    assert read("0,1,2\n0,1,2\n3,0,1\n", header=True)[1] == [("0", "1", "2"), ("3", "0", "1")]


@pytest.mark.parametrize(
    "text",
    [
        "gene,10,20,30\ng1,0.1,0.2,0.1\ng2,0.2,0.1,0.2\ng3,-0.9,-0.8,-0.9\n",
        "store,1,2,3,4,5,6\nA,10,11,13,10,11,12\nB,12,13,14,11,10,12\nC,3,1,2,9,0,1\n",
        "country,2000,2010,2020\nA,1.1,1.2,1.3\nB,1.2,1.3,1.4\nC,8.1,8.2,8.3\n",
        "country,2000,2015\nA,11,12\nB,12,13\nC,81,82\n",
        "country,2020\nA,1.1\nB,1.2\nC,8.1\n",
        "400.5,401.2,403.9,405.1,409.0\n0.1,0.5,0.2,0.3,0.1\n0.2,0.4,0.2,0.1,0.3\n",
        "id,5,15,60\n1,7,3,4\n2,8,1,9\n3,2,2,5\n",
        "0,1,2\n1,1,0\n0,2,5\n3,0,1\n",
    ],
)
def test_a_first_row_that_could_be_names_or_data_needs_a_flag(text):
    with pytest.raises(InputError, match="--header or --no-header"):
        read(text)
    first, *rest = (tuple(line.split(",")) for line in text.splitlines())
    assert read(text, header=True)[:2] == (first, rest)
    assert read(text, header=False)[1] == [first, *rest]


def test_lines_that_the_parser_loses_stop_the_reader(monkeypatch):
    regular = records_module._regular
    monkeypatch.setattr(
        records_module, "_regular", lambda text, layout: regular(text.partition("\n")[2], layout)
    )
    with pytest.raises(EngineError, match="2 of the 3 lines"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('t\tx\n"so\t1\nmoon\t2\nend"\t3\n', "--quote none or --escape double"),
        ("A,,\nB,1,2\nC,3,4\nD,4,4\n", "--skip-rows 1 or --skip-rows 0"),
        ("A,1\nB,n.d.\nC,3\nD,4\n", "--skip-rows 1"),
        ("x\n1,5\n2,5\n3,1\n", "--separator none"),
        ("x,y\n1,5,2\n7,25,3\n3,1,9\n", "the header has 2 names but the rows have 3 cells"),
        (CLEAN + '04,"Di,1,2\n05,Ed,1,2\n', "a quote is opened and not closed"),
        (CLEAN + '04,"Di,1,2\n05,"Ed",1,2\n', "a quote is opened and not closed"),
    ],
)
def test_an_ambiguous_or_broken_file_names_the_cause(text, remedy):
    with pytest.raises(InputError, match=remedy):
        read(text)


cell = st.text('ab,"\n é', max_size=6).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=8), st.integers(1, 4))
def test_whatever_the_csv_module_writes_is_read_back_in_batches_of_any_size(rows, batch):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    lines = file.getvalue().splitlines(keepends=True)
    texts = ["".join(lines[at : at + batch]) for at in range(0, len(lines), batch)]
    assert rows_of(texts, Layout(",", '"', False, names=("a", "b"))) == (rows, [None] * len(rows))

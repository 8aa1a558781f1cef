import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from datetime import date, datetime, time, timezone

import numpy as np
import openpyxl
import pandas as pd
import pyspark
import pytest

from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.input.files import archives

TABLE = pd.DataFrame({"name": ["a", "b"], "x": [0.5, 1.5]})


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def written(write):
    data = io.BytesIO()
    write(data)
    return data.getvalue()


def npy(array):
    return written(lambda data: np.save(data, array))


def tarred(data):
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Sales"
    rows = [
        ["Sales in 2024"],
        [],
        ["code", "day", "x", "y", "note"],
        [7, date(2024, 1, 31), 1.234, 10, 'a, "b"\nc'],
        [],
        ["012", datetime(2024, 2, 1, 8, 30), 0.1 + 0.7, "n/a"],
        [13, None, "2.5", 30],
    ]
    for row in rows:
        book.active.append(row)
    book.active["A4"].number_format = "000"
    other = book.create_sheet("Other")
    for row in (["p", "q"], ["1,5", 2], ["2,5", 1]):
        other.append(row)
    book.save(tmp_path / "my book.xlsx")
    return tmp_path / "my book.xlsx"


def test_a_workbook_reads_as_the_csv_of_its_first_sheet(spark, read, book):
    cached = spark.sparkContext._jsc.getPersistentRDDs().size()
    reading = read(book)
    assert reading.names == ["code", "day", "x", "y", "note"]
    assert [row[:5] for row in reading.rows] == [
        ("007", "2024-01-31", 1.234, 10, 'a, "b"\nc'),
        ("012", "2024-02-01 08:30:00", 0.1 + 0.7, None, None),
        ("13", None, 2.5, 30, None),
    ]
    assert reading.flaws == [None] * 3
    assert reading.source.notes[0] == "Read the sheet Sales; --sheet names another: Other."
    assert spark.sparkContext._jsc.getPersistentRDDs().size() == cached


@pytest.mark.slow
def test_another_sheet_is_read_by_name(read, book, save):
    assert [row[:2] for row in read(book, sheet="other").rows] == [(1.5, 2), (2.5, 1)]
    with pytest.raises(InputError, match=r"no sheet Nope; .* Sales, Other"):
        read(book, sheet="Nope")
    with pytest.raises(InputError, match=r"--sheet is for \.xlsx"):
        read(save("x\n1\n"), sheet="Sales")


@pytest.mark.parametrize(
    "member",
    [
        {"d/a.csv": "\ufeffname,x\r\na,0.5\r\nb,1.5", "__MACOSX/d/._a.csv": "\0"},
        pytest.param({"a.json": TABLE.to_json(orient="records", indent=1)}, marks=pytest.mark.slow),
        {"a.npy": npy(np.array([("a", 0.5), ("b", 1.5)], [("name", "U1"), ("x", ">f2")]))},
        pytest.param(
            {"a.xlsx": written(lambda to: TABLE.to_excel(to, index=False))}, marks=pytest.mark.slow
        ),
    ],
    ids=["csv", "json", "npy", "xlsx"],
)
def test_a_zip_of_one_table_is_that_table(read, save, member):
    reading = read(save(zipped(member), "table.zip"))
    assert reading.names == ["name", "x"]
    assert [row[:2] for row in reading.rows] == [("a", 0.5), ("b", 1.5)]


def test_a_file_past_the_limit_is_refused_unread(read, save, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNSPLIT_BYTES", 10)
    with pytest.raises(InputError, match=r"a zip archive can be at most .* unzip it"):
        read(save(zipped({"a.csv": "x\n1\n"}), "a.zip"))


def test_matrices_give_numbered_vectors(read, save, tmp_path):
    matrix = np.arange(12, dtype=np.uint8).reshape(4, 3) + 200
    save(npy(np.asfortranarray(matrix[:3])), "in/a.npy")
    save(npy(matrix[3:]), "in/b c.npy")
    reading = read(tmp_path / "in")
    found = sorted(zip(*map(reading.column, ["file", "row", "features"]), strict=True))
    assert [each[:2] for each in found] == [
        ("a.npy", 0),
        ("a.npy", 1),
        ("a.npy", 2),
        ("b c.npy", 0),
    ]
    assert [each[2] for each in found] == matrix.tolist()
    assert reading.features.columns == ["features"]


def test_timestamps_in_nanoseconds_keep_their_values(spark, read, tmp_path):
    times = pd.Series(pd.to_datetime(["2024-03-31 02:30:00.000001", None, "1960-01-01 00:00:00.5"]))
    table = pd.DataFrame({"x": [0.5, 1.5, 2.5], "at": times, "utc": times.dt.tz_localize("UTC")})
    table.assign(fine=times + pd.Timedelta(1, "ns")).to_parquet(tmp_path / "a.parquet")
    spark.conf.set("spark.sql.session.timeZone", "Europe/Oslo")  # where the first never was
    try:
        reading = read(tmp_path / "a.parquet")
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    expected = [datetime(2024, 3, 31, 2, 30, 0, 1), None, datetime(1960, 1, 1, 0, 0, 0, 500_000)]
    assert reading.column("at") == expected
    in_utc = [
        at and at.astimezone(timezone.utc).replace(tzinfo=None) for at in reading.column("utc")
    ]
    assert in_utc == expected
    fine = ["2024-03-31 02:30:00.000001001", None, "1960-01-01 00:00:00.500000001"]
    assert reading.column("fine") == fine
    assert reading.features.numeric == ["x"]


@pytest.mark.parametrize("format", ["parquet", pytest.param("orc", marks=pytest.mark.slow)])
def test_integers_beside_fractions_are_merged_only_if_exact(read, tmp_path, format):
    def write(name, **columns):
        getattr(pd.DataFrame(columns), f"to_{format}")(tmp_path / f"{name}.{format}")

    write("a", x=[1], y=[2.5])
    write("b", x=[0.5], y=np.int32([3]))
    assert sorted(row[:2] for row in read(tmp_path).rows) == [(0.5, 3), (1, 2.5)]
    write("a", x=[2**53 + 1], y=[2.5])
    with pytest.raises(InputError, match=r"x is bigint in a\..* but double in b\..*one type"):
        read(tmp_path)


def test_the_index_and_the_durations_of_pandas_are_no_features(read, tmp_path):
    table = pd.DataFrame({"x": [0.5, 1.5], "shop": [70, 12]})
    table["wait"] = pd.to_timedelta([1, 2], "us").as_unit("ns")
    table.set_index("shop").to_parquet(tmp_path / "a.parquet")
    reading = read(tmp_path / "a.parquet")
    assert (reading.features.numeric, reading.column("shop")) == (["x"], [70, 12])
    assert reading.column("wait") == [1000, 2000]
    assert reading.source.notes == ["wait is read as it is stored: a count of ns."]


REFUSED = {
    "weka.arff": (b"% a\n@relation t\n@attribute a numeric\n@data\n1\n", "Weka ARFF.*loadarff"),
    "old.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1", r"save it as \.xlsx or CSV"),
    "a.ods": (zipped({"META-INF/manifest.xml": "", "content.xml": ""}), "OpenDocument.*save it"),
    "a.feather": (written(TABLE.to_feather), "Feather.*read_feather"),
    "a.dta": (written(TABLE.to_stata), "Stata.*read_stata"),
    "a.bin": (pickle.dumps(TABLE), "pickle"),
    "a.rds": (gzip.compress(b"X\n\0\0\0\3"), "R data.*write.csv"),
    "a.tar.bz2": (bz2.compress(written(tarred)), "tar archive.*unpack"),
    "a.csv.xz": (lzma.compress(b"x\n1\n"), "xz.*unpack"),
    "gzipped.csv": (gzip.compress(b"x\n1\n"), r"end its name in \.gz"),
    "a.pdf": (b"%PDF-1.7\n", "PDF.*export"),
    "two.zip": (zipped({"a.csv": "", "b.csv": ""}), "holds a.csv, b.csv; unzip"),
    "cut.zip": (zipped({"a.csv": "x\n1\n"})[:-20], "truncated archive"),
    "parquet.zip": (zipped({"a.parquet": TABLE.to_parquet()}), "parquet file; unzip"),
    "cube.npy": (npy(np.zeros((2, 2, 2))), r"shape \(2, 2, 2\).*reshape"),
    "objects.npy": (npy(np.array([{}], object)), "type object"),
    "cut.npy": (npy(np.zeros((9, 2)))[:-8], "cut.npy cannot be read"),
    "cut.parquet": (TABLE.to_parquet()[:-20], "cut.parquet cannot be read"),
    "half.parquet": (TABLE.astype({"x": "float16"}).to_parquet(), "x, of type float16.*float32"),
    "time.parquet": (TABLE.assign(t=time(8)).to_parquet(), "t, of type time64.*as text"),
    "latin.json": (b'{"t": "\xe9"}\n', "latin.json: the text is not valid utf-8"),
    "void.parquet": (pd.DataFrame().to_parquet(), "has no columns"),
    "twins.parquet": (TABLE.assign(X=1).to_parquet(), "x and X.*rename"),
    "twins.orc": (TABLE.assign(X=1).to_orc(), "x and X.*rename"),
    "tick.orc": (TABLE.assign(**{"a`b": 1}).to_orc(), "backtick.*a`b; rename"),
    "bad.csv.gz": (b"x\n1\n", "cannot be decompressed"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_read_is_named_with_a_remedy(read, save, name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        read(save(content, name))


@pytest.mark.skipif(pyspark.__version__ < "4", reason="the read fails, but Spark names no file")
def test_a_file_with_no_columns_between_others_is_named(read, save, tmp_path):
    for name, table in {"a": TABLE, "b c": pd.DataFrame(), "d": TABLE}.items():
        save(table.to_parquet(), f"{name}.parquet")
    with pytest.raises(InputError, match=r"b c\.parquet has no columns"):
        read(tmp_path)


def test_a_database_among_csv_files_is_refused(read, save, tmp_path):
    save("x\n1\n")
    with sqlite3.connect(tmp_path / "z.db") as connection:
        TABLE.to_sql("t", connection)
    connection.close()
    with pytest.raises(InputError, match=r"z\.db is an SQLite database.*read_sql"):
        read(tmp_path)

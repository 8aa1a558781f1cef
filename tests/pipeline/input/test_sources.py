import gzip
import json

import pandas as pd
import pytest
from pyspark.ml.linalg import SparseVector

from kmeans_spark.errors import InputError

TEXT = "id,name,x,n\n007,José,1.5,1\n008,NA,2.5,2\n"


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a [1] 100%.CSV", b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode(), {}),
        ("mac.txt", TEXT.replace("\n", "\r").rstrip().encode(), {}),
        ("wide.csv", TEXT.replace("1.5,1", "\uff11\uff0e\uff15,\uff11").encode(), {}),
        ("a.csv.gz", gzip.compress(TEXT.encode()), {}),
        (
            "a.csv",
            TEXT.replace(",", ";").replace(".", ",").encode("cp1252"),
            {"encoding": "cp1252"},
        ),
        ("a.txt", TEXT.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_bytes_as_other_programs_save_them_give_the_same_rows(read, save, name, content, options):
    reading = read(save(content, name), **options)
    assert reading.names == ["id", "name", "x", "n"]
    assert [row[:4] for row in reading.rows] == [("007", "José", 1.5, 1), ("008", "NA", 2.5, 2)]
    assert reading.features.numeric == ["x", "n"]


@pytest.mark.parametrize("keep", [True, False])
def test_a_bad_byte_far_below_the_head_asks_for_the_encoding(read, save, keep):
    with pytest.raises(InputError, match=r"not valid utf-8 near .*Jos.*--encoding"):
        read(save(b"x,t\n" + b"1,a\n" * 20_000 + b"2,Jos\xe9\n"), keep=keep)


def test_columns_are_judged_on_the_whole_file_and_not_its_head(read, save):
    lines = [f"{row % 7},{row % 5 if row < 9000 else ''},{row % 3},1" for row in range(20_000)]
    lines[-1] = "oops,,007,1.5"
    reading = read(save("x,sparse,code,late\n" + "\n".join(lines)))
    assert reading.features.numeric == ["x", "late"]
    assert reading.features.left_out["sparse"] == "mostly empty"
    assert tuple(reading.rows[-1]) == (None, None, "007", 1.5, None, {"x": "oops"})


def test_quoted_line_breaks_survive_wherever_spark_splits_the_file(spark, read, save):
    table = pd.DataFrame({"x": [n / 2 for n in range(60)], "t": 'a\n1,"b"\n2,c'})
    spark.conf.set("spark.sql.files.maxPartitionBytes", "301")
    try:
        reading = read(save(table.to_csv(index=False)))
        assert spark.conf.get("spark.sql.files.maxPartitionBytes") == "301"
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert [row[:2] for row in reading.rows] == list(table.itertuples(index=False, name=None))


def test_a_folder_is_matched_by_name_and_keeps_its_partition_values(read, save, tmp_path):
    save("Title\nx,y\n1.5,2\n", "in/store=001/a.csv")
    save("Title\nx,y\n2.5,3\n", "in/store=002/b.csv")
    save("Y;X\n4;3,5\n", "in/store=002/c.csv")
    save("", "in/store=002/empty.csv")
    save("", "in/_SUCCESS")
    expected = [(1.5, 2, "001"), (2.5, 3, "002"), (3.5, 4, "002")]
    for path in ("in", "in/*/*.csv"):
        reading = read(tmp_path / path)
        assert reading.names == ["x", "y", "store"]
        assert sorted(row[:3] for row in reading.rows) == expected


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({"a.csv": "x,y\n1,2\n", "b.csv": "p,q\n1,2\n"}, "", "a.csv and b.csv have different"),
        ({"a.csv": "x\n1\n", "b.json": "{}"}, "", "several formats"),
        ({"sales.csv": "x\n1\n"}, "sale.csv", "did you mean sales.csv"),
        ({"a.csv": ""}, "a.csv", "has no rows"),
        ({"a.csv": "x,y\n"}, "a.csv", "has no rows"),
        ({"a.xlsx": "PK\x03\x04"}, "a.xlsx", "truncated archive"),
        ({"a.parquet": "x,y\n1,2\n"}, "a.parquet", "not in the parquet format"),
        ({"_delta_log/0.json": "{}"}, "", "Delta table"),
        ({"a.csv": 'x,y\n"1,234",1\n"2,500",2\n'}, "a.csv", "1,234 could be .* --decimal"),
        ({"a.libsvm": "1 1:2 oops\n"}, "a.libsvm", "'1 1:2 oops' is not LIBSVM"),
        ({"a.libsvm": "1 1:2 1:3\n"}, "a.libsvm", "an index twice"),
    ],
)
def test_unusable_input_names_the_cause(read, save, tmp_path, files, path, message):
    for name, content in files.items():
        save(content, f"in/{name}")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "in" / path)


def test_other_columns_or_a_flag_settle_what_a_comma_means(read, save):
    assert read(save('x,y\n"1,234",0.5\n')).column("x") == [1234]
    assert read(save("x;y\n1,234;0,5\n")).column("x") == [1.234]
    assert read(save("x;y\n1.234;5\n"), decimal=",").column("x") == [1234]


def test_a_column_that_passes_through_is_retyped_only_if_nothing_is_lost(read, save):
    text = "x,n,long,tel,word\n1,5,12345678901234567891,+471,7\n2,NA,2,+472,seven\n"
    reading = read(save(text), {"features": ("x",)})
    assert [row[1:5] for row in reading.rows] == [
        ("5", "12345678901234567891", "+471", "7"),
        ("NA", "2", "+472", "seven"),
    ]


def test_json_keeps_a_broken_line_and_a_word_does_not_make_a_column_text(read, save):
    lines = [json.dumps({"x": x, "zip": "0150", "count": "7"}) for x in (1, "n/a", 2.5)]
    reading = read(save("\n".join([*lines, '{"x": 1']), "a.jsonl"))
    assert reading.features.numeric == ["x"]
    assert "numbers in quotes" in reading.features.left_out["count"]
    assert (reading.source.rows, reading.source.flawed) == (4, 1)
    assert reading.flaws == [None, None, None, "the line is not JSON: \"{'x': 1\""]


@pytest.mark.parametrize("format", ["parquet", "orc"])
def test_typed_files_are_known_by_their_bytes_and_merged_by_name(read, tmp_path, format):
    (tmp_path / "in").mkdir()
    tables = [{"x": [1.0, 9.0], "y": [2, 2]}, {"y": [4], "x": [3.0], "note": ["late"]}]
    for number, table in enumerate(tables):
        getattr(pd.DataFrame(table), f"to_{format}")(tmp_path / "in" / f"part-{number}")
    reading = read(tmp_path / "in", where="x < 5")
    assert sorted(row[:3] for row in reading.rows) == [(1.0, 2, None), (3.0, 4, "late")]


@pytest.mark.parametrize(
    "text", ["+1 1:2 3:4 # a\n\n0\n2 qid:1 3:1 2:5\n", "1 0:2 2:4\n0\n2 1:5 2:1"]
)
def test_libsvm_stays_sparse_with_indices_from_one_or_zero(read, save, text):
    reading = read(save(text, "data.txt"))
    vectors = reading.column("features")
    assert all(isinstance(vector, SparseVector) for vector in vectors)
    assert [list(vector.toArray()) for vector in vectors] == [[2, 0, 4], [0, 0, 0], [0, 5, 1]]
    assert reading.column("label") == [1, 0, 2]

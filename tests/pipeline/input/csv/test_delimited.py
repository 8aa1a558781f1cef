"""Delimited files through Spark."""

import random

import pandas as pd
import pytest

from kmeans_spark.errors import EngineError, InputError
from kmeans_spark.pipeline.config.settings import FeatureSettings, InputSettings
from kmeans_spark.pipeline.input.csv.delimited import Delimited
from kmeans_spark.pipeline.input.files.listing import Listing


@pytest.fixture
def cut_finely(spark):
    keys = {
        "spark.sql.files.maxPartitionBytes": "150",
        "spark.sql.files.openCostInBytes": "1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "3",
    }
    for key, value in keys.items():
        spark.conf.set(key, value)
    yield
    for key in keys:
        spark.conf.unset(key)


@pytest.mark.slow
@pytest.mark.usefixtures("cut_finely")
def test_folders_splits_and_batches_change_no_row_or_reason(read, save, tmp_path):
    draw = random.Random(0)
    rows = [(f"f{n}", draw.randint(1, 99), f"{n}.10") for n in range(30)]
    rows[9] = ("Sum", *rows[9][1:])
    rows.insert(20, ("Total", sum(x for firm, x, _ in rows if firm != "Sum"), None))
    lines = [f"{firm},{x},{version or ''}\n" for firm, x, version in rows]
    tops = {"a/1.csv": "", "a/b/2.csv": "A long title " * 15 + "\n", "3.csv": ""}
    for (name, top), part in zip(tops.items(), (lines[:10], lines[10:20], lines[20:]), strict=True):
        save(f"{top}firm,x,version\n" + "".join(part), f"in/{name}")
    reading = read(tmp_path / "in", {"features": ("x",)})
    assert sorted(row[:3] for row in reading.rows) == sorted(rows)
    assert [row[0] for row in reading.rows if row[-2]] == ["Total"]
    assert (reading.source.rows, reading.source.flawed) == (31, 1)


def test_a_table_that_spark_wrote_comes_back_whole(spark, read, tmp_path):
    texts = ['a "b" c', "C:\\d,e", "two\nlines", '5"', "#1", "x\\y"]
    rows = [(text, n + 0.5) for n, text in enumerate(texts)]
    spark.createDataFrame(rows, "t string, x double").coalesce(1).write.csv(
        str(tmp_path / "in"), header=True
    )
    assert [row[:2] for row in read(tmp_path / "in").rows] == rows


def test_a_backslash_before_a_quote_below_the_head_asks_for_the_escape(read, save):
    path = save("x,t\n" + "1,a\n" * 20_000 + '2,"say \\"b\\" now"\n')
    with pytest.raises(InputError, match="--escape backslash"):
        read(path)


@pytest.mark.parametrize(("name", "text"), [("csv", "x\n1.5\n"), ("libsvm", "1 1:2\n")])
def test_a_listed_file_that_spark_does_not_read_stops_the_job(
    read, save, tmp_path, monkeypatch, name, text
):
    save(text, f"in/a.{name}")
    save(text, f"in/b.{name}")
    lines = Listing.lines
    monkeypatch.setattr(Listing, "lines", lambda self, code, *_: lines(self, code, self.files[:1]))
    with pytest.raises(EngineError, match="2 files to read, but Spark read 1"):
        read(tmp_path / "in")


def test_where_compares_a_column_as_numbers_and_leaves_its_text_alone(read, save, tmp_path):
    save("x,a,a${x}\n1,1,003.1\n2,1,1.10\n3,1,12E3\n4,1,NA\n", "in/store=007/a.csv")
    reading = read(tmp_path / "in", {"features": ("x",)}, where="`a${x}` > 2 and store = '007'")
    assert reading.names == ["x", "a", "a${x}", "store"]
    assert [row[:4] for row in reading.rows] == [(1, 1, "003.1", "007"), (3, 1, "12E3", "007")]


def test_a_file_is_read_once_if_the_choice_of_features_is_known(spark, save):
    path = save("x,price\n1.50,1.10\n2,003.1\n")
    files, choice = Listing(spark, str(path)), FeatureSettings(features=("X",))
    source = Delimited(InputSettings(), files, True, None, choice)
    path.unlink()
    rows = source.table(["x"], []).frame.collect()
    source.close()
    assert [row[:2] for row in rows] == [(1.5, "1.10"), (2, "003.1")]


def test_names_that_differ_only_in_case_are_two_columns(read, save, tmp_path):
    save("c0,C0\n1,10\n", "in/a.csv")
    save("C0,c0\n20,2\n", "in/b.csv")
    reading = read(tmp_path / "in", {"features": ("C0",)})
    assert reading.features.numeric == ["C0_2"]
    assert sorted(row[:2] for row in reading.rows) == [(1, 10), (2, 20)]


@pytest.mark.slow
@pytest.mark.usefixtures("on_the_driver")
@pytest.mark.parametrize(
    "cells",
    [
        ["[0.0, 0.1]", "[ 1.e-01 -0.e+00]", "[9. 9.1]", "[9.1,9]"],
        [
            '{"type":0,"size":2,"indices":[1],"values":[0.1]}',
            "(2,[0],[0.1])",
            '{"type":1,"values":[9.0,9.1]}',
            "[9.1,9.0]",
        ],
    ],
)
def test_vectors_in_text_are_clustered_and_written_as_they_were(command, save, cells):
    path = save(pd.DataFrame({"stars": [1, 5, 1, 5], "embedding": cells}).to_csv(index=False))
    assert "--features embedding" in command("train", input=path, k=2).refusal
    done = command("train", input=path, k=2, features="embedding")
    low, high = sorted(done.summary["centers"])
    assert [*low, *high] == pytest.approx([0.05, 0.05, 9.05, 9.05])
    assert done.assignments.embedding.tolist() == cells


@pytest.mark.usefixtures("on_the_driver")
def test_a_category_is_its_text_and_na_among_numbers_is_missing(command, save):
    path = save("x,grade,t\n1,1.10,a\n2,1.10 , a\n8,2.5,a\n9,2.5,a\n5,NA,a\n6,2.5,b\n")
    done = command("train", "--no-report", input=path, k=2, categorical="grade", where="t = 'a'")
    assert done.assignments.grade.tolist() == ["1.10", "1.10 ", "2.5", "2.5", "NA"]
    assert len(done.summary["centers"][0]) == 3  # x and two grades
    assert done.assignments.reason.dropna().tolist() == ["grade is missing"]

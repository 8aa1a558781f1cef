import csv
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

from kmeans_spark import KMeans
from kmeans_spark.pipeline.cli import main

NAMES = ["=1+1", "cluster", 'a,"b"\n', "@x"]
TABLE = pd.DataFrame([[0, 0, 0, 0], [0, 0, 0, 0.2], [0, 0, 0, 0.4], [9, 8, 7, 6]], columns=NAMES)


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    KMeans(k=2, featuresCols=NAMES, refine=False).fit(TABLE).save(str(tmp_path / "out/model"))
    return lambda *flags: main(["export", "--model", "out", *flags])


def test_sql_is_printed_or_written_and_runs(export, tmp_path, capsys):
    assert export("--dialect", "duckdb") == export("--dialect=duckdb", "--output=new/a.sql") == 0
    text = (tmp_path / "new/a.sql").read_text()
    assert capsys.readouterr().out == text
    assert duckdb.from_df(TABLE).query("t", f"SELECT {text} FROM t").fetchall() == [(0,)] * 3 + [
        (1,)
    ]
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["a.sql"]


def test_centres_are_exact_and_their_names_stay_text(export):
    assert export("--output", "c.CSV") == export("--output", "c", "--format", "npy") == 0
    np.testing.assert_allclose(np.load("c"), [[0, 0, 0, 0.2], [9, 8, 7, 6]])
    with open("c.CSV", newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["cluster_id", "'=1+1", "cluster", 'a,"b"\n', "'@x"]
    np.testing.assert_array_equal(np.array(rows, float), np.column_stack([[0, 1], np.load("c")]))


def test_bad_requests_say_why_and_change_nothing(export, tmp_path, capsys):
    (tmp_path / "mine.csv").write_text("mine")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for flags, reason in {
        "--output mine.csv": "give --overwrite",
        "--output mine.csv/a.csv": "inside a file",
        "--output out --format csv --overwrite": "not a file",
        "--output out/model/metadata/part-00000 --format csv --overwrite": "inside a saved model",
        "--output a.xlsx": "give --format",
        "--format npy": "needs --output",
        "--output a.csv --dialect duckdb": "--dialect is for SQL",
        "--output a.sql --dialect oracle": "dialect is one of",
        "--model nowhere": "no saved model",
    }.items():
        assert export(*flags.split()) == 2
        assert reason in capsys.readouterr().err
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    assert export("--output", "mine.csv", "--overwrite") == 0
    assert (tmp_path / "mine.csv").read_text().startswith("cluster")


@pytest.mark.slow
def test_a_local_model_needs_no_spark(export, tmp_path):
    code = f"import sys; sys.path = {sys.path}; sys.modules['pyspark'] = None\n"
    code += "from kmeans_spark.pipeline.cli import main; sys.exit(main(sys.argv[1:]))"
    subprocess.run(
        [sys.executable, "-c", code, "export", "--model=out", "--output=a.sql"], check=True
    )
    assert "LEAST" in (tmp_path / "a.sql").read_text()


def test_other_file_systems_are_reached_through_spark(export, spark, tmp_path, monkeypatch):
    monkeypatch.setattr("kmeans_spark.pipeline.commands.export.local_path", lambda path: None)
    flags = ["--model", (tmp_path / "out").as_uri(), "--output", (tmp_path / "c.npy").as_uri()]
    assert (export(*flags), export(*flags)) == (0, 2)
    assert np.load("c.npy")[1].tolist() == [9, 8, 7, 6]

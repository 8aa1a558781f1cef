"""The commands as a scheduler runs them: in processes of their own, which may be killed."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyspark
import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "kmeans_spark.pipeline"]
KILLED = [sys.executable, Path(__file__).with_name("killed.py")]


def run(*arguments, cwd, **environment):
    return subprocess.run(
        [str(each) for each in arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        start_new_session=True,
        timeout=200,
    )


@pytest.mark.parametrize(
    ("method", "ending", "survivor"),
    [
        ("write_bytes", "/checkpoint-", 2),
        ("write_bytes", "/report.html", 2),
        ("rename", "/old/summary.json", 2),
        ("rename", "/out/assignments", 2),
        ("rename", "/out/summary.json", 3),
    ],
)
def test_after_a_kill_one_whole_result_remains_and_the_command_runs_again(
    command, blobs_csv, tmp_path, method, ending, survivor
):
    out = command("train", input=blobs_csv, k=2).folder
    again = [f"--input={blobs_csv}", "--k=3", "--overwrite", "--checkpoint-seconds=0"]
    killed = run(*KILLED, method, ending, "train", f"--output={out}", *again, cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    labelled = command("predict", model=out / "model", input=blobs_csv, output=tmp_path / "labels")
    assert labelled.summary["k"] == json.loads((out / "summary.json").read_text())["k"] == survivor
    assert pd.read_parquet(out / "assignments").prediction.nunique() == survivor
    assert f"{survivor} clusters" in (out / "report.html").read_text(encoding="utf-8")

    rerun = command("train", *again)
    assert sorted(rerun.summary["sizes"]) == [10, 20, 30]
    assert "Resumed" in rerun.err or ending != "/checkpoint-"
    assert not (out / ".kmeans-spark").exists()


def test_the_command_is_quiet_and_leaves_nothing_but_its_result(tmp_path):
    for folder in ("conf", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name, config in (("train", "penguins"), ("predict", "penguins-predict")):
        done = run(*COMMAND, name, f"--config=conf/{config}.toml", cwd=tmp_path, LC_ALL="C")
        assert done.returncode == 0, done.stderr
        assert all(line[:4].isdigit() for line in done.stderr.splitlines()), done.stderr
    assert sorted(each.name for each in tmp_path.iterdir()) == ["conf", "examples", "out"]


def test_spark_submit_chooses_the_master(blobs_csv, tmp_path):
    submit = [Path(pyspark.__file__).parent / "bin" / "spark-submit", "--master", "local[1]"]
    options = [f"--input={blobs_csv}", "--k=3", "--output=out", "--master=no-such-master"]
    done = run(*submit, ROOT / "jobs" / "train.py", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["rows_used"] == 60


def test_missing_java_gets_one_line(blobs_csv, tmp_path):
    options = ["train", f"--input={blobs_csv}", "--output=out"]
    done = run(*COMMAND, *options, cwd=tmp_path, JAVA_HOME=str(tmp_path))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "Spark needs Java" in line) == (1, True)


def test_a_table_outlives_the_command_that_wrote_it(blobs_csv, tmp_path):
    options = ["--output=out", "--output-table=segments", "--overwrite", f"--input={blobs_csv}"]
    for k in (2, 3):
        done = run(*COMMAND, "train", f"--k={k}", *options, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    options = ["--model=out", "--table=segments", "--where=prediction = 2", "--dry-run"]
    assert "10 rows" in run(*COMMAND, "predict", *options, cwd=tmp_path).stdout

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from kmeans_spark.files import Location
from kmeans_spark.ml.registry import load_model
from kmeans_spark.pipeline import stream as stream_command
from kmeans_spark.pipeline.input import arrivals


@pytest.fixture
def arrive(save):
    """Put a file in the folder `in`, dated long ago and after the one before."""
    dates = iter(range(10**9, 2 * 10**9, 10**7))

    def put(name, text, date=None):
        path = save(text, f"in/{name}")
        os.utime(path, (date or next(dates),) * 2)
        return path

    return put


@pytest.fixture
def compacted_log(spark):
    """Spark's log of files is merged often enough for a test to meet it."""
    spark.conf.set("spark.sql.streaming.fileSource.log.compactInterval", 2)
    yield
    spark.conf.unset("spark.sql.streaming.fileSource.log.compactInterval")


@pytest.mark.usefixtures("on_the_driver", "compacted_log")
def test_files_are_learnt_once_as_people_save_them(command, arrive, tmp_path):
    def stream(**options):
        return command("stream", "--once", input=tmp_path / "in", files_per_batch=1, **options)

    arrive("0 header.csv", "id,x,y\n")
    arrive("a [1] 50%.csv", "id,x,y\n01,0,0\n02,0,2\n03,10,10\n")
    arrive("half.csv.part", "id,x,y\n04,999,9")
    assert stream(k=2).summary["centers"] == [[0, 1], [10, 10]]

    # Older than all that were seen, in another dialect and order, and with a hole.
    arrive("day=2/b.csv", "\ufeffY;X;note\r\n10,5;12,5;a\r\n;3;b\r\n", date=10**8)
    broken = arrive("c.csv", "id,x\n05,1\n")
    assert "needs the column y" in stream().refusal
    assert load_model(str(tmp_path / "out/model")).numRows == 4
    broken.write_text("id,x,y\n05,0,4\n")
    os.utime(broken, (10**9, 10**9))
    summary = stream().summary
    assert summary["centers"] == [[0, 2], [11.25, 10.25]]
    assert (summary["weights"], summary["rows_used"], summary["batches"]) == ([3, 2], 5, 3)

    labelled = command("predict", model=tmp_path / "out", input=broken, output=tmp_path / "labels")
    assert labelled.assignments[["prediction", "distance"]].values.tolist() == [[0, 2]]
    assert "other features" in stream(features="x").refusal
    assert "cannot become" in stream(scaling="standard").refusal
    assert "another input" in command("stream", "--once", input=tmp_path / "in/day=2").refusal


@pytest.mark.usefixtures("on_the_driver")
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '{"x": 1, "w": 1}\n{"x": 2\n{"x": 3\n'), ("a.csv", "x,w\n1,1\n2,\n3,-1\n4,0\n")],
)
def test_broken_lines_and_bad_weights_count_as_unusable(command, arrive, name, text):
    options = {"weight_col": "w"} if name == "a.csv" else {}
    done = command("stream", "--once", input=arrive(name, text).parent, max_invalid=0.5, **options)
    assert "2 of 3 rows" in done.refusal


@pytest.mark.usefixtures("on_the_driver")
def test_an_interruption_just_after_a_save_leaves_that_models_summary(command, arrive, monkeypatch):
    saved, interrupted = threading.Event(), threading.Event()

    def after_saving(*_):
        saved.set()
        interrupted.wait(60)
        raise InterruptedError  # as stopping the query does to its batch

    def sleep(seconds):
        if saved.wait(seconds):
            interrupted.set()
            raise KeyboardInterrupt

    monkeypatch.setattr(stream_command._Stream, "_saved", after_saving)
    monkeypatch.setattr(stream_command, "time", SimpleNamespace(sleep=sleep))
    assert command("stream", input=arrive("a.csv", "x\n1\n9\n").parent).summary["rows_used"] == 2


def test_mistakes_are_refused_before_anything_is_read(command, arrive, tmp_path):
    file = arrive("a.csv", "x\n1\n")
    assert "not a folder" in command("stream", input=file).refusal
    assert (
        "inside the input" in command("stream", input=file.parent, output=file.parent / "o").refusal
    )
    both = command("stream", input=file.parent, half_life=1, decay_factor=0.5)
    assert "--decay-factor or --half-life, not both" in both.refusal
    assert "no model in" in command("stream", input=file.parent, warm_start=file.parent).refusal
    assert "at least 1" in command("stream", input=file.parent, files_per_batch=0).refusal
    (tmp_path / "out/model/metadata").mkdir(parents=True)
    assert "not a stream's" in command("stream", input=file.parent).refusal


def test_a_file_that_is_still_being_written_is_waited_for(spark, save, tmp_path, monkeypatch):
    path, pieces, clock = save("", "in/a b.csv"), ["", "x\n", "1\n", "", "2\n"], [time.time()]
    writer = arrivals.arrivals(spark, str(path.parent), None).writeStream.format("noop")
    checkpoint = Location(spark, str(tmp_path / "checkpoint"))
    writer.trigger(availableNow=True).start(checkpointLocation=str(checkpoint)).awaitTermination()

    def sleep(seconds):
        clock[0] += seconds
        if pieces:
            path.write_text(path.read_text() + pieces.pop(0))
            os.utime(path, (clock[0], clock[0]))

    monkeypatch.setattr(arrivals, "time", SimpleNamespace(time=lambda: clock[0], sleep=sleep))
    assert arrivals.arrived(spark, str(path.parent), checkpoint, 0).files == [f"file:{path}"]
    assert path.read_text() == "x\n1\n2\n"
    path.unlink()
    assert arrivals.arrived(spark, str(path.parent), checkpoint, 0).files == []


@pytest.mark.slow
def test_a_table_continues_a_trained_model_and_a_broken_batch_stops_it(
    command, spark, blobs, blobs_csv, tmp_path
):
    trained = command("train", "--no-report", input=blobs_csv, k=3, output=tmp_path / "first")
    rows = spark.createDataFrame(blobs)
    rows.write.option("path", str(tmp_path / "table")).saveAsTable("arriving")
    try:
        options = {"table": "arriving", "warm_start": trained.folder}
        summary = command("stream", "--once", **options).summary
        assert summary["weights"] == [60, 40, 20]
        np.testing.assert_allclose(summary["centers"], trained.summary["centers"])
        rows.withColumn("x", rows.x * float("nan")).write.insertInto("arriving")
        assert "60 of 60 rows" in command("stream", "--once", **options).refusal
        assert command("stream", "--once", max_invalid=1, **options).summary["rows_used"] == 60
    finally:
        spark.sql("drop table arriving")


@pytest.mark.slow
@pytest.mark.usefixtures("on_the_driver", "compacted_log")
def test_a_killed_and_restarted_stream_equals_an_unbroken_one(command, arrive, tmp_path):
    random = np.random.default_rng(0)
    for i in range(4):
        rows = random.normal(size=(200, 2)) + 20 * random.integers(i + 1, size=(200, 1))
        arrive(f"{i}.csv", "x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    flags = [f"--input={tmp_path / 'in'}", "--k=4", "--half-life=2", "--files-per-batch=1"]
    out, script = tmp_path / "killed", [sys.executable, Path(__file__).with_name("killed.py")]

    def start(*arguments, output=out):
        line = [*script, *arguments, "stream", f"--output={output}", *flags]
        return subprocess.Popen(line, cwd=tmp_path, start_new_session=True)

    def finish(process):
        try:
            return process.wait(120)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)

    # In the middle of saving batch 1; then just after saving batch 2, which Spark offers again.
    assert finish(start("write_bytes", "version-000000000001 data")) == -signal.SIGKILL
    assert load_model(str(out / "model")).numRows == 200
    assert finish(start("rename", "version-000000000002")) == -signal.SIGKILL
    assert load_model(str(out / "model")).numRows == 600

    # The last run has no end of its own, and its model is read all the while.
    process, deadline = start("rename", "never"), time.monotonic() + 120
    try:
        while load_model(str(out / "model")).numRows < 800 and time.monotonic() < deadline:
            time.sleep(0.05)
        process.terminate()
    finally:
        assert finish(process) == 0
    restarted = json.loads((out / "summary.json").read_text())

    unbroken = command("stream", "--once", *flags).summary
    assert restarted["rows_used"] == 800 and restarted.keys() == unbroken.keys()
    for key in ("centers", "weights"):
        np.testing.assert_array_equal(restarted[key], unbroken[key])

import itertools
import shutil
import time

import pytest
from py4j.protocol import Py4JJavaError

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.output import lock
from kmeans_spark.pipeline.output.checkpoints import Checkpoints
from kmeans_spark.pipeline.output.folder import OutputFolder

ENTRIES = ["model", "summary.json"]


def result(version):
    return {f"model/{version}": version, "model/metadata": version, "summary.json": version}


def publish(spark, path, version, overwrite=True, table=None):
    folder = OutputFolder(spark, str(path), table)
    with folder.held():
        for name, text in result(version).items():
            (folder.stage / name).write_bytes(text.encode())
        if table:
            folder.table.stage(spark.sql(f"select '{version}' as version"))
        folder.publish(ENTRIES, overwrite)


def contents(path):
    files = {str(file.relative_to(path)): file for file in path.rglob("*") if file.is_file()}
    return {name: file.read_text() for name, file in files.items() if name[0] != "."}


class Fault(Exception):
    pass


def break_at(patch, step, lasting):
    """Fail the given change to the file system, and, like a kill, every later one if `lasting`."""
    steps = itertools.count()

    def breaking(original):
        def change(*arguments):
            now = next(steps)
            if now == step or (lasting and now > step):
                raise Fault
            return original(*arguments)

        return change

    for name in ("rename", "delete", "write_bytes", "make_folder"):
        patch.setattr(Location, name, breaking(getattr(Location, name)))
    return steps


@pytest.mark.parametrize("lasting", [True, False], ids=["kill", "error"])
def test_a_fault_at_any_step_leaves_the_old_result_or_the_new(spark, tmp_path, lasting):
    publish(spark, tmp_path / "first", "old")
    seen = []
    for step in itertools.count():
        path = shutil.copytree(tmp_path / "first", tmp_path / str(step))
        try:
            with pytest.MonkeyPatch.context() as patch:
                steps = break_at(patch, step, lasting)
                publish(spark, path, "new")
                if next(steps) <= step:
                    break
        except Fault:
            pass
        if (path / "summary.json").exists() or not lasting:
            assert contents(path) in (result("old"), result("new"))
        OutputFolder(spark, str(path)).mend()
        seen.append(contents(path))
    assert contents(path) == result("new")
    olds = seen.count(result("old"))
    assert olds > 8
    assert seen == [result("old")] * olds + [result("new")] * (len(seen) - olds)
    assert not (path / ".kmeans-spark").exists()


def test_a_table_is_restored_with_the_files(spark, tmp_path):
    publish(spark, tmp_path / "out", "old", table="restored")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Fault):
        rename = Location.rename

        def dying(source, target):
            if source.parent.name.startswith("new-") and source.name == "summary.json":
                break_at(patch, 0, lasting=True)
                raise Fault
            rename(source, target)

        patch.setattr(Location, "rename", dying)
        publish(spark, tmp_path / "out", "new", table="restored")
    assert spark.table("restored").first().version == "new"
    OutputFolder(spark, str(tmp_path / "out")).mend()
    assert contents(tmp_path / "out") == result("old")
    assert spark.table("restored").first().version == "old"
    with pytest.raises(InputError, match="restored exists and is not an earlier result"):
        publish(spark, tmp_path / "elsewhere", "new", table="restored")
    assert [t.name for t in spark.catalog.listTables() if "restored" in t.name] == ["restored"]
    spark.sql("drop table restored")


def test_overwriting_needs_the_flag_and_spares_a_strangers_files(spark, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(spark, tmp_path, "old", overwrite=False)
    with pytest.raises(InputError, match="--overwrite"):
        publish(spark, tmp_path, "new", overwrite=False)
    publish(spark, tmp_path, "new")
    (tmp_path / "model" / "card.md").write_text("mine")
    with pytest.raises(InputError, match=r"did not write .*model/card\.md"):
        publish(spark, tmp_path, "newer")
    assert contents(tmp_path) == result("new") | {"notes.txt": "mine", "model/card.md": "mine"}


@pytest.mark.parametrize("text", ['["model/old", "mod', "", "7", "[1]", '{"a": 1}'])
def test_a_damaged_manifest_is_named_with_a_remedy(spark, tmp_path, text):
    publish(spark, tmp_path, "old")
    (tmp_path / ".kmeans-spark-files.json").write_text(text)
    with pytest.raises(InputError, match=r"files\.json in .* is cut short.*another --output"):
        publish(spark, tmp_path, "new")
    assert contents(tmp_path) == result("old")


def test_a_lease_that_cannot_be_read_is_not_taken_for_released(spark, tmp_path, monkeypatch):
    work = Location(spark, str(tmp_path)).without_checksums()
    theirs, modified = tmp_path / "lease-theirs", Location.modified
    theirs.touch()

    def unreachable(_):
        raise Py4JJavaError("no answer", spark._jvm.java.io.IOException("timed out"))

    monkeypatch.setattr(Location, "modified", unreachable)
    with pytest.raises(Py4JJavaError):
        lock.Lease(work)
    assert list(tmp_path.iterdir()) == [theirs]
    monkeypatch.setattr(Location, "modified", lambda place: theirs.unlink() or modified(place))
    lock.Lease(work).release()


def test_a_second_run_is_turned_away_while_the_first_holds_the_folder(spark, tmp_path):
    with OutputFolder(spark, str(tmp_path)).held(), pytest.raises(lock.Busy):
        publish(spark, tmp_path, "second")
    publish(spark, tmp_path, "third")
    assert contents(tmp_path) == result("third")


def test_a_live_lease_is_respected_and_a_dead_one_is_taken_over(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    work = Location(spark, str(tmp_path)).without_checksums()
    first = lock.Lease(work)
    with pytest.raises(lock.Busy):
        lock.Lease(work)
    first.confirm()
    first._released.set()  # stops renewing, as a killed run does
    first._renewal.join()
    second = lock.Lease(work)
    with pytest.raises(lock.Busy):
        first.confirm()
    second.release()
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_serves_only_its_own_fit_and_only_if_whole(spark, tmp_path):
    work = Location(spark, str(tmp_path)).without_checksums()
    Checkpoints(work, time.time()).save("fit", lambda: pytest.fail("not due yet"))
    store = Checkpoints(work, 0)
    store.save("fit", lambda: b"first")
    store.save("fit", lambda: b"second")
    (file,) = tmp_path.iterdir()
    file.with_name(file.name[:-1] + "2").write_bytes(file.read_bytes()[:-1])
    assert store.load("other") is None
    assert store.load("fit") == b"second"

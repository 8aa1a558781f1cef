import itertools
import shutil
import time
from pathlib import Path

import pytest
from py4j.protocol import Py4JJavaError

from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.pipeline.output import lock
from kmeans_spark.pipeline.output.catalogue import Relocation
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
            rows = spark.sql(f"select '{version}' as {version}")
            folder.table.rehearse(rows.schema)
            handover = folder.table.handover(folder.table.note_on(rows.schema))
            folder.hand_over(handover, lambda: handover.commit(rows))
            handover.prepare(rows)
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


def kill_at_commit(patch, kind, after):
    commit = kind.commit

    def dying(*arguments):
        if after:
            commit(*arguments)
        break_at(patch, 0, lasting=True)
        patch.setattr(OutputFolder, "_recover", lambda _: None)
        raise Fault

    patch.setattr(kind, "commit", dying)


def test_a_kill_leaves_a_table_and_its_files_both_old_or_both_new(spark, tmp_path):
    out, table = tmp_path / "out", "spark_catalog.default.kept"
    publish(spark, out, "old", table=table)
    spark.sql("alter table kept set tblproperties (reader = 'sales')")
    for after, survivor in ((False, "old"), (True, "new")):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Fault):
            kill_at_commit(patch, Relocation, after)
            publish(spark, out, "new", table=table)
        assert not (out / "summary.json").exists()
        OutputFolder(spark, str(out)).mend()
        assert contents(out) == result(survivor)
        assert spark.table("kept").first().asDict() == {survivor: survivor}
        warehouse = Path(spark.conf.get("spark.sql.warehouse.dir").removeprefix("file:"))
        assert len(list(warehouse.glob("kept*"))) == 1
    assert spark.sql("show tblproperties kept ('reader')").first().value == "sales"
    with pytest.raises(InputError, match="kept exists and is not an earlier result"):
        publish(spark, tmp_path / "elsewhere", "new", table="kept")
    spark.sql("drop table kept")
    assert not list(warehouse.glob("kept*"))


@pytest.mark.parametrize(
    ("mount", "shared"),
    [
        ("ext4 rw", True),
        ("nfs4 rw,local_lock=none", True),
        ("nfs rw,nolock,local_lock=all", False),
        ("fuse.gcsfuse rw", False),
        ("fuse rw", False),
        ("lustre rw,localflock", False),
    ],
)
def test_a_mount_whose_locks_other_hosts_cannot_see_gets_a_lease(
    spark, tmp_path, monkeypatch, mount, shared
):
    mounts = f"a / fuse rw 0 0\nb {tmp_path}/my\\040disk {mount} 0 0\nc {tmp_path}/my xfs rw 0 0\n"
    (tmp_path / "mounts").write_text(mounts)
    monkeypatch.setattr(lock, "_MOUNTS", tmp_path / "mounts")
    held = lock.acquire(Location(spark, f"{tmp_path}/my disk/out"))
    held.release()
    assert type(held) is (lock.KernelLock if shared else lock.Lease)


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

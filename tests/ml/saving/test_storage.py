import itertools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kmeans_spark import KMeans, KMeansModel
from kmeans_spark.errors import InputError
from kmeans_spark.filesystem import Location
from kmeans_spark.ml.saving import places
from kmeans_spark.model.saved import digest
from tests.support import blobs, fit_in_memory, score

ROWS = blobs()[0]
METADATA, DATA = "metadata/part-00000", "data/part-00000.parquet"


@pytest.fixture(scope="module")
def model():
    return fit_in_memory(KMeans(k=3, scaling="standard", distanceCol="d"), ROWS)


@pytest.fixture
def saved(spark, model, tmp_path):
    """The model's folder, as after a copy that leaves Hadoop's checksums behind."""
    model.save(str(tmp_path / "model"))
    for checksum in tmp_path.rglob("*.crc"):
        checksum.unlink()
    return tmp_path / "model"


def rewrite(folder, model=None, **changes):
    """Edit the metadata; given the model, make the checksum fit."""
    document = json.loads((folder / METADATA).read_text()) | changes
    if model:
        del document["checksum"]
        document["checksum"] = digest(document, model.saved().encoded()[1])
    (folder / METADATA).write_text(json.dumps(document))


def test_a_model_comes_back_exactly(saved, model):
    loaded = KMeansModel.load(saved)
    assert (loaded.uid, loaded.getDistanceCol(), loaded.hasSummary) == (model.uid, "d", False)
    np.testing.assert_array_equal(loaded.clusterCenters(), model.clusterCenters())
    np.testing.assert_array_equal(score(loaded, ROWS, "distance"), score(model, ROWS, "distance"))


def test_an_estimator_comes_back_with_the_model_that_it_continues(spark, model, tmp_path):
    KMeans(initialCenters=model, maxIter=7).save(str(tmp_path / "estimator"))
    loaded = KMeans.load(tmp_path / "estimator")
    assert loaded.getMaxIter() == 7
    np.testing.assert_array_equal(
        loaded.getInitialCenters().clusterCenters(), model.clusterCenters()
    )


def move_a_centre(folder):
    table = pq.read_table(folder / DATA)
    values = table["values"].to_pylist()
    values[0][0] += 1e-9
    pq.write_table(table.set_column(2, "values", pa.array(values)), folder / DATA)


def zero_the_pages(folder):
    with (folder / DATA).open("r+b") as file:
        file.write(b"PAR1" + bytes(200))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda folder: os.truncate(folder / DATA, 500),
        lambda folder: os.truncate(folder / DATA, 0),
        lambda folder: os.truncate(folder / METADATA, 100),
        lambda folder: os.truncate(folder / METADATA, 0),
        lambda folder: shutil.rmtree(folder / "data"),
        lambda folder: (folder / METADATA).write_bytes(b"\xff\xfe"),
        lambda folder: (folder / METADATA).write_text("[" * 100_000),
        lambda folder: (folder / METADATA).write_text("7"),
        lambda folder: rewrite(folder, paramMap={"scaling": "none"}),
        lambda folder: rewrite(folder, formatVersion="one"),
        lambda folder: pq.write_table(pa.table({"x": [1]}), folder / DATA),
        move_a_centre,
        zero_the_pages,
    ],
)
def test_a_truncated_or_edited_model_is_refused(saved, spoil):
    spoil(saved)
    with pytest.raises(InputError, match="damaged or was edited"):
        KMeansModel.load(saved)


@pytest.mark.parametrize("part", [METADATA, DATA])
def test_an_edit_that_hadoop_notices_gets_the_same_message(spark, model, tmp_path, part):
    model.save(str(tmp_path / "model"))
    with (tmp_path / "model" / part).open("r+b") as file:
        file.write(b"edited")
    with pytest.raises(InputError, match="damaged or was edited"):
        KMeansModel.load(tmp_path / "model")


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, formatVersion=3)
    with pytest.raises(InputError, match=r"format 3.*Upgrade kmeans_spark"):
        KMeansModel.load(saved)


@pytest.mark.parametrize(
    "name", ["planted.Model", "kmeans_spark.importlib", "kmeans_spark.choose_k"]
)
def test_loading_runs_nothing_that_the_files_name(saved, model, tmp_path, monkeypatch, name):
    (tmp_path / "planted.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(saved, model, **{"class": name})
    with pytest.raises(InputError, match="not a kind of model"):
        KMeansModel.load(saved)
    assert not (tmp_path / "planted.py.ran").exists()


def test_something_else_is_named(saved, tmp_path):
    with pytest.raises(InputError, match="a saved KMeansModel, not a KMeans"):
        KMeans.load(saved)
    with pytest.raises(InputError, match=r"^There is no saved model in 'absent'.$"):
        KMeansModel.load(f"{tmp_path}/absent?sig=secret")
    (saved / METADATA).write_text('{"class": "org.apache.spark.ml.clustering.KMeansModel"}')
    with pytest.raises(InputError, match=r"a saved org\.apache.*not a kmeans_spark model"):
        KMeansModel.load(saved)


def test_only_a_model_is_overwritten_and_only_when_asked(saved, tmp_path):
    other = fit_in_memory(KMeans(k=2), ROWS)
    with pytest.raises(InputError, match="already exists"):
        other.save(str(saved))
    other.write().overwrite().save(str(saved))
    assert len(KMeansModel.load(saved).clusterCenters()) == 2
    table = tmp_path / "table" / "metadata" / "v1.metadata.json"
    table.parent.mkdir(parents=True)
    table.write_text("kept")
    for path in (tmp_path / "table", table):
        with pytest.raises(InputError, match="not a saved model"):
            other.write().overwrite().save(str(path))
    assert table.read_text() == "kept"


@pytest.fixture(params=["direct", pytest.param("connect", marks=pytest.mark.slow)])
def either_way(request, spark, monkeypatch):
    """Also with no more than Spark Connect has: the readers and writers."""
    if request.param == "connect":
        if not hasattr(spark.range(1), "toArrow"):
            pytest.skip("Spark Connect needs Spark 4")
        monkeypatch.setattr(places, "is_remote", lambda _: True)


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("either_way")
def test_nobody_elses_files_are_overwritten(model, tmp_path):
    released = Path(__file__).parents[2] / "released"
    path = shutil.copytree(released / "format-1/kmeans", tmp_path / "model")
    (path / "card.md").write_text("mine")
    model.write().overwrite().save(str(path))
    assert (KMeansModel.load(path).uid, (path / "card.md").read_text()) == (model.uid, "mine")

    theirs = {
        "model/data/part-00001.parquet": r"no part of a saved model \(data/part-00001.parquet\)",
        "model/metadata/more/notes.txt": "metadata/more/notes.txt",
        "mllib/metadata/part-00000": "not a saved model",
        "table/data/part-00000.parquet": "not a saved model",
    }
    for name, message in theirs.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text('{"class": "org.apache.spark.ml.clustering.KMeansModel"}')
        before = everything_in(tmp_path)
        with pytest.raises(InputError, match=message):
            model.write().overwrite().save(str(tmp_path / name.split("/")[0]))
        assert everything_in(tmp_path) == before


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("cut_short", [False, True])
def test_what_the_first_release_left_through_connect_is_loaded_and_overwritten(
    spark, model, tmp_path, cut_short
):
    released = Path(__file__).parents[2] / "released/folders-1/connect"
    path = shutil.copytree(released, tmp_path / "model")
    if cut_short:
        shutil.copytree(path / "metadata", path / "previous/metadata")
        shutil.move(path / "data", path / "previous/data")
    assert sorted(centre[0] for centre in KMeansModel.load(path).clusterCenters()) == [1, 10]
    model.write().overwrite().save(str(path))
    assert KMeansModel.load(path).uid == model.uid
    assert len(list(path.rglob("*.parquet"))) == 1


def test_a_model_of_a_users_subclass_can_be_overwritten(saved, model):
    rewrite(saved, model, **{"class": "theirs.Model"})
    model.write().overwrite().save(str(saved))
    assert KMeansModel.load(saved).uid == model.uid


def test_a_truncated_model_can_be_overwritten(saved, model):
    os.truncate(saved / METADATA, 100)
    model.write().overwrite().save(str(saved))
    assert KMeansModel.load(saved).uid == model.uid


def fail_at(patch, step, kill):
    """Fail one write or rename. After a kill, nothing more is changed."""
    steps, failed = itertools.count(), []

    def failing(name, method):
        def change(place, *arguments):
            if name != "delete" and next(steps) == step:
                failed.append(name)
                if name == "rename":  # as on an object store: copied, and not yet deleted
                    shutil.copytree(place.local_path(), arguments[0].local_path())
                raise OSError("disk")
            if kill and failed:
                raise OSError("dead")
            return method(place, *arguments)

        return change

    for name in ("write_bytes", "rename", "delete"):
        patch.setattr(Location, name, failing(name, getattr(Location, name)))


@pytest.mark.parametrize("kill", [False, True], ids=["error", "kill"])
@pytest.mark.parametrize("first", [False, True], ids=["overwrite", "first"])
def test_a_save_that_fails_at_any_step_keeps_what_was_there(saved, model, tmp_path, kill, first):
    other = fit_in_memory(KMeans(k=2), ROWS)
    for step in itertools.count():
        path = tmp_path / f"{step}/model"
        if not first:
            shutil.copytree(saved, path)
        with pytest.MonkeyPatch.context() as patch, suppress(OSError):
            fail_at(patch, step, kill)
            other.write().overwrite().save(str(path))
            break
        if not first:
            # A kill just after the last copy leaves the new model whole.
            assert KMeansModel.load(path).uid in (model.uid, kill and other.uid)
        if not kill:
            assert not path.exists() if first else sorted(os.listdir(path)) == ["data", "metadata"]
        other.write().overwrite().save(str(path))
        assert KMeansModel.load(path).uid == other.uid
        assert sorted(os.listdir(path)) == ["data", "metadata"]
    assert step >= 5

"""Models and checkpoints saved by a release must open, whole, in every later one.

The files in tests/released are never edited or made again. A new format gets a new folder.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import kmeans_spark
from kmeans_spark import KMeans
from kmeans_spark.ml.registry import load_model
from tests.released.interrupted import fits
from tests.support import KeptCheckpoints, blobs, configured, fit_in_memory

RELEASED = Path(__file__).parents[2] / "released"
MODELS = sorted(path.parent for path in RELEASED.glob("*/*/expected.json"))


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_model_labels_rows_as_it_did(spark, folder):
    expected, model = json.loads((folder / "expected.json").read_text()), load_model(str(folder))
    assert type(model).__name__ == expected["class"]
    found = model.transform(spark.createDataFrame(expected["rows"], expected["schema"])).collect()
    for name, values in expected["outputs"].items():
        np.testing.assert_allclose([row[name] for row in found], values, rtol=1e-4, atol=1e-6)


def test_every_kind_of_model_has_a_released_file():
    kinds = {json.loads((folder / "expected.json").read_text())["class"] for folder in MODELS}
    assert kinds == {name for name in kmeans_spark.__all__ if name.endswith("Model")}


@pytest.mark.parametrize("release", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_released_checkpoints_are_found_by_their_fingerprints_and_resumed(spark, release):
    costs = json.loads((release / "checkpoint-costs.json").read_text())
    for name, (estimator, df) in fits(spark, release).items():
        (file,), store, seen = release.glob(f"checkpoints/{name}-*.npz"), KeptCheckpoints(), []
        store.kept[file.stem.partition("-")[2]] = file.read_bytes()
        with configured(spark, {"spark.kmeans.driverBytes": "1000000"}):
            model = estimator.watch(seen.append, store).fit(df)
        assert store.reads == 1, name
        assert all(record["iteration"] > 1 for record in seen), name
        assert model.summary.trainingCost == pytest.approx(costs[name], rel=1e-3), name


@pytest.mark.parametrize(
    "file", sorted(RELEASED.glob("*/checkpoint.npz")), ids=lambda p: p.parent.name
)
def test_a_released_checkpoint_leads_to_the_model_of_an_unbroken_fit(file):
    """The checkpoint is of this fit, after its third iteration."""
    rows, seen, store = blobs(500, 2, 1)[0], [], KeptCheckpoints()
    estimator = KMeans(initialCenters=rows[:5], tol=0).watch(seen.append, store)
    whole = fit_in_memory(estimator, rows)
    store.kept, seen[:] = dict.fromkeys(store.kept, file.read_bytes()), []
    resumed = fit_in_memory(estimator, rows)
    assert seen[0]["iteration"] == 4 and resumed.summary.numIter == whole.summary.numIter
    np.testing.assert_allclose(resumed.clusterCenters(), whole.clusterCenters(), atol=1e-12)

"""`kmeans_spark.load`, against what the released models answered in Spark."""

import copy
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmeans_spark
from kmeans_spark import InputError

RELEASED = Path(__file__).parent / "released"
MODELS = sorted(path.parent for path in RELEASED.glob("*/*/expected.json"))


@pytest.mark.parametrize("folder", MODELS, ids=lambda path: path.name)
def test_a_released_model_labels_rows_as_it_did_in_spark(folder):
    expected, model = json.loads((folder / "expected.json").read_text()), kmeans_spark.load(folder)
    kind = model.fitted.kind if "grouped" in folder.name else type(model.fitted)
    assert kind is getattr(kmeans_spark, expected["class"]).kind
    names = [each.split()[0] for each in expected["schema"].split(",")]
    frame, ids = pd.DataFrame(expected["rows"], columns=names), expected["outputs"]["prediction"]
    found = model.transform(frame)
    for name, values in expected["outputs"].items():
        np.testing.assert_allclose(found[name].tolist(), values, rtol=1e-4, atol=1e-6)
    records = [dict(zip(names, row, strict=True)) for row in expected["rows"]]
    assert [model.predict(row) for row in records] == ids
    assert model.predict(records).tolist() == ids
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.predict(frame[names[::-1]]).tolist() == ids


def test_a_stream_and_an_unfinished_overwrite_open():
    stream = kmeans_spark.load(RELEASED / "folders-1/stream")
    newest = kmeans_spark.load(f"file://{RELEASED}/folders-1/stream/model/version-000000000001")
    assert stream.fitted.progress == newest.fitted.progress and newest.fitted.progress.batches == 2
    assert kmeans_spark.load(RELEASED / "folders-1/connect").numClusters > 1


def test_what_is_no_local_model_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="no saved model"):
            kmeans_spark.load(path)
    with pytest.raises(InputError, match="reads local folders"):
        kmeans_spark.load("nosuch://bucket/model")


def test_loading_and_labelling_import_no_pyspark():
    script = (
        "import sys, kmeans_spark; model = kmeans_spark.load(sys.argv[1]);"
        "print(model.predict(model.clusterCenters()).tolist(), 'pyspark' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, RELEASED / "format-1/kmeans"], capture_output=True, text=True
    )
    assert done.stdout.strip() == "[0, 1, 2] False", done.stderr

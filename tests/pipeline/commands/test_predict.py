import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from kmeans_spark import KMeans
from kmeans_spark.pipeline.cli import main


@pytest.fixture(scope="module")
def trained(spark, blobs, tmp_path_factory):
    """A model of the three groups and one stray row, which gets a centre of its own."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "in.csv").write_text(blobs.to_csv(index=False) + "9000,900,900,red\n9001,-200,0,red")
    options = ["--k=4", "--categorical=kind", "--missing-values=-200", "--no-report"]
    assert main(["train", f"--input={folder}/in.csv", f"--output={folder}/out", *options]) == 0
    return folder / "out"


def test_features_are_found_by_name_with_none_of_the_training_options(
    command, trained, blobs, save
):
    fresh = blobs.rename(columns={"x": " X "}).iloc[:, ::-1]
    path = save(fresh.to_csv(index=False, sep=";", decimal=",") + "red;0;-200;9001\n")
    done = command("predict", model=trained, input=path)
    rows, before = done.assignments, pd.read_parquet(trained / "assignments")
    assert rows.prediction[:60].tolist() == before.prediction[:60].tolist()
    np.testing.assert_allclose(rows.distance[:60], before.distance[:60])
    assert rows.reason.iloc[-1] == "X is missing"
    assert done.summary["drift"]["share_shift"] == pytest.approx(1 / 61)


def test_drift_shows_and_far_rows_and_tiny_clusters_are_flagged(command, trained, blobs, tmp_path):
    strays = pd.DataFrame({"id": ["far", "stray"], "x": [-9, 900], "y.z": [0, 900], "kind": "red"})
    pd.concat([blobs[:30], strays]).to_parquet(tmp_path / "new.parquet", index=False)
    done = command(
        "predict", model=trained / "model", input=tmp_path / "new.parquet", flag_outliers=0.9
    )
    rows, summary = done.assignments, done.summary
    assert rows.distance.iloc[-1] == 0
    assert set(rows.id[rows.outlier]) == {*rows[:30].nlargest(3, "distance").id, "far", "stray"}
    assert summary["outliers"] == 5
    assert sorted(summary["shares"]) == [0, 0, 1 / 32, 31 / 32]
    before = pd.read_parquet(trained / "assignments").distance.mean()
    assert summary["drift"]["mean_distance_ratio"] == pytest.approx(rows.distance.mean() / before)


def test_a_model_saved_by_the_library_labels_json_with_a_word_in_it(spark, command, save, tmp_path):
    frame = spark.createDataFrame([(0.0,), (10.0,)], ["x"])
    KMeans(k=2, featuresCols=["x"]).fit(frame).save(str(tmp_path / "plain"))
    path = save('{"x": 1}\n{"x": "ten"}\n{"x": 8}\n{"x": 9.5}\n', "new.json")
    done = command("predict", model=tmp_path / "plain", input=path)
    rows = done.assignments
    np.testing.assert_allclose(rows.distance, [1, np.nan, 2, 0.5])
    assert (rows.x[1], rows.reason[1]) == ("ten", 'x is not a number: "ten"')
    assert done.summary["drift"]["drifted"] == []


def test_numbers_in_text_are_read_from_parquet_that_also_has_vectors(spark, command, tmp_path):
    rows = [(f"{x}", "1", Vectors.dense(x)) for x in (0.0, 2.0, 10.0)]
    spark.createDataFrame(rows, ["x.y", "w", "v"]).write.parquet(str(tmp_path / "in"))
    done = command(
        "train",
        "--no-report",
        input=tmp_path / "in",
        k=2,
        features="x.y",
        weight_col="w",
        scaling="none",
    )
    found = done.assignments.sort_values("x.y")
    assert found["x.y"].tolist() == ["0.0", "10.0", "2.0"]
    assert found.distance.tolist() == [1, 0, 1]
    assert [vector["values"][0] for vector in found.v] == [0, 10, 2]


def test_a_variant_is_written_to_csv_as_json(spark, command, trained, tmp_path):
    if spark.version < "4":
        pytest.skip("variants came with Spark 4")
    cells = "0d as x", "0d as `y.z`", "'red' as kind", "parse_json('{\"a\": 1}') as v"
    spark.range(1).selectExpr(*cells).write.parquet(str(tmp_path / "in"))
    done = command("predict", model=trained, input=tmp_path / "in", output_format="csv")
    assert done.summary["rows_used"] == 1
    written = pd.concat(map(pd.read_csv, (done.folder / "assignments").glob("*.csv")))
    assert written.v.tolist() == ['{"a":1}']


def test_what_cannot_be_predicted_is_refused_and_the_model_survives(
    command, trained, save, tmp_path
):
    path = save("x,y.zz,kind\n1,2,red\n")
    assert "did you mean y.zz" in command("predict", model=trained, input=path).refusal
    assert "there is no model" in command("predict", model=tmp_path, input=path).refusal
    inside = command("predict", "--overwrite", model=trained, input=path, output=trained)
    assert "is an input" in inside.refusal
    assert (trained / "model").is_dir()

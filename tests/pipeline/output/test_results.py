"""What a command publishes, and what another command makes of it."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import calinski_harabasz_score

from kmeans_spark import KMeans
from kmeans_spark.errors import InputError
from kmeans_spark.pipeline.columns.added import written_names
from kmeans_spark.pipeline.output import writing
from tests.support import fit_in_memory

pytestmark = pytest.mark.usefixtures("on_the_driver")


@pytest.fixture
def predict(command, spark, save, tmp_path):
    """Label two files, whose text would mislead a count of lines."""
    model = KMeans(featuresCols=["x"]).fit(spark.createDataFrame([(0.0,), (9.0,)], "x double"))
    model.save(str(tmp_path / "model"))
    save('x,note\n1,"a\nb"\n2,"c\rd ""e"""\n3,\\\n', "in/a.csv")
    save('x,note\n8,#\n9,"\r\n"\n', "in/b.csv")
    places = {"model": tmp_path / "model", "input": tmp_path / "in"}
    return lambda **options: command("predict", "--overwrite", **places, **options)


def lose_a_part(folder):
    max(folder.glob("part-*"), key=lambda part: part.stat().st_size).unlink()


@pytest.mark.parametrize("form", ["parquet", "csv", pytest.param("table", marks=pytest.mark.slow)])
def test_nothing_is_published_if_a_part_is_lost(predict, spark, tmp_path, monkeypatch, form):
    options = {"output_table": "counted"} if form == "table" else {"output_format": form}
    options |= {"where": "x < 9"} if form == "parquet" else {}
    before = predict(**options).summary
    assert before["rows"] == (4 if form == "parquet" else 5)
    write = writing._write

    def losing(frame, format, settings, path):
        write(frame, format, settings, path)
        if format == form or form == "table":
            lose_a_part(Path(path.removeprefix("file:")))

    monkeypatch.setattr(writing, "_write", losing)
    failed = predict(**options)
    assert failed.status == 1 and f"read {before['rows']} rows, but" in failed.err
    failed.status = 0
    assert failed.summary == before
    if form == "table":
        assert spark.table("counted").count() == 5
        spark.sql("drop table counted")


def test_evaluate_uses_the_features_whose_names_the_added_columns_took(command, save, tmp_path):
    names = ["distance", "Prediction", "reason", "input_reason"]
    points = np.random.default_rng(0).normal(size=(40, 4)) + np.repeat([0, 4], 20)[:, None]
    table = pd.DataFrame(points, columns=names).assign(input_distance=np.arange(40) % 7)
    path = save(table.to_csv(index=False))
    trained = command(
        "train", "--no-report", input=path, features=",".join(names), k=2, scaling="none"
    )
    expected = calinski_harabasz_score(points, trained.assignments["prediction"])
    assignments = trained.folder / "assignments"
    for options in ({}, {"model": trained.folder}):
        done = command(
            "evaluate", "--overwrite", input=assignments, output=tmp_path / "e", **options
        )
        assert done.summary["metrics"]["calinskiHarabasz"] == pytest.approx(expected)
        assert done.summary["features"] == names
    again = command("predict", model=trained.folder, input=assignments, output=tmp_path / "p")
    assert "the model's feature is input_input_distance" in again.refusal

    # Nor does a command that writes no model remove one.
    copy = shutil.copytree(trained.folder, tmp_path / "copy")
    for name in ("evaluate", "predict"):
        for flags in ([], ["--overwrite"]):
            done = command(name, *flags, model=trained.folder, input=path, output=copy)
            assert "model would be lost" in done.refusal
    assert (copy / "model/metadata/part-00000").exists()


@pytest.mark.parametrize(
    ("column", "names", "expected"),
    [
        ("outlier", "input_outlier prediction distance outlier reason", "input_outlier"),
        ("probability", "input_probability prediction distance probability reason", None),
        ("segment", "input_segment segment gap outlier reason truth", "input_segment"),
        ("distance", "distance prediction gap reason", "distance"),
        ("distance", "input_distance distance", "distance"),
        ("x", "input_x x y z reason", "x"),
    ],
)
def test_a_column_is_looked_for_under_a_prefix_only_in_assignments(column, names, expected):
    model = fit_in_memory(KMeans(), np.eye(2))
    assert written_names([column], names.split(), model) == {column: expected or f"input_{column}"}


def test_a_model_that_does_not_settle_the_prefix_asks_for_the_features():
    names = ["input_distance", "input_input_distance", "prediction", "distance", "reason"]
    with pytest.raises(InputError, match="may be input_distance or input_input_distance"):
        written_names(["distance"], names, fit_in_memory(KMeans(), np.eye(2)))

"""`--k` with several values, the estimators that find k, and `evaluate`."""

import pytest
from sklearn import metrics
from sklearn.preprocessing import scale

from kmeans_spark.pipeline.cli import main, parse
from kmeans_spark.pipeline.commands.choosing import values_of

pytestmark = pytest.mark.usefixtures("on_the_driver")


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("k = 5", None),
        ("k = '5'", None),
        ("k = '2 .. 4'", range(2, 5)),
        ("k = '2, 8'", [2, 8]),
        ("k = [2, 8]", [2, 8]),
        ("k = 'Auto'", "auto"),
    ],
)
def test_k_is_read_as_people_write_it(save, line, values):
    assert values_of(parse(["train", "--config", str(save(line, "job.toml"))])) == values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --k 2-20", "a range such as 2..20"),
        ("train --k 9..2", "did you mean 2..9?"),
        ("train --k 0..5", "at least 1"),
        ("train --k 1,000", "such as 1000"),
        ("train --k 2..999999999", "At most 200"),
        ("train --k auto --warm-start old", "one --k"),
        ("train --k auto --algorithm lbg", "cannot be chosen for LBG"),
        ("train --k auto --algorithm xmeans", "no option --k"),
        ("evaluate --input a --scaling zscore", "scaling must be"),
    ],
)
def test_a_bad_request_is_refused_before_spark_starts(capsys, arguments, message):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_a_range_trains_the_best_k_and_evaluate_finds_its_model(
    command, blobs, blobs_csv, tmp_path
):
    trained = command("train", input=blobs_csv, k="2..6", scaling="standard")
    choice = trained.summary["choice"]
    assert trained.summary["sizes"] == [30, 20, 10]
    assert [trial["k"] for trial in choice["table"]] == [2, 3, 4, 5, 6]
    assert choice["reason"] in trained.out
    assert choice["reason"] in trained.report
    assert "Silhouette by the number of clusters" in trained.report

    assignments, output = trained.folder / "assignments", tmp_path / "scores"
    found = command("evaluate", input=assignments, label_col="kind", output=output).summary
    expected = metrics.calinski_harabasz_score(scale(blobs[["x", "y.z"]]), blobs.kind)
    assert found["metrics"]["calinskiHarabasz"] == pytest.approx(expected)
    assert found["metrics"]["bic"] == pytest.approx(choice["table"][1]["bic"])
    assert (found["metrics"]["ari"], found["k"], found["rows_used"]) == (1, 3, 60)
    assert command("evaluate", "--overwrite", input=assignments).status == 2
    assert (trained.folder / "model").exists()


def test_evaluate_labels_rows_with_a_model_that_found_its_own_k(command, blobs_csv, tmp_path):
    trained = command("train", "--no-report", input=blobs_csv, algorithm="xmeans", k_max=9)
    found = command("evaluate", input=blobs_csv, model=trained.folder, output=tmp_path / "scores")
    assert found.summary["k"] == trained.summary["k"] == 3
    assert found.summary["metrics"]["sse"] == pytest.approx(trained.summary["cost"])


def test_evaluate_takes_any_column_and_needs_no_output(spark, blobs, save, capsys):
    table = blobs.assign(segment=blobs.kind.map({"red": 7, "green": 8, "blue": 9}).astype("Int64"))
    table.loc[0, "segment"] = None
    path = save(table.to_csv(index=False))
    assert main(["evaluate", "--input", str(path), "--prediction-col", "segment"]) == 0
    out, rest = capsys.readouterr().out, blobs[1:]
    assert "3 clusters of 59 of 60 rows" in out
    assert f"{metrics.silhouette_score(rest[['x', 'y.z']], rest.kind):.6g}" in out


def test_evaluate_counts_the_rows_that_it_cannot_read(command, blobs, save):
    table = blobs.assign(w=[0] * 10 + [-1] * 15 + [1] * 35).to_csv(index=False)
    path = save(table + "9001,1,2,red,1,extra\n" * 5)
    done = command("evaluate", input=path, prediction_col="kind", weight_col="w")
    assert "20 of 55 rows" in done.refusal


@pytest.mark.slow
def test_a_marker_of_missing_measurements_spares_ids_clusters_and_classes(
    command, blobs, save, tmp_path
):
    table = blobs.assign(id=range(60), kind=blobs.kind.factorize()[0])
    path = save(table.to_csv(index=False))
    trained = command("train", "--no-report", input=path, k=3, exclude="kind", missing_values=0)
    assert trained.assignments.id.tolist() == list(range(60))

    options = {"label_col": "kind", "prediction_col": "kind", "output": tmp_path / "scores"}
    found = command("evaluate", input=path, model=trained.folder, **options).summary
    assert (found["k"], found["rows_used"], found["metrics"]["ari"]) == (3, 60, 1)
    assignments = trained.folder / "assignments"
    found = command(
        "evaluate", input=assignments, missing_values=2, output=tmp_path / "two"
    ).summary
    assert (found["k"], found["rows_used"]) == (2, 50)

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from kmeans_spark import KMeansModel
from kmeans_spark.insight import sample
from kmeans_spark.pipeline.output.checkpoints import Checkpoints

ROOT = Path(__file__).parents[3]


def test_the_example_finds_the_penguins_species(command, monkeypatch):
    monkeypatch.chdir(ROOT)
    done = command("train", config="conf/penguins.toml", input=ROOT / "examples/penguins.csv")
    summary, rows = done.summary, done.assignments
    assert (summary["k"], summary["rows"], summary["rows_used"]) == (3, 344, 342)
    placed = rows.dropna(subset="prediction")
    assert adjusted_rand_score(placed.species, placed.prediction) > 0.75

    features = placed[summary["features"]].astype(float)
    means = features.groupby(placed.prediction).mean()
    np.testing.assert_allclose(summary["centers"], means, rtol=1e-9)
    assert summary["sizes"] == placed.prediction.value_counts().sort_index().tolist()
    assert summary["cost"] == pytest.approx((placed.distance**2).sum())
    assert summary["invalid_reasons"]["body_mass_g is missing"] == 2
    assert summary["options"]["scaling"] == "auto"
    assert {"history", "versions", "seconds", "converged", "iterations"} <= summary.keys()
    assert "3 clusters of 342 rows" in done.out
    assert "Left out species, island, sex: text" in done.err
    visible = {each.name for each in done.folder.iterdir() if each.name[0] != "."}
    assert visible == {"model", "assignments", "report.html", "summary.json"}


def test_bad_rows_are_kept_with_their_reasons_and_do_not_move_the_centres(command, blobs, save):
    extra = ["9001,about 5,1,red", "9002,,inf,red", "9003,1,2,3,red", "Total,900,900,"]
    done = command("train", input=save(blobs.to_csv(index=False) + "\n".join(extra)), k=3)
    rows = done.assignments
    assert rows.id.tolist() == [*blobs.id, "9001", "9002", "9003", "Total"]
    assert rows.prediction.isna().tolist() == [False] * 60 + [True] * 4
    assert rows.reason.dropna().tolist() == [
        'x is not a number: "about 5"',
        "x is missing; y.z is infinite",
        'the row does not have 4 cells: "9003,1,2,3,red"',
        'the row is a total: "Total,900,900,"',
    ]
    expected = blobs.groupby("kind")[["x", "y.z"]].mean().sort_values("x")
    np.testing.assert_allclose(sorted(done.summary["centers"]), expected, rtol=1e-9)
    assert (done.summary["rows"], done.summary["rows_used"]) == (64, 60)


def test_too_many_bad_rows_fail_by_name_and_leave_the_previous_result(
    command, blobs, blobs_csv, save
):
    first = command("train", "--no-report", input=blobs_csv, k=3).summary
    holed = blobs.copy()
    holed.loc[:9, "x"], holed.loc[10:19, "y.z"] = None, None
    path = save(holed.to_csv(index=False))
    failed = command("train", "--overwrite", input=path, k=3, handle_invalid="skip")
    assert "20 of 60 rows" in failed.refusal
    assert "x is missing (10), y.z is missing (10)" in failed.refusal
    early = command("train", "--overwrite", input=path, k=3, max_invalid=0.1)
    assert "at least 10 of 60" in early.refusal
    assert "--overwrite" in command("train", input=blobs_csv).refusal
    assert json.loads((failed.folder / "summary.json").read_text()) == first

    for path in (failed.folder / "assignments", failed.folder):
        assert "input" in command("train", "--overwrite", input=path).refusal
    assert len(pd.read_parquet(failed.folder / "assignments")) == 60


def test_csv_output_loses_no_column_and_holds_no_formula(command, blobs, save):
    texts = ["=1+1", 'a "b",\nc', "-5", "-cmd|x"]
    table = blobs.rename(columns={"x": "distance", "kind": "Prediction"}).assign(note=texts * 15)
    done = command("train", input=save(table.to_csv(index=False)), k=3, output_format="csv")
    assert done.summary["features"] == ["distance", "y.z"]
    (part,) = (done.folder / "assignments").glob("*.csv")
    rows = pd.read_csv(part, dtype={"id": str})
    assert rows.id.tolist() == blobs.id.tolist()
    assert rows.input_distance.tolist() == blobs.x.tolist()
    assert adjusted_rand_score(rows.input_Prediction, rows.prediction) == 1
    assert rows.note[:4].tolist() == ["'=1+1", 'a "b",\nc', "-5", "'-cmd|x"]


def test_a_table_is_filtered_weighted_and_written_to_a_table(spark, command, blobs):
    spark.createDataFrame(blobs.assign(w=np.arange(60) + 1)).createOrReplaceTempView("visits")
    options = {"table": "visits", "where": "kind <> 'blue'", "weight_col": "W", "id": "id"}
    done = command("train", "--no-report", k=2, output_table="segments", **options)
    assert done.summary["rows"] == spark.table("segments").count() == 50
    red = np.average(blobs[["x", "y.z"]][:30], weights=np.arange(30) + 1, axis=0)
    np.testing.assert_allclose(min(done.summary["centers"]), red, rtol=1e-9)
    assert not (done.folder / "assignments").exists()
    again = command("train", "--overwrite", table="segments", output_table="segments")
    assert "is an input" in again.refusal
    spark.sql("drop table segments")


def test_a_warm_start_from_the_output_itself_keeps_the_clusters_numbers(
    command, blobs, save, tmp_path
):
    nightly = ("train", "--overwrite", "--warm-start", tmp_path / "out")
    first = command(*nightly, input=save(blobs.to_csv(index=False)), k=3)
    before = first.assignments.set_index("id").prediction
    assert "starts afresh" in first.err

    moved = blobs.assign(x=blobs.x + 2, extra=np.arange(60) % 7 * 100).iloc[::-1, ::-1]
    second = command(*nightly, input=save(moved.to_csv(index=False)))
    assert second.summary["features"] == ["x", "y.z"]
    assert second.assignments.set_index("id").prediction.sort_index().equals(before)
    assert second.report.count("x went from") == 3


@pytest.mark.usefixtures("on_the_driver")
@pytest.mark.slow
def test_a_warm_start_gives_features_and_categories_each_its_own_default(
    command, blobs, blobs_csv, save
):
    first = command("train", "--no-report", input=blobs_csv, k=3, categorical="kind")
    path = save(blobs.assign(extra=np.arange(60) % 7).to_csv(index=False))
    nightly = ("train", "--no-report", "--overwrite", "--warm-start", first.folder)
    expected = first.summary["features"]
    assert command(*nightly, input=path, features="x,y.z").summary["features"] == expected
    assert command(*nightly, input=path, categorical="kind").summary["features"] == expected


def test_an_interrupted_fit_resumes_to_the_same_result(command, save, tmp_path, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(1).random((300, 2)) * [1, 9], columns=["a", "b"])
    options = {"input": save(table.to_csv(index=False)), "k": 7, "checkpoint_seconds": 0}
    options |= {"max_iter": 4, "init_mode": "random", "tol": 0, "scaling": "none"}
    whole = command("train", "--no-refine", output=tmp_path / "whole", **options)
    assert "b holds 98" in whole.summary["warnings"][0]
    save_state = Checkpoints.save

    def save_and_stop(*arguments):
        save_state(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_and_stop)
        assert command("train", "--no-refine", **options).status == 1
    resumed = command("train", "--no-refine", **options)
    assert "Resumed from the checkpoint" in resumed.err
    assert resumed.summary["centers"] == whole.summary["centers"]
    assert not (resumed.folder / ".kmeans-spark").exists()


def test_libsvm_is_clustered_sparse_and_reported_by_its_terms(command, save):
    lines = [f"{n % 2} {1 + 2 * (n % 2)}:{9 + n % 3} {2 + 2 * (n % 2)}:5 5:1" for n in range(20)]
    names = save("\n".join(["wing", "lift", "cell", "<b>gene", "the", "unused"]), "terms.txt")
    done = command("train", input=save("\n".join(lines), "a.libsvm"), k=2, feature_names=names)
    rows = done.assignments
    assert adjusted_rand_score(rows.label, rows.prediction) == 1
    assert (rows.features[0]["type"], rows.features[0]["size"]) == (0, 6)
    assert '"term">cell</span> <span class="term">&lt;b&gt;gene</span>' in done.report
    assert len(KMeansModel.load(str(done.folder / "model")).clusterCenters()[0]) == 6


def test_a_dry_run_shows_the_reading_and_writes_nothing(command, save):
    path = save("Report\n\nid;x;y\n01;1,5;-200\n02;2,5;3\n")
    done = command("train", "--dry-run", "--missing-values", "-200,-999", input=path)
    assert "2 rows in 1 file" in done.out
    assert "separator ';'" in done.out
    assert ["y", "bigint", "1", "feature", "|", "3"] in [s.split() for s in done.out.splitlines()]
    assert not done.folder.exists()


def test_credentials_reach_neither_the_log_nor_the_summary(command, blobs, save):
    path = save(blobs.to_csv(index=False), "token=hunter2;/a.csv")
    done = command("train", input=path, k=2, conf="spark.hadoop.fs.s3a.secret.key=hunter3")
    missing = command("train", "--overwrite", input="nowhere://ann:hunter4@bucket/a.csv")
    assert "No FileSystem for scheme" in missing.refusal
    assert "hunter" not in done.err + done.out + done.report + str(done.summary) + missing.err


@pytest.mark.slow
def test_every_wild_file_gives_its_expected_answer(command, shared_data):
    wild = shared_data / "wild"
    for name, expected in json.loads((wild / "expected.json").read_text()).items():
        done = command("train", "--overwrite", *expected.get("options", ()), input=wild / name, k=2)
        summary = done.summary
        assert (summary["rows"], summary["features"]) == (expected["rows"], expected["features"])
        assert summary["rows"] - summary["rows_used"] == expected["incomplete_rows"]
        assert done.assignments[expected["column"]].sum() == pytest.approx(expected["column_sum"])


@pytest.mark.slow
def test_cosine_finds_the_topics_of_classic3_and_names_them(command, shared_data):
    files = {"input": "classic3.libsvm", "feature_names": "classic3.terms.txt"}
    done = command(
        "train", k=3, distance="cosine", **{k: shared_data / v for k, v in files.items()}
    )
    rows = done.assignments
    assert normalized_mutual_info_score(rows.label, rows.prediction) > 0.8
    assert '"term">boundary<' in done.report


def test_the_report_finds_the_farthest_rows_outside_its_sample(command, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 400)
    table = pd.DataFrame({"id": [f"r{n}" for n in range(5000)]})
    table["v"] = list(np.random.default_rng(0).normal(size=(5000, 3)))
    table["since"] = np.datetime64("0001-01-01", "us")  # a warehouse's "never"
    table.to_parquet(tmp_path / "in.parquet")
    done = command("train", input=tmp_path / "in.parquet", k=2)
    quoted = re.findall(r"<td>(r\d+)</td>", done.report.partition("Outlying rows")[2])
    assert quoted == done.assignments.nlargest(10, "distance").id.tolist()


@pytest.mark.slow
def test_another_file_system_serves_as_input_and_output(spark, command, blobs_csv, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.lake.link./data", tmp_path.as_uri())
    options = {"input": "viewfs://lake/data/*.csv", "output": "viewfs://lake/data/out"}
    for k in (2, 3):
        done = command("train", "--overwrite", k=k, **options)
        assert done.status == 0, done.err
    assert pd.read_parquet(tmp_path / "out" / "assignments").prediction.nunique() == 3


@pytest.mark.usefixtures("on_the_driver")
def test_a_warm_start_inherits_the_algorithm_and_its_options(command, blobs, save):
    table = blobs.assign(w=np.arange(60) % 3 + 1.0, x=blobs.x.mask(blobs.index == 3))
    options = {"algorithm": "fuzzy", "m": 1.4, "weight_col": "w", "handle_invalid": "impute"}
    first = command("train", "--no-report", input=save(table.to_csv(index=False)), k=3, **options)
    before, path = first.summary, save(table.assign(x=-table.x).to_csv(index=False))
    second = command("train", "--overwrite", "--warm-start", first.folder, input=path)
    assert second.summary["algorithm"] == "fuzzy" and second.summary["rows_invalid"] == 0
    for flag in ("m", "weight-col", "handle-invalid"):
        assert second.summary["options"][flag] == before["options"][flag]
    moved = [rows for old, new, rows in second.summary["warm_start"]["moves"] if old != new]
    assert moved and "are in another cluster" in second.summary["warnings"][0]
    assert "from cluster" in second.out and "Who moved where" in second.report


@pytest.mark.usefixtures("on_the_driver")
@pytest.mark.parametrize(
    ("name", "flag"), [("probability", "--algorithm=soft"), ("outlier", "--trim=0.1")]
)
def test_a_feature_named_like_an_added_column_is_renamed(command, blobs, save, name, flag):
    path = save(blobs.rename(columns={"x": name}).to_csv(index=False))
    rows = command(
        "train", "--no-report", flag, input=path, k=3, features=f"{name},y.z"
    ).assignments
    assert rows.sort_values("id")[f"input_{name}"].tolist() == blobs.x.tolist()
    assert rows[name].notna().all()


@pytest.mark.usefixtures("on_the_driver")
def test_a_failed_report_does_not_cost_the_fit(command, blobs_csv, monkeypatch):
    monkeypatch.setattr("kmeans_spark.insight.report.page.render", lambda run: 1 / 0)
    done = command("train", input=blobs_csv, k=3)
    assert done.summary["sizes"] == [30, 20, 10] and not (done.folder / "report.html").exists()
    assert "There is no report.html: ZeroDivisionError" in done.summary["warnings"][0]


@pytest.mark.usefixtures("on_the_driver")
def test_categories_survive_a_missing_value_and_new_ones_are_counted(command, save, tmp_path):
    plans = [1] * 6 + [2] * 4
    table = pd.DataFrame({"x": np.arange(10) / 100, "plan": plans})
    first = command(
        "train", "--no-report", input=save(table.to_csv(index=False)), k=2, categorical="plan"
    )
    later = save(table.assign(plan=[*plans[:8], 3, None]).to_csv(index=False))  # now 1.0 and 2.0
    done = command("predict", input=later, model=first.folder, output=tmp_path / "later")
    assert done.assignments.sort_values("x").prediction[:8].tolist() == [0] * 6 + [1] * 2
    assert done.summary["unseen_categories"] == {"plan": 1}
    assert "In 1 row, plan has a value" in done.summary["warnings"][0]


def test_scattered_gaps_past_a_given_limit_are_refused_with_the_remedy(command, save):
    path = save("a,b,c\n1,,3\n,2,3\n1,2,\n4,5,6\n7,8,9\n")
    assert "--handle-invalid impute" in command("train", input=path, max_invalid=0.25).refusal

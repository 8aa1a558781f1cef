"""--group-col."""

import pandas as pd
import pytest

import kmeans_spark


@pytest.mark.slow
def test_train_predict_and_export_by_group(command, blobs, save, tmp_path):
    names = ["NA", "007", "<b>7", ""]
    parts = [blobs.assign(shop=name, x=blobs.x + 100 * at) for at, name in enumerate(names)]
    table = pd.concat([*parts, blobs[:1].assign(shop="=tiny")]).drop(columns="id")
    path = save(table.to_csv(index=False))
    trained = command("train", input=path, k=3, group_col="shop")
    groups = trained.summary["groups"]
    assert trained.summary["features"] == ["x", "y.z"]
    assert {(*each["key"],): each["sizes"] for each in groups["largest"]} == {
        **{(name or None,): [30, 20, 10] for name in names},
        ("=tiny",): [1],
    }
    assert trained.assignments.groupby(["shop", "kind"]).prediction.nunique().max() == 1
    assert "&lt;b&gt;7" in trained.report
    assert "fewer distinct rows than k" in trained.report
    assert "241 of 241 rows in 5 groups" in trained.out
    loaded = kmeans_spark.load(trained.folder)
    assert loaded.predict({"x": 150, "y.z": 10, "shop": "007"}) == 1

    later = pd.concat([parts[1], blobs.assign(shop="7")]).drop(columns="id")
    options = {"input": save(later.to_csv(index=False), "later.csv"), "model": trained.folder}
    scored = command("predict", output=tmp_path / "later", **options)
    assert scored.summary["sizes"] == [30, 20, 10]
    assert scored.summary["groups"]["largest_without_model"] == [{"key": ["7"], "rows": 60}]
    assert set(scored.assignments.query("shop == '7'").reason) == {"its group has no model"}
    assert "60 rows in 1 group without a model" in scored.report
    refused = command("predict", output=tmp_path / "drift", max_drift=0.1, **options)
    assert "--max-drift is for one model" in refused.refusal

    assert command("export", model=trained.folder, output=tmp_path / "centres.csv").status == 0
    centres = pd.read_csv(tmp_path / "centres.csv", dtype={"shop": str})
    assert (list(centres), len(centres)) == (["shop", "cluster", "x", "y.z"], 13)
    assert "'=tiny" in set(centres.shop)


def test_k_is_not_chosen_by_group(command, blobs_csv):
    assert "give --k as one number" in command("train", input=blobs_csv, group_col="kind").refusal

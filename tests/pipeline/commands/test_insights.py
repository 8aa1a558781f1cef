"""Profiles, names and drift through the commands, and on Spark's frames."""

import json

import numpy as np
import pandas as pd
import pytest

import kmeans_spark
from kmeans_spark import KMeans
from kmeans_spark.insight import sample
from kmeans_spark.pipeline.cli import main


def shoppers(rows, seed):
    random = np.random.default_rng(seed)
    group = random.choice(3, rows, p=[0.6, 0.3, 0.1])
    return pd.DataFrame(
        {
            "spend": random.lognormal(np.array([4, 4, 7])[group], 0.4).round(2),
            "visits": random.normal(np.array([2, 12, 7])[group], 1).round(2),
            "bought": (random.random(rows) < np.array([0.05, 0.2, 0.7])[group]).astype(int),
            "margin": random.lognormal(group, 1).round(2),
            "plan": np.array(["free", "plus", "team"])[group],
        }
    )


@pytest.fixture(scope="module")
def october(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("october")
    shoppers(600, 0).to_csv(folder / "in.csv", index=False, sep=";", decimal=",")
    flags = "--k=3 --trim=0.05 --categorical=plan --profile=bought,Margin"
    places = [f"--input={folder}/in.csv", f"--output={folder}/out"]
    assert main(["train", *places, *flags.split(), '--names="0=the ""usual"" ${x}"']) == 0
    return folder / "out"


def test_the_summary_profiles_the_rows_that_were_written(october):
    summary = json.loads((october / "summary.json").read_text())
    rows, profile = pd.read_parquet(october / "assignments"), summary["profile"]
    groups = rows.groupby("prediction")
    assert summary["features"][:3] == ["spend", "visits", "plan=free"]
    np.testing.assert_allclose(profile["spend"]["mean"], groups.spend.mean())
    np.testing.assert_allclose(profile["spend"]["median"], groups.spend.median())
    np.testing.assert_allclose(profile["bought"]["rate"], groups.bought.mean())
    shares = groups.margin.sum() / rows.margin.sum()
    np.testing.assert_allclose(profile["margin"]["share_of_total"], shares)
    assert min(rule["agreement"] for rule in summary["rules"]) > 0.95
    assert summary["names"][0] == 'the "usual" ${x}' and "visits" in summary["names"][1]
    assert rows.prediction_name.tolist() == [summary["names"][each] for each in rows.prediction]
    page = (october / "report.html").read_text("utf-8")
    for words in "the &#34;usual&#34; ${x}", "share of all margin", "counts as one column":
        assert words in page
    assert kmeans_spark.load(october).clusterNames == summary["names"]


def test_drift_is_named_and_can_stop_the_job(command, october, save):
    fresh = shoppers(400, 1)
    calm = command("predict", model=october, input=save(fresh.to_csv(index=False)), max_drift=0.1)
    assert calm.summary["drift"]["drifted"] == [] and "No column has drifted" in calm.report
    before = calm.summary

    changed = fresh.assign(spend=fresh.spend / 100, plan=fresh.plan.replace("plus", "gold"))
    options = {"model": october, "input": save(changed.to_csv(index=False))}
    stopped = command("predict", "--overwrite", max_drift=0.5, **options)
    assert stopped.status == 3 and "allows in spend; nothing is published" in stopped.err
    assert calm.summary == before

    done = command("predict", "--overwrite", **options)
    drift = done.summary["drift"]
    assert drift["drifted"] == ["spend", "plan"] and "spend has drifted" in done.report
    assert drift["columns"]["plan"]["unseen"] == pytest.approx((fresh.plan == "plus").mean())


@pytest.mark.slow
def test_names_survive_a_warm_start_and_an_emptied_column_is_named(command, october, save):
    table = shoppers(500, 2)
    path = save(table.to_csv(index=False))
    done = command("train", input=path, warm_start=october, names="2=whales")
    assert done.summary["names"] == [*kmeans_spark.load(october).clusterNames[:2], "whales"]
    path = save(table.assign(visits=table.visits[::2]).to_csv(index=False))
    emptied = command("predict", model=october, input=path, output=done.folder.parent / "other")
    assert emptied.status == 2 and "visits has drifted: 50% missing" in emptied.err


@pytest.mark.slow
def test_dates_are_profiled_as_dates_and_a_sequence_model_refuses_max_drift(command, save):
    rows = [f"{'abab' if day < 15 else 'cdcd'},2024-01-{day}\n" for day in range(10, 20)]
    path = save("pages,seen\n" + "".join(rows))
    done = command("train", input=path, algorithm="sequence", features="pages", k=2, profile="seen")
    assert "2024-01-12" in done.out and "<b>2024-01-17</b>" in done.report
    options = {"model": done.folder, "output": done.folder.parent / "other", "max_drift": 0.1}
    assert "compares columns" in command("predict", input=path, **options).refusal


@pytest.mark.parametrize("names", ["a,b,c", "5=a", "a,1=b", "0=a,0=b", "a,a"])
def test_bad_names_are_refused_before_anything_is_read(command, names):
    assert "name" in command("train", input="nowhere.csv", k=2, names=names).refusal


def test_a_spark_frame_gives_the_figures_of_its_rows(spark, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 500)
    table = shoppers(3000, 3)
    table["joined"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index % 90, "D")).date
    frame = spark.createDataFrame(table)
    columns = {"featuresCols": ["spend", "visits", "joined"], "categoricalCols": ["plan"]}
    model = KMeans(k=3, scaling="auto", refine=False, **columns).fit(frame)
    profile, groups = model.profile(frame, "margin"), table.groupby(model.predict(table))
    assert profile["rows"].tolist() == groups.size().tolist()
    np.testing.assert_allclose(profile["margin"]["total"], groups.margin.sum())
    np.testing.assert_allclose(profile["spend"]["mean"], groups.spend.mean())
    np.testing.assert_allclose(profile["visits"]["median"], groups.visits.median(), atol=0.5)
    assert profile["joined"]["median"].dt.year.tolist() == [2020] * 3
    assert model.drift(frame.withColumn("visits", frame.visits + 3)).drifted == ["visits"]
    model.setClusterNames(["a", "b", "c"])
    assert "Rule of thumb" in model.report(frame)
    pairs = model.transform(frame).select("prediction", "prediction_name").distinct().collect()
    assert sorted(map(tuple, pairs)) == [(0, "a"), (1, "b"), (2, "c")]

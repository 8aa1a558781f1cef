"""`train` on tables as they come: with no k, dates, gaps and long tails."""

import numpy as np
import pandas as pd
import pytest

from kmeans_spark import load

pytestmark = pytest.mark.usefixtures("on_the_driver")


def test_with_no_options_one_cloud_is_prepared_and_split(command, save):
    random = np.random.default_rng(0)
    columns = {"age": random.uniform(20, 70, 900), "spend": random.lognormal(5, 1.5, 900)}
    done = command("train", input=save(pd.DataFrame(columns).round(2).to_csv(index=False)))
    summary = done.summary
    assert 3 <= summary["k"] == summary["choice"]["k"] == summary["choice"]["split"]["k"] <= 10
    assert min(summary["sizes"]) >= 18
    assert "no clearly separate groups" in done.out
    assert "spend: long tail drawn in" in done.err


def test_dates_in_text_are_features_and_are_written_as_they_came(command, save, tmp_path):
    days = ["03/01/2020", "5/1/2020", "13/06/2024", "15/06/2024"] * 3 + ["31/02/2024"]
    path = save("joined,visits\n" + "".join(f"{day},{i % 3}\n" for i, day in enumerate(days)))
    options = {"features": "joined,visits", "column_weights": "joined=10"}
    done = command("train", input=path, k=2, **options)
    found = done.assignments
    assert found.joined.tolist() == days
    assert found.reason.iloc[-1] == 'joined is not a number: "31/02/2024"'
    centres = sorted(
        pd.to_datetime([centre[0] for centre in done.summary["centers"]], unit="D").round("s")
    )
    assert centres == [pd.Timestamp("2020-01-04"), pd.Timestamp("2024-06-14")]
    assert (
        load(str(done.folder)).predict({"joined": "2024-06-01", "visits": 1}) == found.prediction[2]
    )

    unclear = save("joined,visits\n03/01/2020,1\n", "unclear.csv")
    refused = command("predict", input=unclear, model=done.folder, output=tmp_path / "next")
    assert "either the day or the month" in refused.refusal


@pytest.mark.slow
@pytest.mark.parametrize("kind", [pd.Timestamp, lambda text: pd.Timestamp(text).date(), str])
def test_dates_in_parquet_are_features(command, tmp_path, kind):
    days = [kind(text) for text in ("1970-01-02", "1970-01-04", "1970-02-01", "1970-02-03")]
    pd.DataFrame({"day": days}).to_parquet(tmp_path / "days.parquet")
    done = command("train", input=tmp_path / "days.parquet", k=2, features="day")
    assert sorted(np.ravel(done.summary["centers"])) == pytest.approx([2, 32])
    assert not done.summary["warnings"]


def test_scattered_gaps_are_filled_unless_the_user_says_otherwise(command, save, tmp_path):
    levels = np.repeat([10.0, 30.0], 20)[:, None] + np.random.default_rng(0).normal(size=(40, 10))
    levels[np.arange(40), np.arange(40) % 10] = np.nan
    table = pd.DataFrame(levels.round(1)).add_prefix("year ")
    path = save(table.to_csv(index=False))
    done = command("train", "--no-report", input=path, k=2)
    assert done.summary["sizes"] == [20, 20]
    assert "40 rows with gaps" in done.summary["warnings"][0]
    told = command("train", input=path, k=2, handle_invalid="skip", output=tmp_path / "skip")
    assert told.status == 2


@pytest.mark.slow
def test_a_warm_start_keeps_the_scaling_and_the_k_of_a_librarys_model(
    command, blobs, blobs_csv, tmp_path
):
    from kmeans_spark import KMeans

    KMeans(k=2, featuresCols=["x", "y.z"]).fit(blobs).save(str(tmp_path / "old"))
    summary = command("train", "--no-report", input=blobs_csv, warm_start=tmp_path / "old").summary
    assert (summary["k"], summary["options"]["scaling"], summary["choice"]) == (2, "none", None)

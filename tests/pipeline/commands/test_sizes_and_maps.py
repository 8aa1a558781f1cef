import numpy as np
import pandas as pd
import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("on_the_driver")]


@pytest.fixture
def shops():
    random = np.random.default_rng(0)
    east = (random.normal(180, 2, 90) + 180) % 360 - 180
    return pd.DataFrame({"lng": east, "sales": 1.5, "lat": random.normal(-17, 1, 90)}).round(4)


def test_territories_are_equal_in_weight_and_shown_on_a_map(command, shops, save):
    path = save(shops.assign(staff=np.arange(90) % 7).to_csv(index=False))
    flags = {"algorithm": "balanced", "distance": "haversine", "weight_col": "sales", "k": 3}
    done = command("train", "--no-refine", input=path, **flags)
    assert done.assignments.groupby("prediction").sales.sum().tolist() == [45] * 3
    assert done.summary["features"] == ["lat", "lng"]
    assert all(abs(north + 17) < 2 and abs(east) > 175 for north, east in done.summary["centers"])
    assert 50 < done.assignments.distance.mean() < 200
    assert "by position" in done.report and "share of all sales" in done.report
    assert "total sales" in done.out


def test_the_distance_is_suggested_and_values_out_of_range_are_refused(command, shops, save):
    shops.loc[5, "lat"] = 95
    path = save(shops.to_csv(index=False))
    refusal = command("train", input=path, k=2, distance="haversine").refusal
    assert "lat is outside that in 1 row, with values such as 95" in refusal
    done = command("train", input=path, k=2, distance="haversine", handle_invalid="skip")
    assert done.assignments.reason.dropna().tolist() == ["the position is out of range"]
    flat = command("train", "--overwrite", input=path, k=2)
    assert "--distance haversine" in flat.err


def test_impossible_sizes_are_refused_with_the_flags(command, shops, save):
    path = save(shops.to_csv(index=False))
    done = command("train", input=path, algorithm="balanced", k=4, min_size=0.3)
    assert "Lower --min-size or k" in done.refusal

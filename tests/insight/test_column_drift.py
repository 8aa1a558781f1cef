"""Drift by column, on pandas frames and with no JVM."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from kmeans_spark import KMeans
from kmeans_spark.insight.column_drift import BASELINE

NUMBERS = ["age", "spend", "refunds", "balance", "stars"]


def customers(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.normal(40, 10, rows),
            "spend": random.lognormal(6, 1.5, rows),
            "refunds": random.lognormal(3, 1, rows) * (random.random(rows) < 0.08),
            "balance": random.normal(0, 1, rows),
            "stars": random.integers(1, 6, rows) / 10,
            "plan": random.choice(["free", "plus", "team"], rows, p=[0.7, 0.25, 0.05]),
        }
    )


def fitted(table, **options):
    columns = {"featuresCols": NUMBERS, "categoricalCols": ["plan"]}
    return KMeans(k=3, scaling="standard", refine=False, **columns, **options).fit(table)


@pytest.fixture(scope="module", params=["quantiles", "moments"])
def model(request):
    model = fitted(customers(20_000, 0))
    if request.param == "moments":  # as a released model is
        del model.notes[BASELINE]
    assert model.drift(customers(10, 1)).basis == request.param
    return model


@pytest.mark.parametrize("rows", [1, 8, 40, 300, 30_000])
def test_a_fresh_sample_names_no_column(model, rows):
    for seed in range(1, 3 if rows > 1000 else 15):
        assert model.drift(customers(rows, seed)).drifted == []


def test_neither_a_small_training_set_nor_float32_is_drift():
    for seed in range(4):
        fresh = customers(5000, 99).astype(dict.fromkeys(NUMBERS, "float32"))
        assert fitted(customers(60, seed)).drift(fresh).drifted == []


@pytest.mark.parametrize("name", NUMBERS)
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x * 100,
        lambda x: x / 100,
        lambda x: x + x.std(),
        lambda x: x.mask(x.index < 1000),
    ],
    ids=["times 100", "over 100", "shifted", "half emptied"],
)
def test_the_changed_column_alone_is_named(model, name, change):
    table = customers(2000, 5)
    assert model.drift(table.assign(**{name: change(table[name])})).drifted == [name]


def test_new_and_missing_categories_are_named_and_measured(model):
    table = customers(2000, 6)
    for value, key in ("gold", "unseen"), (None, "missing"):
        drift = model.drift(table.assign(plan=table.plan.mask(table.index % 4 == 0, value)))
        assert drift.drifted == ["plan"]
        assert drift.columns["plan"][key] == 0.25
        assert drift.columns["plan"]["drift"] == pytest.approx(0.25, abs=0.02)
    assert model.drift(table.assign(plan="team")).toPandas().drift["plan"] > 0.9


def test_drift_is_the_kolmogorov_smirnov_distance_and_meets_the_threshold():
    before, now = customers(5000, 0), customers(5000, 1)
    now["age"] += 6
    model = fitted(before)
    expected = ks_2samp(before.age, now.age).statistic
    assert model.drift(now).columns["age"]["drift"] == pytest.approx(expected, abs=0.01)
    assert model.drift(now, threshold=expected + 0.02).drifted == []


@pytest.mark.parametrize("policy", ["skip", "impute"])
def test_the_gaps_that_training_had_are_no_drift(policy):
    def gapped(seed):
        table = customers(3000, seed)
        return table.assign(
            age=table.age.mask(table.index % 3 == 0), plan=table.plan.mask(table.index % 5 == 0)
        )

    model = fitted(gapped(0), handleInvalid=policy)
    drift = model.drift(gapped(1))
    assert drift.drifted == []
    assert drift.columns["age"]["training_missing"] == pytest.approx(1 / 3)
    assert model.drift(customers(3000, 1)).drifted == ["age", "plan"]

"""Practical splits, and quick forms of the measurements in benchmarks/segments.py."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import segments as measured
from kmeans_spark import BisectingKMeans, KMeans, choose_k


def two_groups(size=400):
    random = np.random.default_rng(0)
    points = random.normal(size=(size, 2)) + 12 * (np.arange(size) % 2)[:, None]
    return pd.DataFrame(points, columns=["age", "income"]), random


@pytest.mark.parametrize("scaling", ["none", "auto"])
@pytest.mark.parametrize("common", ["a", "ab"])
@pytest.mark.slow
def test_a_rare_category_is_no_group(scaling, common):
    table, random = two_groups()
    table["kind"] = ["rare"] * 12 + list(random.choice(list(common), 388))
    estimator = KMeans(featuresCols=["age", "income"], categoricalCols=["kind"], scaling=scaling)
    choice = choose_k(estimator, table.assign(age=table.age / 20, income=table.income / 20))
    assert (choice.k, choice.clustered) == (2 * len(common), True)


def test_the_steps_of_tamed_counts_are_no_groups():
    counts = np.floor(np.random.default_rng(0).lognormal(0.5, 1.2, (2000, 2)))
    choice = choose_k(KMeans(scaling="auto"), pd.DataFrame(counts, columns=["orders", "visits"]))
    assert choice.model.fitted.space.scaling.knee.all()
    assert not choice.clustered


@pytest.mark.slow
def test_the_mixes_of_many_flags_are_no_groups():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(1500, 5)), columns=list("abcde"))
    model, split = measured.segments(table.assign(age=random.normal(40, 9, 1500)))
    assert 3 <= model.numClusters == split.k <= 10
    assert min(model.summary.clusterSizes) >= 30


@pytest.mark.parametrize("estimator", [KMeans(), BisectingKMeans()], ids=["plain", "bisecting"])
def test_one_cloud_gets_a_split_beside_the_answer_of_one(estimator):
    choice = choose_k(estimator, np.random.default_rng(0).random((3000, 2)))
    assert (choice.k, choice.clustered, choice.split.stable) == (1, False, True)
    sizes = choice.models[choice.split.k].summary.clusterSizes
    assert 3 <= len(sizes) <= 10
    assert choice.split.smallest == min(sizes) / 3000 >= 0.02
    assert choice.split.reason in str(choice)


def test_noise_is_called_less_stable_and_groups_need_no_split():
    split = choose_k(KMeans(), np.random.default_rng(0).normal(size=(300, 12))).split
    assert not split.stable
    assert "less stable" in split.reason
    assert choose_k(KMeans(), two_groups()[0]).split is None


@pytest.mark.parametrize(
    "name", ["rfm_oct", *(pytest.param(name, marks=pytest.mark.slow) for name in measured.WILD)]
)
def test_a_raw_table_gives_usable_segments(shared_data, name):
    table = measured.raw_table(name, shared_data)
    model, split = measured.segments(table)
    assert 3 <= model.numClusters <= 10
    assert min(model.summary.clusterSizes) >= 0.02 * len(table)
    if name in ("rfm_oct", "credit cards", "marketing"):
        assert measured.agreement_of_halves(table, model.numClusters, 0) >= 0.8
    else:
        assert "less stable" in split.reason


def test_auto_finds_the_classes_of_public_tables_better_than_none_or_standard():
    tables = map(measured.labelled_table, ("iris", "wine", "breast_cancer", "penguins"))
    found = [[measured.agreement_with_classes(*t, s) for s in measured.SCALINGS] for t in tables]
    none, standard, auto = np.mean(found, axis=0)
    assert auto > max(none, standard)


def test_the_pixels_of_mnist_are_left_alone(shared_data):
    table = measured.labelled_table("mnist_5k", shared_data)[0]
    assert KMeans(k=1, scaling="auto").fit(table).fitted.space.scaling.is_identity


@pytest.mark.parametrize("trim", [0.0, 0.01])
@pytest.mark.slow
def test_a_warm_start_on_the_next_month_keeps_the_ids(shared_data, trim):
    october, november = (measured.raw_table(f"rfm_{m}", shared_data) for m in ("oct", "nov"))
    assert measured.ids_kept(measured.segments(october, trim=trim)[0], november) >= 0.95

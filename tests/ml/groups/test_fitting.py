"""One model for each group, in memory."""

import pickle
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.ml.linalg import Vectors
from sklearn import cluster

import kmeans_spark
from kmeans_spark import InputError, KMeans, KMeansModel, choose_k
from kmeans_spark.algorithms import group_fit
from kmeans_spark.ml.data import limits
from tests.support import blobs, squared_distances

XY = ["x", "y"]


def shops(sizes, k=3):
    """Each shop has its own clusters, place and units. The rows are shuffled."""
    parts = [
        pd.DataFrame(blobs(n, 2, k, at, 4)[0] * [1 + at, 0.1] + 50 * at, columns=XY).assign(shop=at)
        for at, n in enumerate(sizes)
    ]
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


def fit(table, **options):
    return KMeans(**{"k": 3, "featuresCols": XY, "groupCol": "shop"} | options).fit(table)


@pytest.mark.parametrize("groups", [3, 12], ids=["in turn", "at once"])
def test_each_group_has_the_means_of_its_rows_and_brute_force_labels(groups):
    table = shops([2500] + [40] * (groups - 1))
    table["w"] = np.random.default_rng(0).uniform(0.5, 2, len(table))
    model = fit(table, scaling="standard", weightCol="w", distanceCol="far", tol=0)
    for shop, own in model.transform(table).groupby("shop"):
        rows, centres = own[XY].to_numpy(), model.centers().loc[shop].to_numpy()
        std = np.sqrt(np.cov(rows.T, aweights=own.w, ddof=0).diagonal())
        costs = squared_distances(rows / std, centres / std)
        assert own.prediction.tolist() == costs.argmin(axis=1).tolist()
        np.testing.assert_allclose(own.far**2, costs.min(axis=1), rtol=1e-6)
        for at, centre in enumerate(centres):
            inside = own.prediction == at
            np.testing.assert_allclose(centre, np.average(rows[inside], 0, own.w[inside]))
        summary = model.group(shop).summary
        assert summary.clusterSizes == sorted(np.bincount(own.prediction), reverse=True)
        assert summary.trainingCost == pytest.approx(own.w @ own.far**2)
    assert model.summary.trainingCost == pytest.approx(model.groups().cost.sum())


@pytest.mark.parametrize("most_cells", [10**6, 1000], ids=["in the kernel", "by passes"])
def test_the_cost_is_below_scikit_learns(monkeypatch, most_cells):
    monkeypatch.setattr(group_fit, "_MOST_CELLS", most_cells)
    table = shops([30] * 20 + [3000], k=10)
    found = [cluster.KMeans(5, random_state=0).fit(own[XY]) for _, own in table.groupby("shop")]
    ratios = fit(table, k=5).groups().cost / [each.inertia_ for each in found]
    assert ratios.mean() < 0.99
    assert ratios.max() < 1.02


def test_a_groups_model_depends_only_on_its_rows_and_repeats_are_weights():
    table = shops([30, 1500, 20])
    table["times"] = 1 + np.arange(len(table)) % 3
    expected = fit(table, weightCol="times", scaling="standard").centers()
    shuffled = fit(table[table.shop == 1][::-1], weightCol="times", scaling="standard")
    assert shuffled.centers().equals(expected.loc[[1]])
    repeated = fit(table.loc[table.index.repeat(table.times)], scaling="standard").centers()
    for shop in range(3):  # Ids go by rows, not by weight.
        mine, theirs = (np.sort(x.loc[shop].to_numpy(), axis=0) for x in (repeated, expected))
        np.testing.assert_allclose(mine, theirs)


@pytest.mark.parametrize(
    "options",
    [
        {"scaling": "auto"},
        {"scaling": "whiten"},
        {"distanceMeasure": "cosine", "scaling": "standard"},
    ],
    ids=str,
)
def test_a_group_is_prepared_and_labelled_as_if_it_were_alone(options):
    table = shops([60] * 10)
    table.loc[table.shop == 4, "x"] = np.random.default_rng(0).lognormal(0, 3, 60)  # a long tail
    model = fit(table, distanceCol="far", **options)
    labelled = model.transform(table)
    for shop in (3, 4):
        own = table[table.shop == shop]
        alone = KMeans(k=3, featuresCols=XY, refine=False, **options).fit(own).fitted.space
        assert model.group(shop).fitted.space.treatment == alone.treatment
        points = [
            x.scaling.apply(own[XY].to_numpy()) for x in (model.group(shop).fitted.space, alone)
        ]
        np.testing.assert_allclose(*points, atol=1e-9)
        pd.testing.assert_frame_equal(model.group(shop).transform(own), labelled.loc[own.index])
        assert model.groups().cost[shop] == pytest.approx(
            (labelled.far[own.index] ** (1 if "distanceMeasure" in options else 2)).sum()
        )


@pytest.mark.parametrize("options", [{"trim": 0.1}, {"distanceMeasure": "kl"}], ids=str)
def test_other_options_give_what_a_loop_over_the_groups_gives(options):
    table = shops([40] * 7).abs()
    options = {"k": 2, "featuresCols": XY, "refine": False, "distanceCol": "far"} | options
    labelled = fit(table, **options).transform(table)
    for shop in (0, 6):
        own = table[table.shop == shop]
        pd.testing.assert_frame_equal(
            labelled.loc[own.index], KMeans(**options).fit(own).transform(own)
        )


def test_small_empty_and_unseen_groups_do_not_fail_the_rest():
    odd = pd.DataFrame({"x": [1, 1, 2, np.nan], "y": 0.0, "shop": [7, 7, 7, 8]})
    table = pd.concat([shops([30]), odd], ignore_index=True)
    model = fit(table, handleInvalid="skip")
    expected = [[30, 0, 3], [3, 0, 2], [0, 1, 0]]
    assert model.groups()[["rows", "invalid", "k"]].to_numpy().tolist() == expected
    assert model.centers().loc[7].to_numpy().tolist() == [[1, 0], [2, 0]]
    assert model.summary.messages[:2] == [
        "For 1 group ('7'): It has fewer distinct rows than k.",
        "No model for 1 group ('8'): It has no valid row.",
    ]
    new = pd.DataFrame({"x": 1.9, "y": 0.0, "shop": [7, 8, 9, None]})
    assert model.setHandleInvalid("error").predict(new).tolist() == [1, -1, -1, -1]
    assert model.predict({"x": 1, "y": 0, "shop": 9}) is None
    with pytest.raises(InputError, match="'8' has no model"):
        model.group(8)
    with pytest.raises(InputError, match="1 row has a value that is null"):
        fit(table)
    with pytest.raises(InputError, match=r"No group could be fitted\. columnWeights names 'z'"):
        fit(table, handleInvalid="skip", columnWeights={"z": 2})


def test_gaps_are_filled_with_the_groups_own_means():
    x = [0, 2, np.nan, 100, 104, np.nan, np.nan]
    table = pd.DataFrame({"x": x, "y": 1.0, "shop": list("aaabbbc")})
    model = fit(table, handleInvalid="impute", distanceCol="far")
    assert sorted(model.centers().x) == [0, 1, 2, 100, 102, 104]
    assert model.transform(table).far.fillna(-1).tolist() == [0] * 6 + [-1]
    assert "no value to impute from" in model.groups().note["c"]


ZONE = timezone(timedelta(hours=2))


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [
        ([1, 2, 2**62 + 1], [2.0, "1", 2**62 + 1, 2**62, "01", None], [1, 0, 2, None, None, None]),
        ([0.0, np.nan, 1e22, 0.1], [-0.0, None, 10**22, Decimal("0.10")], [0, 1, 2, 3]),
        (np.float32([0.1, 0.2]), [0.1, float(np.float32(0.2)), 0.3], [0, 1, None]),
        (["1", "1.0", "1.1", "10000000"], [1, "1.0", "1.10", 1e7], [0, 1, None, 3]),
        (["", None, "null", "a\0b", "a\0c"], [np.nan, "", "a\0c", " "], [1, 0, 4, None]),
        ([True, False], ["False", np.True_], [1, 0]),
        ([date(2024, 1, 2)], [pd.Timestamp("2024-01-02"), datetime(2024, 1, 2, 1)], [0, None]),
        ([datetime(2024, 1, 2, 2, tzinfo=ZONE)], ["2024-01-02T00:00", date(2024, 1, 2)], [0, 0]),
        (pd.Categorical(["b", "a"]), ["a", "b"], [1, 0]),
        ([b"\xff", b""], [b"", b"\xff"], [1, 0]),
    ],
)
def test_keys_are_matched_as_values(trained, asked, expected):
    table = pd.DataFrame({"x": np.arange(len(trained)), "y": 0, "shop": trained})
    model = fit(table)
    assert len(model.groups()) == len(model.centers()) == len(trained)
    for key, place in zip(asked, expected, strict=True):
        if place is None:
            assert model.predict({"x": 0, "y": 0, "shop": key}) is None
        else:
            assert model.group(key).clusterCenters()[0][0] == place


TEXT = st.none() | st.sampled_from(["", "|", "%", "%00", "%7C", "%25", "a|", "|a", "a", "é\n"])


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=12, unique=True))
def test_no_two_pairs_of_texts_are_one_group(keys):
    table = pd.DataFrame(keys, columns=["a", "b"]).assign(x=range(len(keys)), y=0)
    model = fit(table, groupCol=["a", "b"], distanceCol="far")
    assert model.transform(table).far.tolist() == [0] * len(keys)
    assert len(model.groups()) == len(keys)


def test_sparse_vectors_and_categories():
    vectors = [Vectors.sparse(100, {at % 2 + 50 * (at > 3): 1 + at / 100}) for at in range(8)]
    table = pd.DataFrame(
        {"features": vectors, "shop": np.arange(8) // 4, "colour": list("rgrgbbrr")}
    )
    model = KMeans(k=2, groupCol="shop", refine=False).fit(table)
    assert np.sort(model.centers().loc[1].to_numpy()[:, 50:52].sum(0)).tolist() == [1.05, 1.06]
    labels = model.predict(table)
    assert (labels[:2] == labels[2:4]).all()
    assert labels[0] != labels[1]
    model = KMeans(k=2, groupCol="shop", categoricalCols=["colour"]).fit(table)
    assert model.summary.trainingCost == 0
    assert model.predict(table)[4:].tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_it_saves_loads_and_pickles(tmp_path):
    table = shops([20] * 10 + [1])
    model = KMeans(k=3, groupCol="shop", scaling="auto").fit(table)
    assert model.featureNames == XY
    model.save(str(tmp_path / "model"))
    copies = [load(str(tmp_path / "model")) for load in (KMeansModel.load, kmeans_spark.load)]
    for other in [*copies, pickle.loads(pickle.dumps(model))]:
        assert other.transform(table).equals(model.transform(table))
        assert other.groups().equals(model.groups())
        assert other.centers().equals(model.centers())
        assert other.group(3).toSQL() == model.group(3).toSQL()
    assert len(model.group(3).profile(table[table.shop == 3])) >= 3


def test_the_limit_on_centres_counts_all_groups(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 14)
    assert len(fit(shops([9, 9, 1])).centers()) == 7
    with pytest.raises(InputError, match=r"8 centres \(groups x k"):
        fit(shops([9, 9, 2]))


def test_what_needs_one_model_says_so():
    table = shops([20, 20])
    model = fit(table)
    for call in (model.toSQL, model.toMLlib, model.clusterCenters, lambda: model.report(table)):
        with pytest.raises(InputError, match=r"group\(key\)"):
            call()
    with pytest.raises(InputError, match=r"group\(key\)"):
        assert model.outlierDistance
    with pytest.raises(InputError, match="named columns"):
        model.predict([1.0, 2.0])
    with pytest.raises(InputError, match="k cannot be chosen"):
        choose_k(KMeans(groupCol="shop"), table)
    with pytest.raises(InputError, match="cannot be grouped"):
        fit(table.assign(shop=[[1]] * 40))

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster, preprocessing

from kmeans_spark import KMeans
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from kmeans_spark.ml.data.training import Training

RANDOM = np.random.default_rng(0)
CUSTOMERS = pd.DataFrame(
    {"age": RANDOM.normal(40, 9, 401), "spend": RANDOM.lognormal(5, 1.5, 401).round(2)}
)


def prepared(table, parts=3, weights=None, **options):
    """The space that is learnt, and the rows in it."""
    estimator = KMeans(featuresCols=list(table), **{"scaling": "auto", **options})
    rows = np.ascontiguousarray(table, float)
    space = Training.of(MemoryRows.of(rows, weights, parts), estimator, list(table)).space
    return space, space.scaling.apply(rows)


def test_a_fit_equals_scikit_learns_on_tamed_and_standardised_columns():
    knee = CUSTOMERS.spend.median()
    scaler = preprocessing.StandardScaler()
    points = scaler.fit_transform(CUSTOMERS.assign(spend=np.arcsinh(CUSTOMERS.spend / knee)))
    peer = cluster.KMeans(4, init=points[:4], tol=0).fit(points)
    model = KMeans(initialCenters=CUSTOMERS.values[:4], scaling="auto", tol=0.0).fit(CUSTOMERS)
    assert np.array_equal(model.predict(CUSTOMERS), peer.labels_)
    ages, tamed = scaler.inverse_transform(peer.cluster_centers_).T
    np.testing.assert_allclose(model.clusterCenters(), np.c_[ages, knee * np.sinh(tamed)])
    assert model.fitted.space.preparation() == [
        "age: standardised.",
        "spend: long tail drawn in, as by a logarithm, then standardised.",
    ]


@settings(max_examples=10)
@given(st.integers(0, 999), st.booleans())
def test_what_is_learnt_depends_on_neither_order_nor_partitioning(seed, weighted):
    random = np.random.default_rng(seed)
    size = random.choice([200, 30_000])
    columns = random.lognormal(0, 2, size), random.poisson(0.1, size), random.standard_t(2, size)
    table = pd.DataFrame(dict(zip("abc", columns, strict=True))).round(2)
    weights = random.integers(1, 4, size) * 1.0 if weighted else np.ones(size)
    order = random.permutation(size)
    one, other = prepared(table, 1, weights)[0], prepared(table.iloc[order], 7, weights[order])[0]
    for part in ("knee", "pivot", "shift", "scale"):
        assert np.array_equal(getattr(one.scaling, part), getattr(other.scaling, part))


@pytest.mark.parametrize(("usual", "stray"), [(50, 1e9), (19_000, -25_000), (0, -1e6)])
def test_one_stray_value_does_not_silence_its_column(usual, stray):
    values = np.append(np.random.default_rng(1).normal(usual, 10, 60_000), stray)
    points = prepared(pd.DataFrame({"value": values}))[1]
    assert points[:-1].std() > 0.9


@pytest.mark.parametrize(
    ("names", "spans"),
    [
        (["pickupLat", "pickupLon"], [0.1, 30]),
        (["x", "y", "z"], [1, 2, 3]),
        (["1990", "1991", "1992"], [5, 6, 8]),
        (["PC1", "PC2"], [100, 1]),
        (["width (cm)", "length (cm)"], [2, 6]),
        ([f"{letter}_cell" for letter in "abcdefghijklmnopqrst"], [255] * 14 + [0, 0, 1, 3, 9, 80]),
    ],
)
def test_one_measurement_in_many_columns_keeps_its_shape(names, spans):
    table = pd.DataFrame(np.random.default_rng(0).random((401, len(names))) * spans, columns=names)
    assert prepared(table)[0].scaling.is_identity
    space, points = prepared(table.assign(income=CUSTOMERS.age * 1000))
    assert len(set(space.scaling.scale[:-1])) == 1
    assert points[:, -1].std() == pytest.approx(1)


@pytest.mark.parametrize("names", [["x0", "x1"], ["x", "y"], ["lat", "long_calls"]])
def test_names_alone_do_not_make_one_measurement(names):
    table = pd.DataFrame(np.random.default_rng(0).random((99, 2)) * [1, 1000], columns=names)
    np.testing.assert_allclose(prepared(table)[1].std(axis=0), 1)


def test_a_series_with_a_long_tail_is_tamed_as_one():
    table = pd.DataFrame({str(year): CUSTOMERS.spend * (year - 1985) for year in (1990, 1991)})
    scaling = prepared(table)[0].scaling
    assert scaling.knee[0] == scaling.knee[1] > 0
    assert scaling.scale[0] == scaling.scale[1]


def test_vectors_and_distances_that_need_the_origin_are_left_alone():
    vectors = pd.DataFrame({"features": list(CUSTOMERS.values)})
    assert KMeans(scaling="auto").fit(vectors).fitted.space.scaling.is_identity
    for distance in ("cosine", "kl"):
        assert prepared(CUSTOMERS, distanceMeasure=distance)[0].scaling.is_identity


@pytest.mark.parametrize("scaling", ["auto", "standard", "whiten"])
def test_a_rare_category_is_no_outlier(scaling):
    table = pd.DataFrame({"x": [0, 10] * 50, "kind": ["rare"] * 2 + ["usual"] * 98})
    model = KMeans(featuresCols=["x"], categoricalCols=["kind"], scaling=scaling).fit(table)
    assert model.summary.clusterSizes == [50, 50]


def test_a_rare_flag_is_no_outlier():
    table = pd.DataFrame({"amount": [0, 10] * 50, "complained": [1] * 2 + [0] * 98})
    assert np.ptp(prepared(table)[1], axis=0) == pytest.approx([2, 2])


@pytest.mark.parametrize("scaling", ["auto", "standard"])
@pytest.mark.parametrize("levels", [2, 5, 40])
def test_a_category_has_the_variance_of_one_column(scaling, levels):
    table = pd.DataFrame({"kind": [f"v{row % levels}" for row in range(200)]})
    model = KMeans(k=1, categoricalCols=["kind"], scaling=scaling).fit(table)
    assert model.summary.trainingCost == pytest.approx(200)


@pytest.mark.parametrize("scaling", ["none", "auto", "standard", "minmax", "whiten"])
def test_a_weight_multiplies_the_scaled_column(scaling):
    plain = prepared(CUSTOMERS, scaling=scaling)[1]
    space, points = prepared(CUSTOMERS, scaling=scaling, columnWeights={"spend": 2})
    np.testing.assert_allclose(points, plain * [1, 2])
    np.testing.assert_allclose(space.scaling.invert(points), CUSTOMERS, rtol=1e-7)


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"spnd": 2}, "not a feature.*spend"), ({"age": 0}, "at least"), (["age"], "for each name")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        KMeans(columnWeights=weights).fit(CUSTOMERS)


def test_a_warm_start_keeps_the_preparation_and_refuses_other_weights():
    first = KMeans(scaling="auto", columnWeights={"age": 3}).fit(CUSTOMERS)
    later = KMeans(initialCenters=first).fit(CUSTOMERS * [1, 2])
    assert np.array_equal(later.fitted.space.scaling.knee, first.fitted.space.scaling.knee)
    assert later.fitted.space.treatment["age"] == "standardised, then multiplied by 3"
    with pytest.raises(InputError, match=r"columnWeights is .* and is kept"):
        KMeans(initialCenters=first, columnWeights={"age": 1}).fit(CUSTOMERS)


def test_the_default_scales_nothing_and_names_a_column_that_holds_the_variance():
    share = CUSTOMERS.spend.var() / CUSTOMERS.var().sum()
    (message,) = KMeans().fit(CUSTOMERS).summary.messages
    assert message.startswith(f"spend holds {share:.1%} of the variance")
    assert not KMeans(scaling="auto").fit(CUSTOMERS).summary.messages

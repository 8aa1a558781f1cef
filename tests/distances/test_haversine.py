import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

import kmeans_spark
from kmeans_spark import (
    LBG,
    BalancedKMeans,
    FuzzyCMeans,
    InputError,
    KMeans,
    KMedoids,
    LinkedKMeans,
)
from kmeans_spark.kernels.sphere import on_sphere
from tests.support import fit_in_memory, score

ON_A_MAP = {"distanceMeasure": "haversine"}
# Two groups across the date line, one around the North Pole, and one in Singapore.
PLACES = pd.DataFrame(
    [(-17, 179.9), (-17, -179.9), (-17.2, 180), (-16.8, -180)]
    + [(89.5, lon) for lon in (0, 120, -120)]
    + [(1.3, 103.8), (1.4, 103.8)],
    columns=["lat", "lon"],
)
GROUPS = [0] * 4 + [1] * 3 + [2] * 2


def kilometres(rows, centres):
    return 6371.0088 * haversine_distances(np.radians(rows), np.radians(centres))


def globe(n):
    random = np.random.default_rng(0)
    north = np.degrees(np.arcsin(random.uniform(-1, 1, n)))
    return np.column_stack([north, random.uniform(-180, 180, n)])


@pytest.mark.parametrize("scale", [1, 1e-4])
@pytest.mark.parametrize("mode", ["k-means||", "perturb"])
def test_labels_and_kilometres_equal_great_circle_brute_force(scale, mode):
    rows, weights = globe(2000) * scale, np.linspace(1, 3, 2000)
    estimator = KMeans(k=9, refine=False, initMode=mode, maxIter=5, **ON_A_MAP)
    model = fit_in_memory(estimator, rows, weights)
    table = kilometres(rows, model.clusterCenters())
    labels, distances, nearest = score(model, rows, "prediction", "distance", "nearest")
    assert labels.tolist() == score(model, rows).tolist() == table.argmin(axis=1).tolist()
    assert nearest.tolist() == table.argsort(axis=1)[:, :2].tolist()
    np.testing.assert_allclose(distances, table.min(axis=1), 1e-9, 1e-9)


def test_a_pole_and_the_date_line_are_each_one_place():
    points = on_sphere(np.array([[90, 10], [90, -150], [5, 180], [5, -180]]))
    assert points[0].tolist() == points[1].tolist() and points[2].tolist() == points[3].tolist()


def test_centres_are_right_across_the_date_line_and_at_the_pole(tmp_path):
    KMeans(k=3, scaling="auto", **ON_A_MAP).fit(PLACES).save(str(tmp_path / "model"))
    model = kmeans_spark.load(tmp_path / "model")
    assert model.predict(PLACES).tolist() == GROUPS
    off = kilometres(model.clusterCenters(), [(-17, 180), (90, 0), (1.35, 103.8)])
    assert np.diag(off).max() < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("kind", [KMedoids, FuzzyCMeans, LBG, LinkedKMeans])
def test_other_estimators_take_it(kind):
    model = kind(k=3, **ON_A_MAP).fit(PLACES)
    assert model.predict(PLACES).tolist() == GROUPS
    assert kilometres(PLACES, model.clusterCenters()).min(axis=1).max() < 100


def test_the_distance_between_two_airports():
    """Nashville to Los Angeles, by the haversine formula."""
    model = KMeans(k=1, distanceCol="km", **ON_A_MAP).fit(PLACES[:1] * 0 + [36.12, -86.67])
    found = model.transform(PLACES[:1] * 0 + [33.94, -118.40])
    assert found.km[0] == pytest.approx(2886.44, abs=0.01)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"featuresCols": ["lat", "far"]}, "9 rows have no latitude from -90 to 90"),
        ({"featuresCols": ["lat", "lon", "far"]}, "two features and no others"),
        ({"featuresCols": ["to_lon", "to_lat"]}, "latitude first: to_lat, then to_lon"),
        ({"scaling": "standard"}, "takes no scaling"),
        ({"handleInvalid": "impute"}, "cannot be imputed"),
    ],
)
def test_what_is_no_position_is_refused(options, reason):
    table = PLACES.assign(far=181.0, to_lon=PLACES.lon / 2, to_lat=PLACES.lat)
    with pytest.raises(InputError, match=reason):
        KMeans(**{"featuresCols": ["lat", "lon"], **ON_A_MAP, **options}).fit(table)


def test_rows_of_another_width_are_refused():
    with pytest.raises(InputError, match="5 rows have no latitude"):
        KMeans(**ON_A_MAP).fit(np.eye(5, 3))
    with pytest.raises(ValueError, match="reshape"):
        on_sphere(np.eye(5, 3))


def test_a_warm_start_keeps_the_distance_and_cannot_change_it():
    on_a_map, flat = KMeans(k=3, **ON_A_MAP).fit(PLACES), KMeans(k=3).fit(PLACES)
    assert KMeans(initialCenters=on_a_map).fit(PLACES).predict(PLACES).tolist() == GROUPS
    for earlier, distance in (on_a_map, "euclidean"), (flat, "haversine"):
        with pytest.raises(InputError, match="haversine"):
            KMeans(initialCenters=earlier, distanceMeasure=distance).fit(PLACES)


def test_the_report_is_a_map_that_keeps_the_date_line_whole(tmp_path):
    rows = pd.DataFrame(globe(60) / 50 + [-17, 180], columns=["a", "b"])
    rows["b"] = (rows.b + 180) % 360 - 180
    KMeans(k=2, **ON_A_MAP).fit(rows).report(rows, str(tmp_path / "report.html"))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f">{tick}<" in page for tick in ("178°E", "180°", "178°W", "16°S"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [KMeans, BalancedKMeans])
def test_each_group_has_its_own_centres_on_the_sphere(kind, tmp_path):
    table = pd.DataFrame(globe(240), columns=["lat", "lon"]).assign(team=np.arange(240) % 10)
    options = {"groupCol": "team", "distanceCol": "km", "refine": False, **ON_A_MAP}
    kind(k=2, **options).fit(table).save(str(tmp_path / "model"))
    model = kmeans_spark.load(tmp_path / "model")
    for team, rows in model.transform(table).groupby("team"):
        found = kilometres(rows[["lat", "lon"]], model.group(team).clusterCenters())
        np.testing.assert_allclose(rows.km, found[np.arange(24), rows.prediction])
        if kind is KMeans:
            assert rows.prediction.tolist() == found.argmin(axis=1).tolist()
        else:
            assert rows.prediction.sum() == 12

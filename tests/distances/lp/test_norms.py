import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from kmeans_spark import KMeans
from kmeans_spark.distances import named, quantiles
from kmeans_spark.distances.family import Step
from kmeans_spark.errors import InputError
from kmeans_spark.memory import MemoryRows
from tests.distance_oracles import centres_of
from tests.support import blobs, fit_in_memory, score


class Counted(MemoryRows):
    """Notes the size of each pass's result."""

    def __init__(self, rows, weights=None):
        super().__init__(MemoryRows.of(rows, weights, 3).blocks)
        self.sizes = []

    def aggregate(self, *args, **named):
        result = super().aggregate(*args, **named)
        self.sizes.append(getattr(result, "nbytes", 0))
        return result


def refitted(distance, held, centres):
    step = Step(np.array(centres, float), 0, "start")
    return distance.refit(held, step, distance.measure(held, [step])[0])


def test_the_centre_of_0_0_0_100_is_0():
    model = fit_in_memory(KMeans(k=1, distanceMeasure="manhattan"), [[0], [0], [0], [100]])
    assert centres_of(model).tolist() == [[0]]
    assert model.summary.trainingCost == 100


DRAWS = {
    "normal": lambda random, shape: random.normal(size=shape),
    "few values": lambda random, shape: random.integers(-2, 3, shape).astype(float),
    "many magnitudes": lambda random, shape: (
        random.choice([-1, 1, 1], shape) * 10 ** random.uniform(-300, 140, shape)
    ),
    "last bits": lambda random, shape: 1e15 + random.integers(0, 9, shape) / 8,
    "denormal": lambda random, shape: random.integers(0, 9, shape) * 1e-323,
}


@pytest.mark.parametrize("kind", DRAWS)
@given(seed=st.integers(0, 10**6), n=st.integers(1, 400), weighted=st.booleans())
def test_medians_are_exact_from_any_start(kind, seed, n, weighted):
    random = np.random.default_rng(seed)
    rows, times = DRAWS[kind](random, (n, 9)), random.integers(1, 5, n) ** weighted
    start = rows[:1] if seed % 2 else random.normal(size=(1, 9))
    held = Counted(rows, times / 10 if weighted else None)
    found = refitted(named("manhattan"), held, start)
    assert np.array_equal(found[0], np.median(np.repeat(rows, times, axis=0), axis=0))
    assert len(held.sizes) < 16


def test_medians_take_passes_of_bounded_size(monkeypatch):
    monkeypatch.setattr(quantiles, "PASS_BINS", 256)
    rows = blobs(3000, 20, 6)[0]
    held, labels = Counted(rows), abs(rows[:, None] - rows[:6]).sum(axis=2).argmin(axis=1)
    found = refitted(named("manhattan"), held, rows[:6])
    assert np.array_equal(found, [np.median(rows[labels == c], axis=0) for c in range(6)])
    assert 0 < max(held.sizes) <= 256 * 24


@pytest.mark.parametrize("p", [1.01, 1.5, 2.5, 4, 30])
@pytest.mark.parametrize("kind", ["normal", "few values"])
def test_the_minkowski_centre_is_scipys_minimum(p, kind):
    random = np.random.default_rng(0)
    rows, weights = DRAWS[kind](random, (200, 10)) ** 3, random.uniform(0.1, 2, 200)
    held = Counted(rows, weights)
    for found, x in zip(refitted(named("minkowski", p=p), held, rows[:1])[0], rows.T, strict=True):

        def slope(c, x=x):
            return weights @ (np.sign(x - c) * abs(x - c) ** (p - 1))

        assert found == pytest.approx(optimize.brentq(slope, x.min(), x.max()), abs=1e-7)
    assert len(held.sizes) < (20 if p > 2 else 100)


def test_the_chebyshev_centre_is_the_midrange_and_the_cost_is_the_largest_distance():
    rows = [[0, 0], [1, 1], [1, 1], [10, 4], [100, 100], [102, 101]]
    model = fit_in_memory(KMeans(k=2, distanceMeasure="chebyshev"), rows)
    assert centres_of(model).tolist() == [[5, 2], [101, 100.5]]
    assert model.summary.trainingCost == 5


@pytest.mark.parametrize(("p", "name"), [(1, "manhattan"), (2, "euclidean"), (np.inf, "chebyshev")])
def test_special_powers_are_the_named_distances(p, name):
    rows = blobs()[0]
    model = fit_in_memory(KMeans(k=4, refine=False, distanceMeasure="minkowski", p=p), rows)
    same = fit_in_memory(KMeans(k=4, refine=False, distanceMeasure=name), rows)
    assert np.array_equal(centres_of(model), centres_of(same))


def test_a_power_that_cannot_work_is_refused_with_the_reason():
    with pytest.raises(InputError, match=r"at least 1.*triangle inequality"):
        KMeans(p=0.5)
    with pytest.raises(InputError, match="must be a number"):
        KMeans(p=float("nan"))
    with pytest.raises(InputError, match='belongs to the distance "minkowski"'):
        fit_in_memory(KMeans(p=3), blobs()[0])
    with pytest.raises(InputError, match="do not fit in a float"):
        fit_in_memory(KMeans(p=500, distanceMeasure="minkowski"), blobs()[0])


def test_a_row_whose_powers_overflow_still_gets_its_nearest_centre():
    estimator = KMeans(distanceMeasure="minkowski", p=60, initialCenters=[[0], [10]])
    model = fit_in_memory(estimator, [[0], [1], [9], [10]])
    assert score(model, np.array([[1e7], [-1e7]])).tolist() == [1, 0]

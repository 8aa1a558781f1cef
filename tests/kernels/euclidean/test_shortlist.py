import numpy as np
import pytest

from kmeans_spark.kernels.euclidean import hartigan
from kmeans_spark.kernels.euclidean.codes import Codes, Frame, average, group, permute
from kmeans_spark.kernels.euclidean.shortlist import arrange, shortlists
from tests.support import blobs, squared_distances


def coded(rows):
    return Frame(np.zeros(rows.shape[1]), 1.0).encode(rows)


def test_codes_are_within_half_a_step_of_rows_far_from_zero():
    rows = blobs(50, 37)[0] * 1e-3 + 1e6
    frame = Frame.around(rows)
    codes = frame.encode(rows)
    errors = np.abs(frame.outside(codes.decoded()) - rows).max(axis=1)
    assert (errors <= 0.51 * codes.steps * frame.unit).all()
    assert not codes.values[:, 37:].any()


@pytest.mark.parametrize(("n", "d", "k"), [(1, 3, 2), (7, 33, 17), (100, 700, 90)])
@pytest.mark.parametrize("shape", ["normal", "signs", "spikes"])
def test_the_first_listed_is_the_best_to_within_the_stated_error(n, d, k, shape):
    """Each row equals a centre or its opposite, whose products are the largest that can be."""
    random = np.random.default_rng(d)
    centres = random.standard_normal((k, d))
    centres = {"normal": centres, "signs": np.sign(centres), "spikes": centres**7}[shape]
    rows = centres[random.integers(k, size=n)] * random.choice([-1, 1], (n, 1))
    slopes, offsets = random.uniform(0.5, 1, k), random.uniform(0, 1, k)
    panels = arrange(coded(centres), np.zeros(k, np.int32), 1, slopes, offsets)
    lists = shortlists(coded(rows), [(panels, 4)])
    scores = squared_distances(rows, centres) * slopes + offsets
    lengths = np.linalg.norm(centres, axis=1)
    reach = np.linalg.norm(rows, axis=1) + np.maximum(
        lengths[lists[:, 0]], lengths[scores.argmin(1)]
    )
    assert (scores[np.arange(n), lists[:, 0]] <= scores.min(axis=1) + 0.02 * reach**2).all()
    assert all(len(set(each) - {-1}) == min(4, k) for each in lists.tolist())


def test_permuting_in_place_is_indexing():
    random = np.random.default_rng(0)
    values, order = random.integers(-99, 99, (50, 32), np.int8), random.permutation(50)
    wanted = values[order]
    permute(values, order)
    np.testing.assert_array_equal(values, wanted)


@pytest.mark.parametrize("sphere", [0.0, 1.0])
def test_hartigans_moves_end_where_no_single_move_lowers_the_cost(sphere):
    random, n, k = np.random.default_rng(0), 40, 4
    codes = coded(random.standard_normal((n, 20)))
    codes = Codes(codes.values, codes.steps / np.linalg.norm(codes.decoded(), axis=1))
    rows, weights = codes.decoded().astype(float), random.uniform(0.5, 3, n)

    def cost(labels):
        sums = np.array([weights[labels == c] @ rows[labels == c] for c in range(k)])
        lengths = np.linalg.norm(sums, axis=1)
        return -(lengths if sphere else lengths**2 / np.bincount(labels, weights)).sum()

    labels, lists = np.arange(n, dtype=np.int32) % k, np.tile(np.arange(k, dtype=np.int32), (n, 1))
    means, sizes = np.empty((k, 32), np.float32), np.empty((k, 3))
    average(codes, weights, *group(labels, k), means, sizes)
    clusters = hartigan.Clusters(codes, weights, labels, lists, means, sizes, sphere)
    offers, costs = hartigan.Offers(np.empty(n, np.int32), np.empty(n), np.ones(n, bool)), []
    while offers.wanted.any():
        costs.append(cost(labels))
        hartigan.propose(clusters, 0, n, 0.0, offers)
        hartigan.move(clusters, np.flatnonzero(offers.wanted), 0.0, offers.targets)
    assert len(costs) > 2 and (np.diff(costs) < 0).all()
    for i, c in np.ndindex(n, k):
        assert cost(np.where(np.arange(n) == i, c, labels)) >= costs[-1] - 1e-5

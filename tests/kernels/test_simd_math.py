import numba
import numpy as np
import pytest

from kmeans_spark.kernels.simd import STEP, load, store
from kmeans_spark.kernels.simd_math import log_ratio, power


@numba.njit
def apply(a, b, p):
    logs, powers = np.empty_like(a), np.empty_like(a)
    for i in range(0, len(a), STEP):
        store(logs, i, log_ratio(load(a, i, STEP), load(b, i, STEP)))
        store(powers, i, power(load(a, i, STEP), p))
    return logs, powers


def test_a_logarithm_is_precise_from_nearly_equal_to_far_apart():
    random = np.random.default_rng(0)
    a, b = 10 ** random.uniform(-150, 150, (2, 4000))
    np.testing.assert_allclose(apply(a, b, 1.0)[0], np.log(a / b), rtol=1e-14)
    near = a * (1 + random.normal(size=4000) * 10 ** random.uniform(-15, -1, 4000))
    np.testing.assert_allclose(apply(near, a, 1.0)[0], np.log1p((near - a) / a), rtol=1e-14)


@pytest.mark.parametrize("p", [0.01, 1.5, 3.0, 8.0, 25.3])
def test_a_power_matches_numpy_and_keeps_zero(p):
    a = 10 ** np.random.default_rng(0).uniform(-10, 10, 4000)
    a[0] = 0
    np.testing.assert_allclose(apply(a, a, p)[1], a**p, rtol=3e-13)

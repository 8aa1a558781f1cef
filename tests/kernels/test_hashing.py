import numpy as np
from scipy import stats
from scipy.sparse import csr_array

from kmeans_spark.kernels.hashing import grouped, row_hashes, uniforms


def test_a_row_hashes_alike_in_every_form_and_unlike_other_rows():
    rows = np.unique(np.random.default_rng(0).integers(-2, 3, (5000, 6)), axis=0).astype(float)
    hashes = row_hashes(rows)
    assert len(set(hashes)) == len(rows)
    for form in (rows.astype(np.float32), csr_array(rows), np.where(rows == 0, -0.0, rows)):
        assert np.array_equal(row_hashes(form), hashes)


def test_keys_are_grouped_in_the_order_of_their_first_copies():
    keys = np.random.default_rng(0).integers(0, 300, 5000).astype(np.uint64) << np.uint64(40)
    first, which = grouped(keys)
    assert first.tolist() == sorted(np.unique(keys, return_index=True)[1])
    np.testing.assert_array_equal(keys[first][which], keys)


def test_uniforms_are_uniform_and_independent_between_salts():
    keys = np.arange(20_000, dtype=np.uint64)
    first, second = uniforms(keys, 2**63 + 11), uniforms(keys, 2**40 + 7)
    assert stats.kstest(first, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03

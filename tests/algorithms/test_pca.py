import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import PCA

from kmeans_spark.algorithms.pca import principal_scores


@pytest.mark.parametrize("form", [np.asarray, csr_array])
@pytest.mark.parametrize("width", [2, 30])
def test_the_leading_components_are_scikit_learns(form, width):
    rows = 5 + np.random.default_rng(0).normal(size=(200, width)) * 0.7 ** np.arange(width)
    left, strengths, _ = np.linalg.svd(principal_scores(form(rows), 6), full_matrices=False)
    expected = PCA(2).fit_transform(rows)
    np.testing.assert_allclose(abs(left[:, :2] * strengths[:2]), abs(expected), atol=1e-6)

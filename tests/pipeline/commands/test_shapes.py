"""`train` and `predict` with the algorithms whose models are not plain centres."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score as ari

from tests.sequences import planted, random_models


def rings():
    rows, truth = make_circles(300, noise=0.03, factor=0.4, random_state=0)
    return pd.DataFrame(rows, columns=["x", "y"]), truth


def clicks():
    sequences, truth = planted(random_models(2, 2, 4, 1), 60, 60, 90)
    pages = np.array(["home", "search", "item", "cart"])
    return pd.DataFrame({"n": 1, "pages": [" ".join(pages[each]) for each in sequences]}), truth


@pytest.mark.parametrize(
    ("algorithm", "make", "options"),
    [
        ("kernel", rings, {"k": 2}),
        ("linked", rings, {}),
        ("sequence", clicks, {"features": "pages", "symbol_separator": " ", "max_iter": 2}),
    ],
)
@pytest.mark.slow
def test_a_model_is_trained_reported_and_used(command, save, tmp_path, algorithm, make, options):
    table, truth = make()
    path = save(table.to_csv(index=False))
    trained = command("train", input=path, algorithm=algorithm, **options)
    assert ari(truth, trained.assignments.prediction) == 1
    assert trained.summary["sizes"] == np.bincount(trained.assignments.prediction).tolist()
    assert (trained.summary["centers"] is None) == (algorithm != "linked")
    assert "</html>" in trained.report
    labelled = command("predict", model=trained.folder, input=path, output=tmp_path / "labels")
    pd.testing.assert_frame_equal(labelled.assignments, trained.assignments)

"""Other distances and algorithms, from the command line."""

import numpy as np
import pytest


def test_a_robust_fit_flags_the_far_row_and_lists_the_nearest_centres(command, blobs, save):
    path = save(blobs.to_csv(index=False) + "9001,90000,90000,red")
    flags = "--distance minkowski --p inf --trim 0.02 --min-cluster-size 5 --nearest-col near"
    done = command("train", *flags.split(), input=path, k=3)
    rows = done.assignments.set_index("id")
    assert rows.outlier["9001"]
    assert rows.drop("9001").groupby("prediction").kind.nunique().tolist() == [1, 1, 1]
    assert np.abs(done.summary["centers"]).max() < 1000
    assert [near[0] for near in rows.near] == rows.prediction.tolist()


@pytest.mark.parametrize(("name", "column"), [("fuzzy", "membership"), ("soft", "probability")])
def test_soft_fits_write_each_rows_shares(command, blobs_csv, name, column):
    rows = command("train", algorithm=name, input=blobs_csv, k=3).assignments
    shares = np.stack(rows[column])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert shares.argmax(axis=1).tolist() == rows.prediction.tolist()


def test_medoids_are_named_by_their_ids(command, blobs, blobs_csv):
    flags = ["--algorithm", "kmedoids", "--distance", "manhattan", "--id", "id"]
    summary = command("train", *flags, input=blobs_csv, k=3).summary
    chosen = blobs.set_index("id").loc[summary["fit"]["medoidIds"], ["x", "y.z"]]
    np.testing.assert_allclose(summary["centers"], chosen)

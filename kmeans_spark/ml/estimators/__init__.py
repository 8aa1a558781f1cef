"""One file for each estimator and its model."""

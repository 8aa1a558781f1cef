"""The benchmarks of the estimators and options beyond plain k-means."""

"""Learning a `Scaling` from the rows, and saying what it does."""

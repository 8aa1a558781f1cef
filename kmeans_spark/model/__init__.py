"""What was fitted, how it labels rows, and how it is saved. It needs no Spark."""

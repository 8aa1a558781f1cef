"""A model in this process: loading it, and labelling rows in memory, with no Spark."""

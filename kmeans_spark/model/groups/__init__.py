"""A model for each group of rows: their keys, the models side by side, and scoring."""

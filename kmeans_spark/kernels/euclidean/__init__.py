"""The exact nearest centre by squared distance, from cheap filters to float64."""

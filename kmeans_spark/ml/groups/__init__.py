"""`groupCol`: bringing each group's rows together, and fitting a model to them."""

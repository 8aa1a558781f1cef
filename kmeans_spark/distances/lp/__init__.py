"""The Manhattan, Minkowski and Chebyshev distances."""

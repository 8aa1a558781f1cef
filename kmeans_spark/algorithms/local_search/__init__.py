"""Ways out of the local minima in which Lloyd's iteration stops."""

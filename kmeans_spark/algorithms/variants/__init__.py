"""Other kinds of cluster, on the same loop."""

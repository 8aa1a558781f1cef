"""Algorithms that grow a clustering by splitting clusters."""

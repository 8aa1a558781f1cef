"""Saving and loading through Spark's file systems."""

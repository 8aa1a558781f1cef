"""Fitting many values of k, and recommending one."""

"""Gather, scatter, nonzero, and `x[key]`."""

"""Gather, scatter, nonzero, and a tensor's square brackets."""

"""Argmax, top-k, sorting and non-maximum suppression."""

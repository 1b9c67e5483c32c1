"""Operators that interpolate between pixels."""
